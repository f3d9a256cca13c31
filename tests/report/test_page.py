"""The content of the HTML report."""

import base64
import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from SALib import ProblemSpec

import salib_kernel as sk
from salib_kernel.io import to_json
from salib_kernel.report import findings, summarize
from salib_kernel.surrogates import multi_output
from tests.report.helpers import PROBLEM, X, Y, extract_prose, get_check_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

SMALL_X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])


def forbid_fitting(monkeypatch):
    """Make any further fit of a surrogate fail the test."""

    def fail_test(*args):
        pytest.fail("fit_surrogate was called, although the emulator has a fit")

    monkeypatch.setattr(multi_output, "fit_surrogate", fail_test)


def extract_image_texts(page):
    """Return the set of texts in each SVG image of an HTML page."""
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [set(ElementTree.fromstring(base64.b64decode(image)).itertext()) for image in images]


@pytest.mark.slow
def test_write_report_uses_xarray_titles_from_a_saved_result(render_page):
    inputs = xr.Dataset(X)
    inputs["a"].attrs = {"long_name": "peak <flow>", "units": "m3/s"}
    y = xr.DataArray(X.a + 3, name="h", attrs={"long_name": "water level", "units": "m"})
    saved_json = to_json(sk.sobol(inputs, y, PROBLEM, above=3.5))

    page = render_page(sk.check(json.loads(saved_json)), inputs, y, PROBLEM)

    assert "probability of water level above 3.5 m is 25%" in page
    assert '"a" (peak <flow>)' in html.unescape(page)
    assert "<flow>" not in page
    assert {"peak <flow> (m3/s)", "water level (m)"} <= set().union(*extract_image_texts(page))


@pytest.mark.slow
def test_write_report_stays_short_with_many_inputs(render_page):
    inputs = np.random.default_rng(7).random((430, 87))
    emulator = sk.emulate(inputs, inputs[:, :3] @ [3, 2, 1], {"bounds": [[0, 1]] * 87})

    page = render_page(emulator.sobol(max_order=1), emulator)

    overview = re.search(r'<section id="summary">.*?</section>', page, re.S)[0]
    visible_page = re.sub(r"<details>.*?</details>", "", page, flags=re.S)
    assert len(extract_prose(overview).split()) < 120
    assert len(extract_prose(visible_page).split()) < 1000


@pytest.mark.slow
def test_write_report_states_a_condition_and_omits_the_effect_plots(render_page):
    outputs = pd.DataFrame({"score": X.a, "flow": X.a + X.b})
    result = sk.sobol(X, outputs, PROBLEM, where={"score": (0.5, None)})

    page = render_page(result, X, outputs, PROBLEM)

    assert '"score" is at least 0.5. They have a probability of 25%' in extract_prose(page)
    assert "Plot: Main effects" not in page


@pytest.mark.slow
def test_write_report_describes_an_exceedance_without_refitting(render_page, monkeypatch):
    y = (2 * X.a - X.b).rename("level")
    emulator = sk.emulate(X, y, PROBLEM)
    forbid_fitting(monkeypatch)

    text = extract_prose(render_page(emulator.sobol(above=2), emulator))

    assert "pass" not in text.replace("passed", "")  # "passed" is the outcome of a check
    assert re.search(r"probability of level above 2 is 6\.[23]%", text)  # the truth is 1/16
    assert 'probability of level above 2 rises with "a"; it falls with "b"' in text
    region_pattern = r'"a" is at least (\S+) and\s"b" is at most (\S+) .*? (\d+) of (\d+) '
    a_bound, b_bound, event_count, run_count = re.search(region_pattern, text).groups()
    is_inside = (X.a >= float(a_bound)) & (X.b <= float(b_bound))
    assert int(event_count) == (y[is_inside] > 2).sum()
    assert int(run_count) == is_inside.sum()


@pytest.mark.slow
def test_write_report_gives_no_region_for_an_event_that_no_run_shows(render_page):
    y = X.a + X.b
    result = sk.sobol(X, y, PROBLEM, above=y.max())

    assert "The runs cannot locate the event" in render_page(result, X, y, PROBLEM)


