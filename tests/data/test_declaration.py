"""The entries of the problem dictionary reach the declaration of the right input."""

import pandas as pd

from salib_kernel.input_model.problem import parse_declarations


def test_parse_declarations_matches_labeled_entries_by_name():
    problem = {
        "bounds": pd.DataFrame({"low": [5, 0], "high": [6, 1]}, index=["b", "a"]),
        "groups": pd.Series({"b": "g", "a": "h"}),
        "kinds": [],
    }

    declarations = parse_declarations(problem, ["a", "b"])

    assert [declaration.bounds for declaration in declarations] == [[0, 1], [5, 6]]
    assert [declaration.group for declaration in declarations] == ["h", "g"]
