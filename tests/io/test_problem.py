"""The parameter file and the flags are combined into one problem."""

import pytest

from salib_kernel.errors import InputError
from tests.io.helpers import RUNS, select_from_flags, write_text


@pytest.mark.slow
def test_corr_flag_overrides_parameter_file_and_is_validated():
    RUNS.to_csv("runs.csv", index=False)
    write_text("p.txt", "% inputs\na 0 1  # metres\nb 0 1\nc 0 1\ncorr a b 0.2\ncorr a c -0.3\n")
    problem = select_from_flags("runs.csv -o y -p p.txt --corr B,a=0.5").problem

    assert problem["corr"] == {("a", "c"): -0.3, ("b", "a"): 0.5}
    for flag in ("a=0.5", "a,a=0.5", "a,b=2", "a,b"):
        with pytest.raises(InputError, match=r"A,B=0\.5"):
            select_from_flags(f"runs.csv -o y --corr {flag}")
