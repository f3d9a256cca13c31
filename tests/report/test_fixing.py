"""Which inputs the report calls fixable."""

import re

import numpy as np
import pandas as pd
import pytest

import salib_kernel as sk
from salib_kernel.report import findings, summarize
from tests.report.helpers import PROBLEM, X, Y, extract_prose, get_check_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def get_fixing_text(result):
    return findings(result)["What can be fixed"]


@pytest.mark.slow
def test_findings_do_not_fix_an_input_of_a_noisy_output():
    noise = np.random.default_rng(1).normal(0, 1.5, len(Y))

    result = sk.sobol(X, Y + noise)

    assert "do not show that it can be fixed" in get_fixing_text(result)
    assert get_check_outcomes(result)["Explained variance"] == "caution"


def test_findings_do_not_fix_negligible_inputs_whose_joint_total_is_large(result):
    zeros = result.ST * 0
    result = result.assign(
        ST=zeros + 0.009, ST_high=zeros + 0.0095, ST_cumulative_high=zeros + 0.028
    )

    text = get_fixing_text(result)

    assert re.match(r'"." and "." can be fixed.* 1.9%.*"idle" .* too much to fix them all', text)


@pytest.mark.slow
def test_findings_name_many_fixable_inputs_by_their_complement():
    inputs = np.random.default_rng(2).random((100, 12))

    text = get_fixing_text(sk.sobol(inputs, inputs[:, 0]))

    assert text.startswith('All 11 inputs other than "x1" can be fixed')


@pytest.mark.slow
def test_summary_counts_unexplained_variance_once_for_a_fixable_set():
    rng = np.random.default_rng(6)
    inputs = rng.uniform(-1, 1, (600, 12))
    y = inputs[:, :2].sum(axis=1) + rng.normal(0, 0.07, 600)

    result = sk.sobol(inputs, y, max_order=1)

    assert result.ST_high[2:].sum() > 0.05  # each total includes the noise, which is 0.7%
    assert 'All 10 inputs other than "x1" and "x2" can be fixed' in str(summarize(result))


@pytest.mark.slow
def test_overview_fixes_only_inputs_that_are_negligible_for_every_output(render_page):
    result = sk.sobol(X, pd.DataFrame({"cost": X.a, "mass": X.b}), PROBLEM)

    text = extract_prose(render_page(result))

    overview = text[: text.index("200 runs, independent")]
    assert '"a" for cost. "b" for mass.' in overview
    assert re.search(r'fixed +"idle" can be fixed.*of any output', overview)


@pytest.mark.slow
def test_report_does_not_fix_an_input_that_decides_the_best_level(render_page):
    inputs = pd.concat([X.assign(policy="keep"), X.assign(policy="build")], ignore_index=True)
    y = 20 * inputs.a + (inputs.policy == "build") * (1.5 + 2 * inputs.b)
    result = sk.sobol(inputs, y, {"bounds": dict.fromkeys(X, (-1, 1))}, by="policy")

    page_text = extract_prose(render_page(result))
    summary_text = " ".join(str(summarize(result)).split())

    assert result.ST_high.sel(input="b").max() < 0.011
    for text in (page_text, summary_text):
        assert set(re.findall(r"(\S+) can be fixed at", text)) == {'"idle"'}
        assert '"b" may decide which policy is best' in text
        assert 'highest where policy is "build"' in text
    assert "can be fixed at" not in get_fixing_text(result.sel(policy="build"))


@pytest.mark.slow
def test_findings_do_not_fix_a_constant_input():
    text = get_fixing_text(sk.sobol(X.assign(idle=1.0), Y))

    assert text.startswith("None.")
    assert 'never vary "idle"' in text


@pytest.mark.slow
def test_report_does_not_fix_an_input_with_a_correlated_proxy(render_page):
    result = sk.sobol(X.assign(idle=X.b + X.idle / 100), Y)

    page = render_page(result)

    assert "does not show that it can be fixed" in get_fixing_text(result)
    assert get_check_outcomes(result)["Independent inputs"] == "caution"
    assert "Shapley effect" in page
    assert "problem[" in page
    assert not re.search(r"problem\[|_high|method=|nan_policy", extract_prose(page))


@pytest.mark.slow
def test_findings_fix_an_independent_input_when_others_are_dependent():
    inputs = X.assign(twin=X.b + np.random.default_rng(3).normal(0, 0.3, len(X)))

    text = get_fixing_text(sk.sobol(inputs, Y))

    assert text.startswith('"idle" can be fixed')
