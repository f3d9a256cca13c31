"""The report's section "Method and validation"."""

import re

import numpy as np
import pandas as pd
import pytest

import salib_kernel as sk
from salib_kernel.api.emulator import get_fit_store
from salib_kernel.estimators.variables import SURROGATE_NAMES
from salib_kernel.report import methods
from salib_kernel.report.display import summarize_test_runs
from tests.report.helpers import PROBLEM, X, Y, extract_prose

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]


def simulate_noisy_runs(seed, row_count):
    rng = np.random.default_rng(seed)
    inputs = pd.DataFrame(rng.random((row_count, 2)), columns=["a", "b"])
    return inputs, (3 * inputs.a + rng.normal(0, 0.5, row_count)).rename("cost")


def extract_paragraph(page):
    return extract_prose(re.search(r'<p id="paragraph">.*?</p>', page)[0])


@pytest.fixture(scope="module")
def emulator():
    return sk.emulate(*simulate_noisy_runs(0, 450))


@pytest.fixture(scope="module")
def noisy_result(emulator):
    return emulator.sobol()


def test_every_base_model_has_a_description_with_a_reference():
    for name in SURROGATE_NAMES[1:]:
        assert methods.list_references(methods.MODEL_DESCRIPTIONS[name].phrase)


def test_write_report_states_the_scores_of_validate_fit(emulator, noisy_result, render_page):
    test_runs = simulate_noisy_runs(1, 137)
    held_out = emulator.validate_fit()

    page = render_page(noisy_result, emulator, test_runs=test_runs)

    paragraph = extract_paragraph(page)
    assert f"R² was {held_out.r2.item():.2f} on 450 held-out runs" in paragraph
    assert f"137 test runs, R² was {emulator.validate_fit(*test_runs).r2.item():.2f}" in paragraph
    for name, weight in held_out.model_weight.to_series().items():
        assert (methods.MODEL_DESCRIPTIONS[name].phrase in paragraph) == (weight > 0)
    assert len(methods.list_references(paragraph)) == len(re.findall(r", \d{4}[;)]", paragraph))
    assert "Plot: Parity and residuals" in page
    assert "consistent with the 137 test runs" in page
    assert extract_prose(page).count("an input that the table lacks") == 1


def test_write_report_opens_with_a_failed_validation(result, render_page):
    page = render_page(result, X, Y, test_runs=(X, Y + 1))

    assert re.search(r"<h2>Summary</h2>\s*<dl[^>]*>\s*<div><dt>Failed validation", page)
    assert "another problem" not in page  # the recorded one was used


def test_test_runs_that_were_fitted_are_counted(emulator, noisy_result):
    inputs, y = simulate_noisy_runs(0, 450)

    text = summarize_test_runs(noisy_result, get_fit_store(emulator), (inputs[:50], y[:50]))

    assert "The inputs of 50 are those of a fitted run" in " ".join(text.split())


def test_write_report_without_runs_cites_the_recorded_fit(noisy_result, render_page):
    paragraph = extract_paragraph(render_page(noisy_result))

    assert f"R² was {1 - noisy_result.held_out_error.item():.2f}." in paragraph
    assert methods.MODEL_DESCRIPTIONS[noisy_result.attrs["surrogate"]].phrase in paragraph


def test_direct_method_has_no_surrogate_to_describe_or_test(render_page):
    result = sk.sobol(X, Y, PROBLEM, method="direct")

    assert "with no surrogate" in methods.build_paragraph(result, [], has_regions=False)
    with pytest.raises(sk.InputError, match="fits no surrogate"):
        render_page(result, X, Y, test_runs=(X, Y))


@pytest.mark.parametrize(
    ("runs", "test_runs", "message"),
    [((), (X, Y), "needs the surrogate"), ((X, Y), X, "a pair"), ((X, Y), (X[["a"]], Y), "'b'")],
)
def test_write_report_rejects_unusable_test_runs(result, render_page, runs, test_runs, message):
    with pytest.raises(sk.InputError, match=message):
        render_page(result, *runs, test_runs=test_runs)
