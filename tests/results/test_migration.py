"""Results that versions 0.1.0 to 0.3.0 saved. Their model is a + 2 b, on 200 uniform rows."""

import itertools
import json

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import salib_kernel as sk
from salib_kernel.estimators.variables import BOUND_SUFFIXES
from salib_kernel.io import to_csv
from salib_kernel.results.cautions import read_cautions
from salib_kernel.results.deserialization import as_dataset, get_estimand_type
from tests.helpers import SAVED_DIRECTORY, get_caution_codes

CAUTION_CODES_BY_FILE = {
    "0.1.0-one": [],
    "0.1.0-named": ["rows_dropped", "no_variance"],
    "0.1.0-series": [],
    "0.1.0-dependent": ["dependent_inputs"],
    "0.1.0-direct": [],
    "0.2.0-one": [],
    "0.2.0-named": ["rows_dropped", "no_variance"],
    "0.2.0-series": [],
    "0.2.0-limit": [],
    "0.2.0-distribution": [],
    "0.3.0-one": [],
    "0.3.0-direct": [],
    "0.3.0-series": [],
    "0.3.0-limit": [],
}
FORMAT_BY_VERSION = {"0.1.0": 1, "0.2.0": 2, "0.3.0": 3}
# These results do not hold the Sobol' indices of the output itself.
OTHER_ESTIMAND_FILES = ("0.2.0-limit", "0.2.0-distribution", "0.3.0-limit")
# The other kinds of result that 0.3.0 wrote, as JSON. The last is also in netCDF.
FURTHER_KINDS = ("aggregate", "by", "distribution", "under", "where", "decision")
SOBOL_FILES = [name for name in CAUTION_CODES_BY_FILE if "distribution" not in name]


def load_saved_result(name, suffix):
    path = SAVED_DIRECTORY / f"{name}.{suffix}"
    if suffix == "nc":
        return xr.load_dataset(path)
    return xr.Dataset.from_dict(json.loads(path.read_text(encoding="utf-8")))


def get_package_version(name):
    return name.partition("-")[0]


@pytest.mark.parametrize("suffix", ["nc", "json"])
@pytest.mark.parametrize("name", CAUTION_CODES_BY_FILE)
def test_check_upgrades_old_result_and_preserves_its_values(name, suffix):
    saved = load_saved_result(name, suffix)

    result = sk.check(saved)

    assert get_caution_codes(result) == CAUTION_CODES_BY_FILE[name]
    assert result.attrs["notes"] == saved.attrs["notes"]
    assert saved.attrs["format_version"] == FORMAT_BY_VERSION[get_package_version(name)]
    assert result.attrs["format_version"] == 4
    assert result.attrs["original_format_version"] == saved.attrs["format_version"]
    for variable in saved:
        assert_array_equal(result[variable], saved[variable].astype(float))
    for spec in get_estimand_type(result).variables:
        assert set(spec.names) <= set(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "suffix"), [*((kind, "json") for kind in FURTHER_KINDS), ("decision", "nc")]
)
def test_check_keeps_everything_in_any_kind_of_format_3_result(kind, suffix):
    saved = load_saved_result(f"0.3.0-{kind}", suffix)

    result = sk.check(saved)

    assert set(saved.coords) <= set(result.coords)
    assert set(saved.attrs) <= set(result.attrs)
    for variable in saved:
        assert_array_equal(result[variable], saved[variable].astype(float))
    for spec in get_estimand_type(result).variables:
        assert set(spec.names) <= set(result)
    assert str(sk.summarize(result))


# Both formats upgrade to the same values, as tested above, so each result is read in only one.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "suffix"), list(zip(CAUTION_CODES_BY_FILE, itertools.cycle(["json", "nc"])))
)
def test_to_csv_aggregate_and_summarize_accept_old_result(name, suffix):
    saved = load_saved_result(name, suffix)

    csv_text = to_csv(saved)
    aggregated = sk.aggregate(saved.sel(output=["cost"]) if "named" in name else saved)
    summary_text = str(sk.summarize(saved))

    assert "n_used" in csv_text
    if name not in OTHER_ESTIMAND_FILES:
        assert aggregated.ST.sel(input="b") == pytest.approx(0.8, abs=0.08)
    measure = "delta" if "delta" in aggregated else "ST"
    largest_index = float(aggregated[measure].sel(input="b").max())
    assert f"{largest_index:.3f}" in summary_text


