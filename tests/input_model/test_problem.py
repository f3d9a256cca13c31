"""The conversion between problem dictionaries and declarations."""

import pytest

from salib_kernel.input_model.problem import parse_declarations, serialize_declarations


@pytest.mark.parametrize("groups", [["a", "a", "c"], ["g", "g", "c"], ["a", "b", "c"]])
def test_serialize_declarations_round_trips_groups(groups):
    names = ["a", "b", "c"]
    declarations = parse_declarations({"groups": groups}, names)

    result = parse_declarations(serialize_declarations(declarations), names)

    assert [declaration.group for declaration in result] == groups
