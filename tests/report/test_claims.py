"""Each sentence of a report holds for every value in the intervals, whatever they are.

The claims are parsed from the text, so these checks share no code with the report.
"""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import salib_kernel as sk
from salib_kernel.report import findings
from salib_kernel.report.checks import list_checks
from salib_kernel.report.tables import build_index_table

INPUT_NAMES = ["x1", "x2", "x3", "x4"]
TOLERANCE = 1e-8
NUMBER = r"(-?[\d.]+)"
# Captures an estimate, and its lower and upper bounds if they are printed.
INTERVAL = rf"{NUMBER}%[a-z' ]*?(?:above 2)?(?: \({NUMBER}% to {NUMBER}%\))?"
NAME_LIST = r'((?:"\w+"(?:, | and )?)+)'

# An interval is [lower, estimate, upper].
fractions = st.sampled_from([0.0, 1.0]) | st.floats(0, 0.012) | st.floats(0, 1)
arbitrary_intervals = st.lists(fractions, min_size=3, max_size=3).map(sorted)
narrow_intervals = st.builds(
    lambda lower, width: [lower, lower, min(lower + width, 1)], fractions, st.floats(0, 0.01)
)
intervals = arbitrary_intervals | narrow_intervals


@cache
def compute_base_result():
    X = np.random.default_rng(0).random((100, 4))
    return sk.sobol(X, X.sum(axis=1), above=2)


@st.composite
def generate_result(draw):
    """Return a result with arbitrary intervals, and with independent or dependent inputs."""
    result = compute_base_result().copy(deep=True)
    for name in ("S", "ST", "ST_cumulative", "shapley", "unexplained", "noise", "probability"):
        size = result[name].size
        drawn_intervals = np.array(draw(st.lists(intervals, min_size=size, max_size=size)))
        for suffix, values in zip(("_low", "", "_high"), drawn_intervals.T, strict=True):
            result[name + suffix].values = values.reshape(result[name].shape)
    for suffix in ("_low", "", "_high"):
        result[f"S1{suffix}"].values = result[f"S{suffix}"].sel(term=INPUT_NAMES).values
    if draw(st.booleans()):
        result = result.assign(inputs_independent=0)
        result = result.assign_coords(dependent=("input", [1, 1, 0, 0]))
    return result


def get_bounds(result, measure, *names):
    """Return the lower and upper bound of `measure` for the inputs `names`, in percent."""
    selection = {}
    if measure == "S":
        selection = {"term": ":".join(names)}
    elif names:
        selection = {"input": names[0]}
    return [100 * result[measure + suffix].sel(selection).item() for suffix in ("_low", "_high")]


def get_upper_bounds(result, measure, names):
    return [get_bounds(result, measure, name)[1] for name in names]


def parse_names(text):
    return re.findall(r'"(\w+)"', text)


def assert_covers(bounds, estimate_text, lower_text, upper_text):
    """Assert that the printed interval, or the estimate if there is none, contains `bounds`."""
    lower, upper = bounds
    printed_lower = float(lower_text or estimate_text)
    printed_upper = float(upper_text or estimate_text)
    assert printed_lower - TOLERANCE <= lower <= upper <= printed_upper + TOLERANCE


def assert_ranking_holds(result, text):
    measure = "ST" if result.inputs_independent else "shapley"
    bounds = {name: get_bounds(result, measure, name) for name in INPUT_NAMES}
    if "single out no input" in text:
        for claimed_max in re.findall(rf"None accounts for more than {NUMBER}%", text):
            assert max(upper for _, upper in bounds.values()) <= float(claimed_max) + TOLERANCE
        return
    candidates = parse_names(re.search(rf"{NAME_LIST} matters most", text)[1])
    max_lower_bound = max(bounds[name][0] for name in candidates)
    for name in set(INPUT_NAMES) - set(candidates):
        assert bounds[name][1] < max_lower_bound + TOLERANCE
    top_name, *interval = re.search(rf', "(\w+)" accounts for {INTERVAL}\.(?!\d)', text).groups()
    assert_covers(bounds[top_name], *interval)
    for *interval, name in re.findall(rf'{INTERVAL} for "(\w+)"', text):
        assert_covers(bounds[name], *interval)
    for name, *interval in re.findall(rf'Alone, "(\w+)" accounts for {INTERVAL}\.$', text):
        assert_covers(get_bounds(result, "S", name), *interval)


