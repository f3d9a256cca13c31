"""The two estimates of the first-order index in the summary and the report."""

import numpy as np
import pytest

import salib_kernel as sk
from salib_kernel.estimators.variables import BOUND_SUFFIXES
from salib_kernel.report.display import TEXT_WIDTH
from salib_kernel.report.tables import build_first_order_table
from tests.report.helpers import PROBLEM, X, Y, extract_prose

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

ESTIMATOR_NAME = "backfitted local linear kernel regression"


def format_cells(result, measure, name):
    estimate, lower, upper = (result[measure + bound].sel(input=name) for bound in BOUND_SUFFIXES)
    return f"{estimate:.3f} [{lower:.3f}, {upper:.3f}]"


def collapse_whitespace(text):
    return " ".join(text.split())


@pytest.fixture
def render_texts(render_page):
    """A function that returns the text of the terminal summary, the notebook's and the report."""

    def render(result):
        summary = sk.summarize(result)
        pages = [summary._repr_html_(), render_page(result)]
        return [collapse_whitespace(text) for text in (str(summary), *map(extract_prose, pages))]

    return render


def test_summary_and_report_show_both_estimates_side_by_side(result, render_texts):
    for text in render_texts(result):
        for name in ("a", "b"):
            cells = [format_cells(result, measure, name) for measure in ("S1", "S1_kernel")]
            assert " ".join([name, *cells]) in text
        assert "come from a surrogate" in text
        assert "runs alone cannot" not in text


@pytest.mark.parametrize("method", ["auto", "direct"])
def test_summary_fits_text_width(method):
    result = sk.sobol(X, Y.rename("annual maintenance cost"), PROBLEM, method=method)

    assert max(map(len, str(sk.summarize(result)).splitlines())) <= TEXT_WIDTH


def test_direct_method_shows_one_estimate_and_names_its_estimator(render_texts):
    result = sk.sobol(X, Y, PROBLEM, method="direct")

    for text in render_texts(result):
        assert text.count(format_cells(result, "S1", "b")) == 1
        assert ESTIMATOR_NAME in text
        assert "surrogate" not in text.replace("with no surrogate", "")


def test_undefined_kernel_indices_are_explained_and_not_tabulated(render_texts):
    result = sk.sobol(X, Y, PROBLEM | {"rank_corr": {("a", "b"): 0.8}})

    assert not build_first_order_table(result).rows
    for text in render_texts(result):
        assert "The runs alone cannot give" in text


def test_constant_output_has_neither_table_nor_explanation():
    text = str(sk.summarize(sk.sobol(X, np.ones(len(X)), PROBLEM)))

    assert "S1_kernel" not in text
    assert "runs alone" not in text


def test_first_order_table_lists_input_that_only_the_kernel_estimate_detects():
    inputs = np.random.default_rng(0).random((100, 5))
    result = sk.sobol(inputs, inputs[:, 0])
    result["S1_kernel"] = result.S1_kernel.copy(data=[0.8, 0, 0, 0.2, 0])

    assert [row[0] for row in build_first_order_table(result).rows] == ["x1", "x4"]


def test_report_attributes_only_kernel_estimate_to_kernel_regression(result, render_page):
    page = render_page(result)

    assert "The estimates were computed from a surrogate" in page
    assert f"for first-order indices by {ESTIMATOR_NAME}" in page
