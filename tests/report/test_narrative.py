"""The findings for one output."""

import re

import pytest

import salib_kernel as sk
from salib_kernel.report import findings
from tests.report.helpers import PROBLEM, X, get_check_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def test_findings_match_the_closed_form_indices(result):
    paragraphs = findings(result)

    ranking_pattern = r'"b" matters most.* 84%.* 37%.* for "a".*Alone.* 63%'
    assert re.match(ranking_pattern, paragraphs["What drives it"])
    assert paragraphs["What can be fixed"].startswith('"idle" can be fixed')
    assert paragraphs["Which way they push"] == 'On average, the output rises with "b" and "a".'
    assert '"a" and "b", 21%' in paragraphs["What interacts"]
    assert set(get_check_outcomes(result).values()) == {"passed"}


@pytest.mark.slow
def test_findings_explain_total_indices_that_sum_to_more_than_one(result):
    additive_result = sk.sobol(X, X.a + X.b, PROBLEM)

    assert "add up to over 100%, since" in findings(result)["What interacts"]
    assert "over 100%" not in findings(additive_result)["What interacts"]


@pytest.mark.slow
def test_findings_keep_the_varying_digits_of_a_large_mean():
    result = sk.sobol(X, X.a + X.b + 1e9, PROBLEM)

    assert findings(result)["The output"].startswith("Its mean is 1,000,000,000.0 ")
