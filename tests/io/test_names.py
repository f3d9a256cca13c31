"""Patterns are resolved to column names."""

import pytest

from salib_kernel.errors import InputError
from salib_kernel.io.names import find_names


def test_find_names_matches_patterns_or_suggests_close_name():
    names = ["Cost", "a,b", "T [K] 1", "T [K] 2"]

    assert find_names("cost", names) == ["Cost"]
    assert find_names("a,b", names) == ["a,b"]
    assert find_names("T [K]*", names) == names[2:]
    with pytest.raises(InputError, match="Did you mean 'Cost'"):
        find_names("cots", names)
