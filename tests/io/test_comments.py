"""Comments are skipped, unless they hold the names or are values."""

import numpy as np
import pandas as pd
import pytest

from salib_kernel.io.names import find_names
from tests.io.helpers import (
    RUNS,
    RUNS_BODY,
    X,
    assert_are_runs,
    insert_line,
    read_content,
    select_from_flags,
    write_text,
    y,
)

pytestmark = pytest.mark.usefixtures("input_files")


COMMENTED_TEXTS = {
    "no space after the mark": "#a b c y\n" + RUNS_BODY,
    "per cent": "% a study\n%    a    b    c    y\n" + RUNS_BODY,
    "the last comment": "# made by our sampler\n# a b c y\n" + RUNS_BODY,
    "units below the names": "# a b c y\n# m kg s K\n# ---- ---- ---- ----\n" + RUNS_BODY,
    "names with commas": "# a, b, c, y\n" + RUNS_BODY,
    "a comment below the header": "a b c y\n# from the first batch\n" + RUNS_BODY,
    "the first run commented out": "# a b c y\n# 0.1 0.2 0.3 50\n" + RUNS_BODY,
    "a run commented out": insert_line("a b c y\n" + RUNS_BODY, 9, "  %0.1 0.2 0.3 50"),
    "prose as wide as a run": insert_line("a b c y\n" + RUNS_BODY, 9, "# second batch follows"),
    "after the values": "a b c y\n" + RUNS_BODY.replace("\n", " # rerun 2\n", 20),
    "per cent after the values": "a b c y\n" + RUNS_BODY.replace("\n", " % checked\n"),
    "a stray quote": insert_line('# 5" pipe, "draft\na b c y\n' + RUNS_BODY, 9, '# 6" pipe'),
}


@pytest.mark.parametrize("text", COMMENTED_TEXTS.values(), ids=COMMENTED_TEXTS)
def test_select_runs_skips_comments(text):
    write_text("runs.txt", text)

    assert_are_runs(select_from_flags("runs.txt -o y"))


@pytest.mark.parametrize(
    "tags",
    [[f"#{index}" for index in range(30)], ["gas", "coal", "#2 oil"] * 10, ["C#", "bay #2"] * 15],
)
def test_select_runs_keeps_values_that_contain_comment_marker(tags):
    RUNS.set_axis(pd.Index(tags, name="tag")).to_csv("runs.csv")

    runs = select_from_flags("runs.csv -o y")

    assert_are_runs(runs, names=["tag", *X])
    assert list(runs.X.tag) == tags


def test_parameter_file_overrides_names_from_comment():
    np.savetxt("X.txt", X, header="three plain words")
    np.savetxt("Y.txt", y, header="batch")

    assert_are_runs(select_from_flags("-p p.txt -X X.txt -Y Y.txt -o y1"))


def test_select_runs_ignores_markers_in_multiline_quoted_cells():
    log = ["ok"] * 29 + ["retried\n1,2,3,4,then\n# fine"]
    RUNS.assign(**{"log\n% done": log}).to_csv("runs.csv", index=False)

    assert_are_runs(select_from_flags("runs.csv -o y -x 'log*'"))


def test_select_runs_accepts_years_in_commented_header():
    write_text("runs.txt", "#a b c 2050\n" + RUNS_BODY)

    assert_are_runs(select_from_flags("runs.txt -o 2050"))


@pytest.mark.parametrize(
    ("header", "first_value", "name"),
    [("% cover", 40, "% cover"), ("# of trees", 400, "# of trees"), ("% depth", -4, "depth")],
)
def test_read_table_keeps_marker_that_is_part_of_first_name(header, first_value, name):
    table = read_content(f"{header},y\n{first_value},1.5\n7,2.5\n9,3.5\n")

    assert table.names == [name, "y"]
    assert find_names(header[2:], table.names) == [name]
