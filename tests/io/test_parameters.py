"""Parameter files are read as SALib reads them, except where SALib misreads them."""

import pytest
from SALib.util import read_param_file

from salib_kernel.errors import InputError
from salib_kernel.io import read_parameters
from tests.io.helpers import write_text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "params.txt"


@pytest.mark.parametrize(
    "text",
    [
        "a -1 1\nb 0 2.5\n",
        "a,0,1,g\nb,0,1,g\nc,0,1,NA\n",
        "a 0 1 1 unif\nb 0 1 2 norm\n",
        "a 0 1 1\nb 0 1 2\n",
        "wall height\t1\t2\tNA\tlognorm\nb\t3\t0.5\tNA\ttriang\n",
    ],
)
def test_read_parameters_agrees_with_salib(path, text):
    path.write_text(text)
    expected = {key: value for key, value in read_param_file(path).items() if value}

    problem, notes = read_parameters(path)

    assert problem == expected
    assert notes == []


@pytest.mark.parametrize(
    ("line", "bounds"),
    [
        ("a 1 3 0.5 triang", [1, 3, 0.5]),
        ("a 1 3 0.5 NA triang", [1, 3, 0.5]),
        ("a,2,1,5,,weibull", [2, 1, 5]),
        ("a;0;1;0,5;0,25;NA;truncnorm", [0, 1, 0.5, 0.25]),
    ],
)
def test_read_parameters_reads_third_and_fourth_parameters(path, line, bounds):
    path.write_text(f"name lower upper\n# a remark\n\n{line}\r\nb   0   1\n", encoding="utf-8-sig")

    problem, notes = read_parameters(path)

    assert problem["bounds"] == [bounds, [0, 1]]
    assert problem["dists"][1] is None  # A blank field declares no distribution.
    assert "groups" not in problem
    assert "SALib's own reader" in notes[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a 2 1 5 weibull", "a group or a parameter"),
        ("a 0 1 norm", "in the group field"),
        ("a 0 1 0.5", "has 3 numbers"),
        ("a 0 1 NA truncnorm", "takes 4"),
        ("a 0 1 NA gauss", "'gauss'"),
        ("a 0", "name lower upper"),
        ("b 0 1", "2 times"),
    ],
)
def test_read_parameters_rejects_ambiguous_or_invalid_lines(path, line, message):
    path.write_text(f"b 0 1\n{line}\n")

    with pytest.raises(InputError, match=message):
        read_parameters(path)


def test_read_parameters_normalizes_names_and_spaces():
    write_text("p.json", '{"names": [" be\\u0301ton"], "bounds": {"b\\u00e9ton": [0, 1]}}')
    write_text("p.txt", "béton\N{NO-BREAK SPACE}0 1")

    for path in ("p.json", "p.txt"):
        problem, _ = read_parameters(path)
        assert (problem["names"], problem["bounds"]) == (["béton"], [[0, 1]])