@pytest.mark.slow
def test_write_report_plots_no_indices_for_an_unreachable_threshold(render_page):
    page = render_page(sk.sobol(X, Y, PROBLEM, above=50), X, Y, PROBLEM)

    assert "No input was found to take the output across" in page
    assert re.findall('Plot: ([^"]*)', page) == ["The output", "Parity and residuals"]


@pytest.mark.slow
def test_write_report_has_a_section_for_each_level(render_page, monkeypatch):
    inputs = X.assign(policy=["dam", "levee"] * 100)
    y = X.a.where(inputs.policy == "dam", 5 - X.b).rename("loss")
    emulator = sk.emulate(inputs, y, {"bounds": dict.fromkeys(X, (-1, 1))})
    result = emulator.sobol(by="policy")
    forbid_fitting(monkeypatch)

    page = render_page(result, emulator)
    single_level_page = render_page(result.sel(policy="levee"), emulator)

    dam_text, levee_text = map(extract_prose, re.findall(r'"output">.*?</section>', page, re.S))
    assert page.count("Plot: Main effects") == 2
    assert '"a" matters most' in dam_text
    assert 'falls with "b"' in levee_text
    assert re.search(r"^levee +b +100 +5\b", str(summarize(result)), re.MULTILINE)
    assert single_level_page.count("Plot: Main effects") == 1


@pytest.mark.slow
def test_report_gives_the_peak_probability_of_a_series(render_page):
    series = xr.DataArray(np.c_[X.a, X.a + 0.5, X.a - 0.2], {"day": [1, 2, 3]}, ("run", "day"))

    result = sk.sobol(X, series, PROBLEM, above=0.6)

    assert re.search(r"highest where day is 2\..*above\s0.6\sis\s45%", str(summarize(result)), re.S)
    assert "Plot: Probability of an output above 0.6 along day" in render_page(result)


@pytest.mark.slow
def test_write_report_gives_the_noise_and_effective_size_of_replicates(render_page):
    inputs = X[:40].loc[np.repeat(range(40), 5)].reset_index(drop=True)
    y = 3 * inputs.a + np.random.default_rng(4).normal(size=200)  # noise is 1/4 of the variance

    text = extract_prose(render_page(sk.sobol(inputs, y)))

    lower, upper = re.search(r"show that .*? \((\S+)% to (\S+)%\) is noise", text).groups()
    assert 5 < float(lower) < 25 < float(upper) < 50
    assert "due to any input" not in text
    assert "200 runs, effective sample size 40" in text
    assert "Replicating each run once" in text


@pytest.mark.slow
def test_report_describes_moment_independent_indices(render_page):
    y = X.a + 3 * X.b
    result = sk.distribution(X, y, PROBLEM, quantile=0.5)

    page = render_page(result, X, y, PROBLEM)

    assert re.findall(r"^(\w+) +continuous +rises", str(summarize(result)), re.M) == ["b", "a"]
    assert '"b" matters most' in findings(result)["What drives the quantile"]
    assert "quantile=0.5" in page
    assert "Its 50% quantile" in page


@pytest.mark.slow
def test_write_report_plots_convergence_on_request(render_page):
    result = sk.sobol(X, Y, method="direct")

    assert "Plot: Are more runs needed?" in render_page(result, X, Y, convergence=True)


@pytest.mark.slow
def test_write_report_is_self_contained_and_escapes_names(render_page):
    names = ["<script>a</script>", "$x_{1$ \x1b 温度", "{{ 7 * 7 }}"]
    inputs = X.set_axis(names, axis=1)
    y = Y.rename("<i>y")

    page = render_page(sk.sobol(inputs, y), inputs, y, title="<u>", notes=["<em>"])

    image_texts = extract_image_texts(page)
    assert not re.search("<script|<i>|<u>|<em>|\x1b|https?:", page)
    assert "&lt;script&gt;a" in page
    assert "{{ 7 * 7 }}" in page
    assert len(image_texts) == page.count("src=") == 5
    assert {names[0], r"$x_{1$ \x1b 温度"} <= image_texts[1]


