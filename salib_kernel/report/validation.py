"""The table, the plots and the checks of the report's section "Method and validation"."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

import numpy as np
import xarray as xr
from scipy import special

from salib_kernel.api.new_runs import RunTable, count_fitted_runs
from salib_kernel.api.store import FitStore
from salib_kernel.api.validation import PREDICTION_LEVEL
from salib_kernel.input_model.runs import Runs
from salib_kernel.plots import validation as validation_plots
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.checks import Check, Outcome
from salib_kernel.report.formatting import format_percent, join_items
from salib_kernel.report.images import Image, render_figure
from salib_kernel.report.methods import (
    MODEL_DESCRIPTIONS,
    build_paragraph,
    format_r2,
    list_references,
)
from salib_kernel.report.scores import PooledScores, SectionScores
from salib_kernel.report.sections import MAX_SECTIONS
from salib_kernel.report.tables import TextTable
from salib_kernel.results.dataset import describe_environment
from salib_kernel.results.ranking import get_interval
from salib_kernel.results.recording import encode_record
from salib_kernel.results.titles import describe_result_event, format_title

# Test runs contradict a surrogate if they show, at this significance level, that its intervals
# cover less than `MIN_ACCEPTED_COVERAGE`, or that its MSE is over `MAX_ACCEPTED_MSE_RATIO` times
# the cross-validated one. Both allow for the error of estimates from a few dozen residuals.
TEST_SIGNIFICANCE_LEVEL = 0.005
MIN_ACCEPTED_COVERAGE = 0.85
MAX_ACCEPTED_MSE_RATIO = 2.0
# A mean squared error below this fraction of the variance changes no index, however it is covered.
NEGLIGIBLE_ERROR = 1e-3

_COLUMN_MEANINGS = frozendict(
    {
        "R²": "the fraction of the variance that the surrogate predicts, on runs that it was not "
        "fitted to. Noise in the model lowers it",
        "Lowest R²": "that of the worst output. The other figures are averages over the outputs",
        "RMSE": "the root mean squared error, in the output's units",
        "In interval": f"the coverage of the {PREDICTION_LEVEL:.0%} prediction intervals. They are "
        "calibrated by cross-validation, so only test runs check them independently",
        "Events found": "the runs in the event that were predicted to be in it, and in brackets "
        "the false positives",
    }
)


@dataclass(frozen=True, eq=False)
class MethodSection:
    """The content of "Method and validation", other than the checks and the kernel estimates.

    Attributes
    ----------
    model_table, score_table, legend
        The weights and the scores of the surrogates. The tables have no rows if there is none.
    images
        The parity and residual plots.
    paragraph, references
        The text for a paper.
    """

    model_table: TextTable
    score_table: TextTable
    legend: str
    images: Sequence[Image]
    paragraph: str
    references: Sequence[str]


def build_method_section(
    dataset: xr.Dataset, scores: Sequence[SectionScores], store: FitStore | None, has_regions: bool
) -> MethodSection:
    """Describe the method of the full result `dataset`, whose fits in `store` have `scores`.

    `has_regions` says whether the report adds the regions of an event.
    """
    table = build_score_table(scores)
    legend = " ".join(
        f"{header}: {meaning}."
        for header, meaning in _COLUMN_MEANINGS.items()
        if header in table.headers
    )
    cited_scores = scores
    has_fits = any(entry.held_out for entry in scores)
    if store is not None and has_fits and not _is_original_fit(dataset, store):
        cited_scores = [SectionScores(entry.section) for entry in scores]
        legend += (
            " This surrogate was fitted with another problem, version or processor than the "
            "result, so it may differ from the one that gave the findings."
        )
    paragraph = build_paragraph(dataset, cited_scores, has_regions)
    images = _render_images(scores[:MAX_SECTIONS], is_named=len(scores) > 1)
    references = list_references(paragraph)
    return MethodSection(_build_model_table(scores), table, legend, images, paragraph, references)


def _is_original_fit(dataset: xr.Dataset, store: FitStore) -> bool:
    """Return whether `store` has the problem, and this process the origin, of the result's fit."""
    problem = encode_record((store.runs.original_table or store.runs.table).to_problem_dict())
    recorded_problem = dataset.attrs.get("fitted_under", dataset.attrs.get("problem", "null"))
    return (
        json.loads(recorded_problem) == json.loads(problem)
        and dataset.attrs["salib_kernel_version"] == version("salib_kernel")
        and dataset.attrs.get("environment") == describe_environment()
    )


def build_score_table(scores: Sequence[SectionScores]) -> TextTable:
    """Tabulate the scores of each section that has a surrogate."""
    rows = []
    for entry in scores:
        if not entry.model_names:
            continue
        name = escape_control_characters(entry.section.heading) if len(scores) > 1 else ""
        cells = {"Output": name, "Scored by": "cross-validation", "R²": format_r2(entry.r2)}
        rows.append(cells | _format_scores(entry, entry.held_out))
        if entry.test is not None:
            rows.append({"Scored by": "test runs"} | _format_scores(entry, entry.test))
    text_headers = ["Output", "Scored by"]
    columns = {
        header: [row.get(header, "") for row in rows]
        for header in (*text_headers, "Runs", *_COLUMN_MEANINGS)
        if any(row.get(header) for row in rows)
    }
    return TextTable.from_columns(columns, len(columns.keys() & text_headers))


