"""The comparison behind ``salib-kernel verify``."""

import json
from dataclasses import replace

import numpy as np
import pytest

import salib_kernel as sk
from salib_kernel.results.cautions import read_cautions, serialize_cautions
from salib_kernel.results.comparison import RECORD_ATTRIBUTES, Comparison
from salib_kernel.results.output_cautions import list_output_cautions

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

ORIGINS = [
    {},
    {"environment": "other"},
    {"salib_kernel_version": "0.0.1"},
    {"original_format_version": 3},
]


@pytest.fixture(scope="module")
def result():
    """A result with wide intervals, and a caution that quotes its unexplained variance."""
    rng = np.random.default_rng(0)
    X = rng.random((450, 2))
    return sk.sobol(X, 3 * X[:, 0] + rng.normal(size=450))


def list_differences(saved, result):
    return Comparison(saved, result).list_differences()


def shift_totals(result, interval_fraction):
    return result.assign(ST=result.ST + interval_fraction * (result.ST_high - result.ST_low))


def test_comparison_names_every_removed_variable_and_attribute(result):
    variables = result.variables.keys() - {"input"}
    attributes = result.attrs.keys() - {
        *RECORD_ATTRIBUTES,
        "salib_kernel_version",
        "format_version",
    }
    saved = result.drop_vars(variables)
    saved.attrs = {name: value for name, value in result.attrs.items() if name not in attributes}

    differences = list_differences(saved, result)

    assert not list_differences(result.copy(), result)
    assert {f"{name} is missing." for name in variables} <= set(differences)
    assert all(f"attribute {name} " in " ".join(differences) for name in attributes)


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        (lambda result: shift_totals(result, 0.1), "ST[input="),
        (lambda result: result.assign(n_used=result.n_used + 1), "n_used"),
        (lambda result: result.assign(held_out_error=0.9 * result.held_out_error), "held_out"),
        (lambda result: result.assign(ST=result.ST.assign_attrs(long_name="S1")), "long_name"),
        (lambda result: result.assign(probability=0.0), "probability is not"),
        (lambda result: result.assign_attrs(side="above"), "attribute side"),
        (lambda result: result.assign_attrs(serialize_cautions([])), "lack 'much_unexplained'"),
    ],
)
def test_comparison_names_edited_part(result, edit, expected_text):
    assert expected_text in " ".join(list_differences(edit(result), result))


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("field", ["finding", "remedy"])
def test_comparison_rejects_reworded_caution(result, field, origin):
    cautions = [replace(caution, **{field: "All is well."}) for caution in read_cautions(result)]
    saved = result.assign_attrs(serialize_cautions(cautions) | origin)

    assert "should read" in list_differences(saved, result)[0]


def test_comparison_accepts_small_fraction_of_interval_and_lists_user_attributes(result):
    comparison = Comparison(shift_totals(result, 0.03).assign_attrs(author="A"), result)

    assert not comparison.list_differences()
    assert comparison.find_largest_difference() == ("ST", pytest.approx(0.6, abs=0.05))
    assert comparison.list_unchecked_names() == ["author"]


def test_comparison_accepts_empty_selection(result):
    assert not list_differences(result.isel(term=[]), result)


@pytest.mark.parametrize("origin", ORIGINS)
def test_comparison_has_one_tolerance_for_every_recorded_origin(result, origin):
    saved = result.assign_attrs(origin)
    refitted = shift_totals(saved, 0.1).assign(held_out_error=result.held_out_error * 1.01)
    without_kernel_indices = saved.assign(S1_kernel=result.S1_kernel * np.nan)

    assert not list_differences(saved, result)
    assert "ST[input=" in " ".join(list_differences(refitted, result))
    assert "S1_kernel[input=" in " ".join(list_differences(without_kernel_indices, result))


def test_comparison_accepts_caution_that_quotes_a_value_within_tolerance(result):
    saved = result.copy(deep=True)
    shift = 0.04 * float(result.unexplained_high - result.unexplained_low)
    # Both values are within the tolerance of each other, and round to different percentages.
    boundary = round(float(result.unexplained), 2) + 0.005
    repeated = result.copy(deep=True)
    for dataset, value in [(saved, boundary - shift / 2), (repeated, boundary + shift / 2)]:
        dataset.unexplained[...] = value
        dataset.attrs |= serialize_cautions(list_output_cautions(dataset))

    assert json.loads(saved.attrs["cautions"]) != json.loads(repeated.attrs["cautions"])
    assert not list_differences(saved, repeated)