def assert_fixing_holds(result, text):
    for names_text, claimed_max in re.findall(
        rf"{NAME_LIST} can be fixed.*?at most {NUMBER}%", text
    ):
        names = parse_names(names_text)
        ranked = result.sel(input=names).sortby("ST")
        cumulative_bounds = ranked.ST_cumulative_high[np.equal(ranked.ST, ranked.ST[-1])]
        joint_bound = min(sum(get_upper_bounds(result, "ST", names)), 100 * cumulative_bounds.min())
        assert joint_bound <= float(claimed_max) + TOLERANCE <= 2 + TOLERANCE
        assert not result.dependent.sel(input=names).any()
    claims = re.findall(rf"{NAME_LIST} (?:accounts for|adds) at most {NUMBER}%", text)
    for claimed_max, names_text in re.findall(
        rf"Up to {NUMBER}% is possible for {NAME_LIST}", text
    ):
        claims.append((names_text, claimed_max))
    for names_text, claimed_max in claims:
        upper_bounds = get_upper_bounds(result, "ST", parse_names(names_text))
        assert max(upper_bounds) <= float(claimed_max) + TOLERANCE
    for claimed_min in re.findall(rf"Every input accounts for at least {NUMBER}%", text):
        assert 100 * result.ST_low.min() >= float(claimed_min) - TOLERANCE


def assert_interactions_hold(result, text):
    for interval in re.findall(rf"add up to {INTERVAL}\.(?!\d)", text):
        bound_sums = np.sum([get_bounds(result, "S", name) for name in INPUT_NAMES], axis=0)
        assert_covers(bound_sums.clip(max=100), *interval)
    for names_text, *interval in re.findall(rf"{NAME_LIST}, {INTERVAL}[;.](?!\d)", text):
        lower, upper = get_bounds(result, "S", *parse_names(names_text))
        assert lower > 0
        assert_covers((lower, upper), *interval)
    for claimed_max in re.findall(rf"none is larger than {NUMBER}%", text):
        assert 100 * result.S_high[len(INPUT_NAMES) :].max() <= float(claimed_max) + TOLERANCE


def assert_unexplained_holds(result, text):
    for measure, bound_pattern, interval_pattern in [
        ("unexplained", rf"nothing: at most {NUMBER}%", rf"leave {INTERVAL} unexplained"),
        ("noise", rf"noise is at most {NUMBER}%", rf"show that {INTERVAL} is noise"),
    ]:
        bound_match = re.search(bound_pattern, text)
        if bound_match:
            interval = (0, 0, bound_match[1])
        else:
            interval = re.search(interval_pattern, text).groups()
        assert_covers(get_bounds(result, measure), *interval)


def list_tabulated_measures(result):
    return ["S", "ST"] if result.inputs_independent else ["S", "ST", "shapley"]


def assert_precision_holds(result, text):
    max_width = max(
        np.ptp(get_bounds(result, measure, name))
        for measure in list_tabulated_measures(result)
        for name in INPUT_NAMES
    )
    assert max_width <= float(re.search(rf"than {NUMBER} perc", text)[1]) + TOLERANCE


def assert_table_note_holds(result, note):
    for claimed_max, names_text in re.findall(rf"above {NUMBER}: {NAME_LIST}", note):
        for measure in list_tabulated_measures(result):
            upper_bounds = get_upper_bounds(result, measure, parse_names(names_text))
            assert max(upper_bounds) <= 100 * float(claimed_max) + TOLERANCE


def assert_explained_variance_holds(result, check):
    claimed_min = float(re.search(rf"at least {NUMBER}%", check.detail)[1])
    _, max_unexplained = get_bounds(result, "unexplained")
    assert claimed_min <= 100 - max_unexplained + TOLERANCE
    assert check.outcome != "passed" or claimed_min >= 90


@pytest.mark.slow
@settings(max_examples=50)
@given(generate_result())
def test_findings_hold_for_every_value_in_the_intervals(result):
    paragraphs = findings(result)

    assert_ranking_holds(result, paragraphs["What drives it"])
    assert_fixing_holds(result, paragraphs["What can be fixed"])
    assert_interactions_hold(result, paragraphs["What interacts"])
    for name in parse_names(paragraphs.get("Which way they push", "")):
        assert get_bounds(result, "S", name)[0] > 0
    probability_match = re.search(rf"above 2 is {INTERVAL}\. ", paragraphs["The limit"])
    assert_covers(get_bounds(result, "probability"), *probability_match.groups())
    assert_unexplained_holds(result, paragraphs["What is unexplained"])
    assert_precision_holds(result, paragraphs["How precise this is"])
    assert_table_note_holds(result, build_index_table(result).note)
    assert_explained_variance_holds(result, list_checks(result)["Explained variance"])
