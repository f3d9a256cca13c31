"""``--where`` conditions become closed ranges."""

import math

import pandas as pd
import pytest

from salib_kernel.cli.where import build_ranges, parse_condition
from salib_kernel.errors import InputError

OUTPUTS = pd.DataFrame({"n": [0, 1, 3, 3]})


@pytest.mark.parametrize(
    ("condition", "expected"), [("n>0", [1, math.inf]), ("0<=n<3", [0, 1]), ("n=3", [3, 3])]
)
def test_build_ranges_moves_strict_bound_to_next_value(condition, expected):
    assert build_ranges(parse_condition(condition), OUTPUTS) == {"n": expected}


@pytest.mark.parametrize("condition", ["n>3", "n<0"])
def test_build_ranges_rejects_strict_bound_at_extreme_value(condition):
    with pytest.raises(InputError, match="No run has n"):
        build_ranges(parse_condition(condition), OUTPUTS)
