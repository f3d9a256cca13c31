"""The predictions and the effect curves of an `Emulator`, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk


@pytest.mark.slow
def test_emulator_recovers_the_effects_of_mixed_inputs(X, rng):
    table = pd.DataFrame(
        {"u": X[:, 0], "v": X[:, 1], "wood": rng.choice(["oak", "ash"], 1000), "fixed": 1}
    )
    is_oak = table.wood == "oak"
    y = 10 - table.u**2 + 2 * is_oak + table.u * table.v
    new_rows = pd.DataFrame({"wood": ["oak", "ash"], "v": 0.5, "u": [0.2, -0.4], "fixed": 1})

    emulator = sk.emulate(table, y, law="sample")

    assert_allclose(emulator.predict(new_rows), [12.06, 9.64], atol=2e-3)
    assert_allclose(emulator.main_effect("wood").sel(wood="oak"), 2 - 2 * is_oak.mean(), atol=2e-3)
    pair_effect = emulator.pair_effect("v", "u")
    expected = (pair_effect.v - table.v.mean()) * (pair_effect.u - table.u.mean())
    assert_allclose(pair_effect, expected, atol=5e-3)
    assert not emulator.main_effect("fixed").any()
    with pytest.raises(sk.InputError, match="'elm'"):
        emulator.predict(new_rows.assign(wood="elm"))
    with pytest.raises(sk.InputError, match="Did you mean 'wood'"):
        emulator.main_effect("Wood")


@pytest.mark.slow
def test_emulator_recovers_the_effects_of_a_network_surrogate(X, uniform_problem):
    """E[max(a, b) | a] = (1 + a)^2 / 4, and the mean is 1/3."""
    emulator = sk.emulate(X[:300], X[:300, :2].max(axis=1), uniform_problem)

    main_effect = emulator.main_effect("a")
    pair_effect = emulator.pair_effect("a", "b")

    assert_allclose(main_effect, (1 + main_effect.a) ** 2 / 4 - 1 / 3, atol=0.01)
    a = pair_effect.a
    b = pair_effect.b
    expected = np.maximum(a, b) - ((1 + a) ** 2 + (1 + b) ** 2) / 4 + 1 / 3
    assert_allclose(pair_effect, expected, atol=0.03)


def test_emulator_keeps_the_labels_of_a_datetime_input(X):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * X[:, 0], "D")

    emulator = sk.emulate(pd.DataFrame({"day": days}), X[:, 0])

    assert emulator.main_effect("day").day.dtype.kind == "M"
    assert_allclose(emulator.predict({"day": [pd.Timestamp("2020-01-11")]}), 0.1, atol=1e-3)
