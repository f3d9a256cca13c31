"""Headers and output columns in a pair of files."""

import numpy as np
import pandas as pd
import pytest

from salib_kernel.errors import InputError
from tests.io.helpers import FILE_PAIR, RUNS, X, assert_are_runs, select_from_flags, write_text, y

pytestmark = pytest.mark.usefixtures("input_files")


def test_output_index_counts_empty_columns():
    RUNS.assign(a=np.nan)[["a", "y", "c"]].to_csv("Y.csv", index=False, header=False)

    assert_are_runs(select_from_flags(f"{FILE_PAIR} -c 1"))


@pytest.mark.parametrize("index", [True, False])
def test_select_runs_skips_headers_that_number_columns(index):
    pd.DataFrame(X.to_numpy()).to_csv("X.csv", index=index)
    pd.Series(y.to_numpy()).to_csv("Y.csv", index=index)

    assert_are_runs(select_from_flags(f"{FILE_PAIR} -p p.txt"))


@pytest.mark.slow
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [[1, 2, 3], [2030, 2050, 2100], [0.0, 0.5, 1.0], [2050]])
def test_select_runs_promotes_numeric_header(header, index):
    pd.DataFrame(dict.fromkeys(header, y)).to_csv("Y.csv", index=index)

    assert_are_runs(select_from_flags(FILE_PAIR))
    assert_are_runs(select_from_flags(f"{FILE_PAIR} -o {header[-1]}"))


def test_select_runs_does_not_promote_excess_data_row():
    np.savetxt("Y.csv", np.outer([0.37, *y], [1, 2, 3]), delimiter=",")

    with pytest.raises(InputError, match="has 30 runs"):
        select_from_flags(FILE_PAIR)


def test_select_runs_reads_r_vector_with_row_names():
    write_text("Y.csv", '"x"\n' + "".join(f'"{index + 1}" {y[index]}\n' for index in y.index))

    assert_are_runs(select_from_flags(FILE_PAIR))


def test_select_runs_excludes_output_repeated_in_input_file():
    RUNS.to_csv("runs.csv", index=False)

    assert_are_runs(select_from_flags("-X runs.csv -Y runs.csv -o y"))