def _build_model_table(scores: Sequence[SectionScores]) -> TextTable:
    """Tabulate the weight of each base model or, without the fit, which one has the most."""
    fitted_scores = [entry for entry in scores if entry.model_names]
    names = dict.fromkeys(name for entry in fitted_scores for name in entry.model_names)
    rows = []
    for entry in fitted_scores:
        cells = dict.fromkeys(entry.model_names, "largest")
        if entry.held_out is not None:
            weights = entry.held_out.model_weights
            cells = {name: f"{weights.get(name, 0):.2f}" for name in names}
        heading = escape_control_characters(entry.section.heading)
        rows.append([heading, *(cells.get(name, "") for name in names)])
    headers = ["Weights for", *(MODEL_DESCRIPTIONS[name].title for name in names)]
    return TextTable(headers, rows, text_column_count=1)


def _render_images(scores: Sequence[SectionScores], is_named: bool) -> list[Image]:
    """Render the parity and residual plots of each section whose fit is available."""
    images = []
    for entry in scores:
        if entry.held_out is None:
            continue
        dataset = entry.section.dataset
        samples = [_collect_predictions("Cross-validation", entry.held_out)]
        if entry.test is not None:
            samples.append(_collect_predictions("Test runs", entry.test))
        is_binary = all(output.predictor.is_binary for output in entry.held_out.outputs)
        title = format_title(dataset, units=True)
        threshold = math.nan if is_binary else get_interval(dataset, "limit").estimate
        if entry.is_indicator:
            title = f"probability of {describe_result_event(dataset)}"
        caption = "An accurate surrogate has its points near the solid lines."
        if is_binary:
            caption = (
                "Each mark on the left averages runs with similar predictions, and grows with "
                "their number. An accurate surrogate has the large marks near the line."
            )
        elif not math.isnan(threshold):
            caption += " Dotted lines mark the threshold."
        suffix = f": {entry.section.heading}" if is_named else ""
        images.append(
            render_figure(
                f"Parity and residuals{suffix}",
                caption,
                validation_plots.FIGURE_SIZE,
                partial(validation_plots.draw_validation, samples, title, threshold, is_binary),
            )
        )
    return images


def check_test_runs(scores: Sequence[SectionScores], runs: Runs, test_runs: RunTable) -> Check:
    """Pass if the errors on `test_runs` are as expected, and none of those is among `runs`."""
    run_count = len(test_runs.frame)
    runs_text = f"the {run_count:,} test run{'' if run_count == 1 else 's'}"
    p_values = {
        entry.section: _compute_p_value(entry.held_out, entry.test)
        for entry in scores
        if entry.held_out and entry.test
    }
    if not p_values:
        return Check(Outcome.NOTED, f"No surrogate could be scored on {runs_text}.")
    rejected_names = [
        escape_control_characters(section.inline_name)
        for section, p_value in p_values.items()
        if p_value < TEST_SIGNIFICANCE_LEVEL / len(p_values)
    ]
    if rejected_names:
        return Check(
            Outcome.CAUTION,
            f"The surrogate of {join_items(rejected_names)} is contradicted by {runs_text}: "
            "its errors there are too large. Do not rely on the findings until that is explained.",
        )
    detail = f"The surrogate is consistent with {runs_text}."
    fitted_count = count_fitted_runs(runs, test_runs.frame)
    if fitted_count:
        detail += f" The inputs of {fitted_count:,} are those of a fitted run, so are not new."
    return Check(Outcome.NOTED if fitted_count else Outcome.PASSED, detail)


def _compute_p_value(held_out: PooledScores, test: PooledScores) -> float:
    """Return the smaller one-sided p-value of the coverage and of the MSE on the test runs.

    The first is binomial. The second is a t-test, and is needed for a binary output, whose
    intervals may cover both of its values.
    """
    if test.mse <= NEGLIGIBLE_ERROR * held_out.variance:
        return 1.0
    covered_count = round(test.interval_coverage * test.run_count)
    coverage_p_value = special.bdtr(covered_count, test.run_count, MIN_ACCEPTED_COVERAGE)
    excess_mse = test.mse - MAX_ACCEPTED_MSE_RATIO * held_out.mse
    standard_error = math.hypot(test.mse_se, MAX_ACCEPTED_MSE_RATIO * held_out.mse_se)
    mse_p_value = special.stdtr(test.run_count - 1, -excess_mse / (standard_error or math.nan))
    return float(np.fmin(coverage_p_value, mse_p_value))


def _format_scores(entry: SectionScores, scores: PooledScores | None) -> dict[str, str]:
    """Return the cells for `scores`, by header."""
    if scores is None:
        return {}
    cells = {
        "Runs": f"{scores.run_count:,}",
        "R²": format_r2(scores.r2),
        "RMSE": f"{math.sqrt(scores.mse):,.3g}",
        "In interval": format_percent(scores.interval_coverage),
    }
    if len(scores.outputs) > 1:
        min_r2 = np.fmin.reduce([output.r2 for output in scores.outputs])
        return cells | {"Lowest R²": format_r2(min_r2)}
    (output,) = scores.outputs
    dataset = entry.section.dataset
    sign = 1
    if output.predictor.is_binary:
        threshold = np.unique(output.predictor.observed).mean()
    elif "limit" in dataset:
        threshold = dataset["limit"].item()
        sign = 1 if dataset.attrs["side"] == "above" else -1
    else:
        return cells
    is_event = sign * output.observed > sign * threshold
    is_predicted = sign * output.predicted > sign * threshold
    counts = (is_event & is_predicted).sum(), is_event.sum(), (~is_event & is_predicted).sum()
    return cells | {"Events found": "{:,} of {:,} ({:,})".format(*counts)}


def _collect_predictions(label: str, scores: PooledScores) -> validation_plots.Predictions:
    outputs = scores.sampled_outputs
    return validation_plots.Predictions(
        label,
        np.concatenate([output.observed for output in outputs]),
        np.concatenate([output.predicted for output in outputs]),
    )