@pytest.mark.slow
def test_write_report_handles_failed_runs_and_a_constant_output(render_page):
    outputs = pd.DataFrame({"cost": Y.mask(X.a > 0.6), "flat": 1.0})
    result = sk.sobol(X, outputs, nan_policy="omit", method="direct")

    page = render_page(result, X, outputs, convergence=False)

    assert get_check_outcomes(result)["Missing values"] == "caution"
    assert page.count("Plot: Main effects") == 1
    assert "Its indices are undefined" in page


@pytest.mark.slow
def test_write_report_aggregates_a_field(render_page):
    field = xr.DataArray(np.c_[X.a, Y, Y, X.b].reshape(-1, 2, 2), dims=("run", "site", "time"))

    page = render_page(sk.sobol(X, field, method="direct"), X, field)

    assert "4 values along site, time" in page
    assert "Plot: Indices along time" in page
    assert "on average over the outputs" in page


@pytest.mark.slow
@pytest.mark.parametrize("groups", [["g", "g", "idle"], ["f", "g", "h"]])
def test_write_report_accepts_a_salib_result_with_groups(render_page, groups):
    problem = PROBLEM | {"groups": groups}
    result = sk.analyze(problem, X.to_numpy(), Y.to_numpy(), method="direct")

    page = render_page(result, X.to_numpy(), Y.to_numpy(), problem, convergence=False)

    assert "&#34;g&#34; matters most" in page
    assert "uniform, from -1 to 1" in page


@pytest.mark.slow
def test_write_report_accepts_a_problem_spec_with_missing_values(render_page):
    inputs = SMALL_X.assign(b=SMALL_X.b.where(SMALL_X.a > 0.4))
    y = SMALL_X.a.mask(SMALL_X.index % 20 == 0, -9999)
    spec = ProblemSpec({"names": ["a", "b"], "bounds": [[0, 1]] * 2}).set_samples(inputs)
    spec.set_results(y).analyze_kernel(nan_policy="omit")

    page = render_page(spec, convergence=False)

    assert "-9999 was taken" in page
    assert "does not apply" in page
    assert "Main effects" in page


@pytest.mark.slow
def test_write_report_handles_constant_inputs(render_page):
    assert "No input varies" in render_page(sk.sobol(X * 0, Y), X * 0, Y)


@pytest.mark.slow
def test_write_report_counts_rows_outside_the_declared_distribution(render_page):
    result = sk.sobol(X, Y, {"bounds": {"a": [0, 1]}}, law="declared", method="direct")

    assert f"{(X.a < 0).sum()} runs lie outside" in render_page(result)


@pytest.mark.slow
def test_write_report_plots_weighted_runs_only_if_the_weights_are_a_column(render_page):
    table = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "w"])
    inputs = table[["a", "b"]]
    y = table.a + 2 * table.b
    array_result = sk.sobol(inputs, y, weights=table.w.to_numpy())
    column_result = sk.sobol(table, y, weights="w")

    array_page = render_page(array_result, inputs, y, convergence=True)
    column_page = render_page(column_result, table, y, convergence=True)

    assert 0 < array_page.count("Plot: ") < column_page.count("Plot: ")


def test_write_report_rejects_other_runs_and_writes_no_file(result, render_page, tmp_path):
    with pytest.raises(sk.InputError, match="200 rows"):
        render_page(result, X[:50], Y[:50])

    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_write_report_restores_the_matplotlib_style_when_called_concurrently(tmp_path):
    result = sk.sobol(SMALL_X, SMALL_X.a)
    original_font_type = matplotlib.rcParams["svg.fonttype"]
    paths = [tmp_path / f"{index}.html" for index in range(3)]

    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: sk.write_report(result, path), paths))

    assert matplotlib.rcParams["svg.fonttype"] == original_font_type
