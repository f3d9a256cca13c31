"""Pickling an `Emulator`, and loading the pickles of this version and of earlier ones."""

import copy
import io
import json
import lzma
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import salib_kernel as sk
from salib_kernel.api import persistence
from salib_kernel.surrogates.outputs import FittedOutputs
from tests.api.emulator_cases import CASES, RampDistribution, summarize_emulator
from tests.helpers import SAVED_DIRECTORY

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

SAVED_PICKLES = sorted(SAVED_DIRECTORY.glob("emulator-*.pkl.xz"))


@pytest.fixture(scope="module")
def emulator():
    X = np.random.default_rng(0).random((70, 2))
    return sk.emulate(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2})


@pytest.fixture(scope="module", params=CASES)
def case_emulator(request):
    return CASES[request.param]()


def forbid_fitting(monkeypatch):
    monkeypatch.setattr(FittedOutputs, "fit", lambda *args: pytest.fail("It was fitted again."))


def write_pickle(directory, data):
    path = directory / "emulator.pkl"
    path.write_bytes(data)
    return path


def assert_same_results(result, expected):
    rows = expected.sample(5, seed=0)
    assert result.sample(5, seed=0).equals(rows)
    assert_array_equal(result.predict(rows), expected.predict(rows))
    assert_array_equal(result.predict_interval(rows), expected.predict_interval(rows))
    xr.testing.assert_identical(result.sobol(), expected.sobol())


@pytest.mark.slow
def test_pickle_of_the_same_code_loads_without_a_refit(case_emulator, monkeypatch):
    data = pickle.dumps(case_emulator)
    forbid_fitting(monkeypatch)

    result = pickle.loads(data)

    assert_same_results(result, case_emulator)


@pytest.mark.slow
def test_pickle_of_other_code_is_refitted_to_the_same_results(case_emulator, monkeypatch):
    data = pickle.dumps(case_emulator)
    monkeypatch.setattr(persistence, "CODE_FINGERPRINT", "other code")
    monkeypatch.delattr(persistence, "deserialize_fits")

    result = pickle.loads(data)

    assert_same_results(result, case_emulator)


@pytest.mark.slow
def test_under_gives_the_same_result_after_pickling(rng):
    X = rng.random((70, 2))
    emulator = sk.emulate(X, X[:, 0] * X[:, 1])
    problem = {"bounds": {"x1": [0.2, 0.8]}}

    result = pickle.loads(pickle.dumps(emulator))

    assert_same_results(result.under(problem), emulator.under(problem))


@pytest.mark.slow
@pytest.mark.parametrize("path", SAVED_PICKLES, ids=lambda path: path.name)
def test_load_emulator_reproduces_the_results_of_a_saved_pickle(path, tmp_path):
    expected = json.loads(path.with_name(path.name.replace(".pkl.xz", ".json")).read_text())

    emulator = sk.load_emulator(write_pickle(tmp_path, lzma.decompress(path.read_bytes())))

    result = summarize_emulator(emulator)
    assert result["metadata"] == expected["metadata"]
    for name, expected_values in expected["numbers"].items():
        assert_allclose(result["numbers"][name], expected_values, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("version", ["0.3.0", f"format{persistence.FORMAT_VERSION}"])
def test_every_case_has_a_saved_pickle(version):
    expected = {f"emulator-{version}-{name}.pkl.xz" for name in CASES}

    assert expected <= {path.name for path in SAVED_PICKLES}


@pytest.mark.slow
def test_pickle_names_only_restore_emulator():
    global_names = []

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module_name, name):
            global_names.append(f"{module_name}.{name}")
            return super().find_class(module_name, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(CASES["labeled"]()))).load()

    assert set(global_names) - {"builtins.range"} == {"salib_kernel.restore_emulator"}


@pytest.mark.slow
def test_pickle_does_not_grow_when_caches_are_filled(rng):
    X = rng.random((70, 2))
    emulator = sk.emulate(X, np.sin(6 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.05, 70))
    initial_size = len(pickle.dumps(emulator))

    emulator.sobol()
    emulator.sobol(above=0.2)
    emulator.predict_interval(X)

    assert len(pickle.dumps(emulator)) == pytest.approx(initial_size, rel=0.01)
    assert initial_size < 2_500_000


@pytest.mark.slow
def test_another_process_loads_the_fits(emulator):
    code = (
        "import pickle, sys\n"
        "from salib_kernel.surrogates.outputs import FittedOutputs\n"
        "del FittedOutputs.fit\n"
        "print(pickle.load(sys.stdin.buffer).mean)"
    )

    process = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(emulator), capture_output=True, check=True
    )

    assert float(process.stdout) == emulator.mean


@pytest.mark.slow
@pytest.mark.parametrize(
    "copy_emulator",
    [copy.deepcopy, lambda emulator: pickle.loads(cloudpickle.dumps(emulator))],
    ids=["deepcopy", "cloudpickle"],
)
def test_emulator_with_a_local_distribution_class_is_copied(copy_emulator, emulator, monkeypatch):
    class LocalDistribution(RampDistribution):
        pass

    expected = emulator.under({"dists": {"x1": LocalDistribution(a=0, b=1)()}})
    forbid_fitting(monkeypatch)

    result = copy_emulator(expected)

    assert_same_results(result, expected)


@pytest.mark.parametrize("protocol", [0, 2, pickle.HIGHEST_PROTOCOL])
def test_load_emulator_reads_a_current_pickle(protocol, emulator, tmp_path, monkeypatch):
    path = write_pickle(tmp_path, pickle.dumps(emulator, protocol))
    forbid_fitting(monkeypatch)

    result = sk.load_emulator(str(path))

    assert_array_equal(result.predict([[0.2, 0.4]]), emulator.predict([[0.2, 0.4]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "truncated, corrupt or not a pickle"),
        (b"a,b\n1,2\n", "truncated, corrupt or not a pickle"),
        (b"cost,load\n1,2\n", "truncated, corrupt or not a pickle"),
        (pickle.dumps({"a": 1}), "type dict, not an Emulator"),
        (b"cabsent_module\nDistribution\n.", "absent_module.Distribution, which cannot be"),
    ],
    ids=["empty", "csv", "csv_like_a_global", "dictionary", "missing_class"],
)
def test_load_emulator_rejects_a_file_that_is_no_emulator(data, message, tmp_path):
    with pytest.raises(sk.InputError, match=message):
        sk.load_emulator(write_pickle(tmp_path, data))


def test_load_emulator_rejects_a_truncated_file(emulator, tmp_path):
    for data in (pickle.dumps(emulator), lzma.decompress(SAVED_PICKLES[0].read_bytes())):
        with pytest.raises(sk.InputError, match="truncated"):
            sk.load_emulator(write_pickle(tmp_path, data[: len(data) // 2]))


def test_newer_format_is_rejected(emulator, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(persistence, "FORMAT_VERSION", persistence.FORMAT_VERSION + 1)
        data = pickle.dumps(emulator)

    with pytest.raises(sk.InputError, match="Upgrade salib_kernel"):
        pickle.loads(data)
    with pytest.raises(sk.InputError, match="Upgrade salib_kernel"):
        sk.load_emulator(write_pickle(tmp_path, data))