@pytest.mark.slow
@pytest.mark.parametrize("name", CAUTION_CODES_BY_FILE)
def test_plot_and_report_accept_old_result(name, tmp_path):
    saved = load_saved_result(name, "nc")
    first_output = saved.isel(dict.fromkeys(saved.n_used.dims, 0))

    ax = sk.plots.indices(first_output, ax=Figure().add_subplot())
    page = sk.write_report(saved, tmp_path / "audit.html").read_text(encoding="utf-8")

    assert ax.get_yticklabels()[0].get_text() == "b"
    assert f"salib_kernel {get_package_version(name)}" in page
    if name not in OTHER_ESTIMAND_FILES:
        assert "&#34;b&#34; matters most" in page


@pytest.mark.parametrize("suffix", ["nc", "json"])
@pytest.mark.parametrize("name", SOBOL_FILES)
def test_check_adds_first_order_variables_to_old_result(name, suffix):
    saved = load_saved_result(name, suffix)

    result = sk.check(saved)

    assert result.S1.dims == result.S1_kernel.dims == result.ST.dims
    for bound in BOUND_SUFFIXES:
        expected = saved[f"S{bound}"].sel(term=saved.input.values).astype(float).values
        assert_array_equal(result[f"S1{bound}"], expected)
        assert_array_equal(result[f"S1_kernel{bound}"], expected if "direct" in name else np.nan)


@pytest.mark.parametrize("name", ["0.1.0-series", "0.2.0-series", "0.3.0-series"])
@pytest.mark.parametrize(
    ("selection", "retained_inputs"),
    [
        ({"input": ["b", "a"]}, ["a", "b"]),
        ({"input": "b"}, ["b"]),
        ({"term": ["a:b", "b", "a"]}, ["a", "b"]),
        ({"term": ["a:b", "b"]}, ["b"]),
        ({"term": "b"}, ["b"]),
        ({"term": "a:b"}, []),
        ({"term": []}, []),
        ({"term": "b", "input": "b"}, ["b"]),
    ],
)
def test_as_dataset_adds_first_order_indices_to_selection(name, selection, retained_inputs):
    saved = load_saved_result(name, "nc")
    first_order = saved.S.sel(term=saved.input)
    expected = first_order.where(saved.input.isin(retained_inputs))
    expected = expected.sel(input=selection.get("input", slice(None)))

    result = as_dataset(saved.sel(selection))

    assert result.S1.variable.equals(expected.variable)


def test_as_dataset_keeps_old_result_lazy():
    saved = load_saved_result("0.3.0-series", "nc")

    result = as_dataset(saved.chunk(time=1))

    assert result.S1.chunks
    assert_array_equal(result.S1, saved.S.sel(term=["a", "b"]))


@pytest.mark.parametrize("name", ["0.2.0-series", "0.3.0-series"])
@pytest.mark.parametrize("label", ["S1", "S1_kernel_low"])
@pytest.mark.parametrize("has_coordinate", [True, False])
def test_check_renames_output_dimension_named_like_added_variable(name, label, has_coordinate):
    saved = load_saved_result(name, "nc")
    (dim,) = saved.n_used.dims
    renamed = saved.rename({dim: label})

    result = sk.check(renamed if has_coordinate else renamed.drop_vars(label))

    assert result[label].dims == ("input", f"output_{label}")
    assert_array_equal(result.S1, saved.S.sel(term=saved.input.values))


@pytest.mark.slow
def test_summarize_attributes_missing_kernel_indices_to_old_version():
    text = str(sk.summarize(load_saved_result("0.3.0-one", "nc")))

    assert "The version that saved this result" in text
    assert "runs alone" not in text


@pytest.mark.slow
def test_summarize_does_not_describe_old_direct_result_as_backfitted():
    assert "backfitted" not in str(sk.summarize(load_saved_result("0.3.0-direct", "nc")))


def test_check_splits_format_1_note_into_finding_and_remedy():
    result = sk.check(load_saved_result("0.1.0-dependent", "nc"))

    (caution,) = read_cautions(result)
    assert caution.finding.endswith("may be negative.")
    assert "problem['groups']" in caution.remedy


def test_summarize_rejects_newer_format():
    saved = load_saved_result("0.1.0-one", "nc").assign_attrs(format_version=99)

    with pytest.raises(sk.InputError, match="Upgrade"):
        sk.summarize(saved)


def test_summarize_rejects_format_that_no_release_wrote():
    saved = load_saved_result("0.1.0-one", "nc").assign_attrs(format_version=0)

    with pytest.raises(sk.InputError, match="no release"):
        sk.summarize(saved)
