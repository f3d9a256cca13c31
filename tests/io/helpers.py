"""Sample tables and assertions for the tests of the readers."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose

from salib_kernel.cli.arguments import build_parser
from salib_kernel.cli.options import build_selection_options
from salib_kernel.io import ReadOptions, read_table
from salib_kernel.io.selection import select_runs

# A table with columns of mixed types, for the tests of `read_table`.
_rng = np.random.default_rng(0)
MIXED_TABLE = pd.DataFrame(
    {
        "load": _rng.uniform(-3000, 3000, 60).round(2),
        "bolts": _rng.integers(2, 7, 60),
        "matière": _rng.choice(["acier", "béton armé", "oak"], 60),
        "cost": _rng.random(60).round(4),
    }
)
MIXED_CSV = MIXED_TABLE.to_csv(index=False, lineterminator="\n")

# Numeric runs, for the tests of `select_runs`.
X = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["a", "b", "c"])
y = (X.a + 2 * X.b).rename("y")
RUNS = X.assign(y=y)
RUNS_BODY = RUNS.to_csv(index=False, header=False, sep=" ")
FILE_PAIR = "-X X.csv -Y Y.csv"


def write_text(name, text):
    """Write `text` to the file `name` in UTF-8."""
    Path(name).write_text(text, encoding="utf-8")


def insert_line(text, index, line):
    """Return `text` with `line` inserted before the line at `index`."""
    lines = text.splitlines()
    lines.insert(index, line)
    return "\n".join(lines) + "\n"


def read_content(content, name="runs.csv", **options):
    """Write `content` to the file `name`, and read it with the given `ReadOptions`."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(name, ReadOptions(**options))


def select_from_flags(flags):
    """Return the runs that ``salib-kernel analyze`` selects with `flags`."""
    args = build_parser().parse_args(["analyze", *shlex.split(flags)])
    return select_runs(build_selection_options(args))


def build_long_table():
    """Return `X` in NetLogo's long format, with the output ``y * (step + 1)`` at three steps."""
    rows = [
        (run + 1, *X.iloc[run], step, y[run] * (step + 1)) for step in range(3) for run in range(30)
    ]
    return pd.DataFrame(rows, columns=["[run number]", *X, "[step]", "count"])


def assert_is_mixed_table(table):
    """Assert that the columns of the `FileTable` parse to `MIXED_TABLE`."""
    result = table.parse_inputs(table.names)
    assert list(result) == list(MIXED_TABLE)
    assert list(result["matière"]) == list(MIXED_TABLE["matière"])
    assert_allclose(result.drop(columns="matière"), MIXED_TABLE.drop(columns="matière"), rtol=1e-12)


def assert_are_runs(runs, failed_rows=(), names=("a", "b", "c")):
    """Assert that the inputs have `names` and end in `X`, and that the first output is `y`."""
    assert list(runs.X) == list(names)
    assert_allclose(runs.X.iloc[:, -3:], X, atol=1e-6)
    output = runs.Y.to_dataarray()[0, :, 0] if isinstance(runs.Y, xr.Dataset) else runs.Y.iloc[:, 0]
    assert_allclose(output, y.mask(y.index.isin(failed_rows)), atol=1e-6)
