"""Reading NumPy and MATLAB files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from tests.io.helpers import RUNS, X, assert_are_runs, select_from_flags, y

pytestmark = pytest.mark.usefixtures("input_files")

MATRIX_NAMES = ["X[1]", "X[2]", "X[3]"]
COLUMNS = {name: RUNS[name].to_numpy() for name in RUNS}


@pytest.mark.parametrize(
    ("content", "output", "names"),
    [
        (COLUMNS | {"count": 30, "title": "pilot", "bounds": [0, 1]}, "y", list(X)),
        ({"s": COLUMNS}, "s.y", ["s.a", "s.b", "s.c"]),
        ({"s": RUNS.to_records(index=False)}, "s.y", ["s.a", "s.b", "s.c"]),
        ({"X": X.to_numpy().T, "y": y.to_numpy()}, "y", MATRIX_NAMES),
        ({"X": X.to_numpy(), "Y": np.outer(y, np.ones(50))}, "Y", MATRIX_NAMES),
        ({"M": RUNS.to_numpy()}, "x4", ["x1", "x2", "x3"]),
    ],
)
def test_select_runs_reads_matlab_arrays_and_structs(content, output, names):
    savemat("runs.mat", content)

    assert_are_runs(select_from_flags(f"runs.mat -o {output}"), names=names)


def test_select_runs_reads_numpy_archives_and_fields():
    np.savez("runs.npz", X=X, y=y)
    assert_are_runs(select_from_flags("runs.npz -o y"), names=MATRIX_NAMES)

    field = np.multiply.outer(y.to_numpy(), [[1, 2, 3], [4, 5, 6]])
    np.save("Y.npy", field)
    assert_allclose(select_from_flags("-X X.csv -Y Y.npy").Y.y1, field)
