"""`to_dataframe`, for the result of each analysis."""

import numpy as np
import pandas as pd
import pytest

import salib_kernel as sk

pytestmark = pytest.mark.slow

X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
Y = pd.DataFrame({"u": X.a + 2 * X.b, "v": 2 * X.a + X.b})


@pytest.fixture(scope="module")
def emulator():
    return sk.emulate(X, Y, {"bounds": [[0, 1]] * 2})


@pytest.fixture(scope="module")
def result(emulator):
    return emulator.sobol()


def test_to_dataframe_has_one_row_for_each_input_and_output(result):
    table = sk.to_dataframe(result)

    assert table.index.names == ["input", "output"]
    assert list(table)[:3] == ["S1", "S1_low", "S1_high"]
    assert table.ST.to_numpy() == pytest.approx([0.2, 0.8, 0.8, 0.2], abs=1e-3)
    assert sk.to_dataframe(result, "term").S["a:b", "u"] == pytest.approx(0, abs=1e-3)
    pd.testing.assert_frame_equal(sk.to_dataframe(result.transpose()), table)


def test_to_dataframe_lists_inputs_of_a_decision(emulator):
    decision = emulator.value_of_information()

    assert sk.to_dataframe(decision).evppi.to_numpy() == pytest.approx([0.125] * 2, abs=0.005)
    assert sk.to_dataframe(decision, "option").expected["u"] == pytest.approx(1.5, abs=0.005)


def test_to_dataframe_lists_bounds_of_each_region():
    regions = sk.find_regions(X, X.a, {"bounds": [[0, 1]] * 2}, above=0.6)

    table = sk.to_dataframe(regions)

    assert table.index.names == ["region", "input"]
    assert table.lower.to_numpy() == pytest.approx([0.6, -np.inf], abs=0.03)
    assert len(sk.to_dataframe(regions, "region")) == 1


def test_to_dataframe_rejects_unknown_dimension(result):
    with pytest.raises(sk.InputError, match="dim must be one of"):
        sk.to_dataframe(result, "option")


def test_summarize_ignores_order_of_dimensions(result):
    assert str(sk.summarize(result.transpose())) == str(sk.summarize(result))
