"""The report of a value-of-information analysis."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.report import findings, summarize
from tests.report.helpers import PROBLEM, X, extract_prose

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

BENEFITS = pd.DataFrame({"<keep>": 9 * X.idle, "build": 9 * X.idle + 0.2 + X.a + 2 * X.b})


@pytest.fixture(scope="module")
def decision_result():
    return sk.value_of_information(X, BENEFITS, PROBLEM)


@pytest.mark.slow
def test_findings_give_the_best_option_and_its_probability(decision_result):
    paragraphs = findings(decision_result)

    pattern = r'"build" has the highest .* "<keep>" falls short .* 0\.20'
    assert re.match(pattern, paragraphs["The recommendation"])
    assert "probability of 55%" in paragraphs["How sure that is"]  # a + 2b has density 1/4 near 0
    assert paragraphs["What to measure next"].startswith('"b" is the input most worth learning')


@pytest.mark.slow
def test_findings_leave_a_tie_between_options_open():
    result = sk.value_of_information(X, BENEFITS.assign(build=BENEFITS.build - 0.2), PROBLEM)

    assert "leave it open whether" in findings(result)["The recommendation"]


@pytest.mark.slow
def test_html_escapes_option_names(decision_result, render_page):
    assert "<keep>" not in render_page(decision_result, X, BENEFITS, PROBLEM)
    assert "<keep>" not in summarize(decision_result)._repr_html_()


def test_write_report_rejects_other_benefits(decision_result, render_page):
    with pytest.raises(sk.InputError, match="differ in the outputs"):
        render_page(decision_result, X, BENEFITS + 1, PROBLEM)


@pytest.mark.slow
def test_write_report_gives_the_best_option_for_each_price(render_page):
    price = xr.DataArray([1, 2, 4, 5], {"price": [1, 2, 4, 5]})
    effect = xr.DataArray(np.c_[0 * X.a, 1 + X.a], {"option": ["wait", "treat"]}, ("run", "option"))
    benefits = price * effect - 3 * (effect.option == "treat")
    result = sk.value_of_information(X, benefits, PROBLEM)

    page = render_page(result, X, benefits, PROBLEM)

    assert '"wait" where price is 1 to 2 and "treat" where price is 4 to 5' in extract_prose(page)
    assert page.count('src="data:image/svg+xml;base64,') == 3
