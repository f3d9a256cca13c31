"""The description of the method: two plain sentences, and a paragraph with references.

Every statement is derived from the result or from its fits. `dataset` is the full result.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from salib_kernel.api.validation import PREDICTION_LEVEL
from salib_kernel.estimators.validation import describe_output_ranges
from salib_kernel.inference.kernel_check import EXTENSION_SCORES
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import assumptions
from salib_kernel.report.formatting import format_percent, join_items, join_nonempty, quote_name
from salib_kernel.report.reliability import format_effective_sample_size
from salib_kernel.report.scores import SectionScores
from salib_kernel.report.tables import has_separate_kernel_indices, name_direct_estimator
from salib_kernel.results.migration import predates_kernel_indices
from salib_kernel.results.ranking import (
    are_independent,
    get_ranking_measure,
    get_setting,
    has_sobol_terms,
)
from salib_kernel.results.titles import describe_result_event, format_level

# By the citation in the text.
REFERENCES = frozendict(
    {
        "Borgonovo, 2007": "Borgonovo, E. (2007). A new uncertainty importance measure. "
        "Reliability Engineering & System Safety 92(6), 771-784. doi:10.1016/j.ress.2006.04.015",
        "Buja et al., 1989": "Buja, A., Hastie, T. and Tibshirani, R. (1989). Linear smoothers and "
        "additive models. The Annals of Statistics 17(2), 453-510. doi:10.1214/aos/1176347115",
        "Delyon and Portier, 2016": "Delyon, B. and Portier, F. (2016). Integral approximation by "
        "kernel smoothing. Bernoulli 22(4), 2177-2208. doi:10.3150/15-BEJ725",
        "Fort et al., 2016": "Fort, J.-C., Klein, T. and Rachdi, N. (2016). New sensitivity "
        "analysis subordinated to a contrast. Communications in Statistics - Theory and Methods "
        "45(15), 4349-4364.",
        "Friedman and Fisher, 1999": "Friedman, J. H. and Fisher, N. I. (1999). Bump hunting in "
        "high-dimensional data. Statistics and Computing 9(2), 123-143. "
        "doi:10.1023/A:1008894516817",
        "Homma and Saltelli, 1996": "Homma, T. and Saltelli, A. (1996). Importance measures in "
        "global sensitivity analysis of nonlinear models. Reliability Engineering & System Safety "
        "52(1), 1-17. doi:10.1016/0951-8320(96)00002-6",
        "Lamboni et al., 2011": "Lamboni, M., Monod, H. and Makowski, D. (2011). Multivariate "
        "sensitivity analysis to measure global contribution of input factors in dynamic models. "
        "Reliability Engineering & System Safety 96(4), 450-459. doi:10.1016/j.ress.2010.12.002",
        "MacKay, 1992": "MacKay, D. J. C. (1992). A practical Bayesian framework for "
        "backpropagation networks. Neural Computation 4(3), 448-472. doi:10.1162/neco.1992.4.3.448",
        "Pianosi and Wagener, 2015": "Pianosi, F. and Wagener, T. (2015). A simple and efficient "
        "method for global sensitivity analysis based on cumulative distribution functions. "
        "Environmental Modelling & Software 67, 1-11. doi:10.1016/j.envsoft.2015.01.004",
        "Rasmussen and Williams, 2006": "Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian "
        "Processes for Machine Learning. MIT Press.",
        "Senga Kiessé and Ventura, 2016": "Senga Kiessé, T. and Ventura, A. (2016). Discrete "
        "non-parametric kernel estimation for global sensitivity analysis. Reliability Engineering "
        "& System Safety 146, 47-54. doi:10.1016/j.ress.2015.10.010",
        "Sobol', 2001": "Sobol', I. M. (2001). Global sensitivity indices for nonlinear "
        "mathematical models and their Monte Carlo estimates. Mathematics and Computers in "
        "Simulation 55(1-3), 271-280. doi:10.1016/S0378-4754(00)00270-6",
        "Song et al., 2016": "Song, E., Nelson, B. L. and Staum, J. (2016). Shapley effects for "
        "global sensitivity analysis: theory and computation. SIAM/ASA Journal on Uncertainty "
        "Quantification 4(1), 1060-1083. doi:10.1137/15M1048070",
        "Strong et al., 2014": "Strong, M., Oakley, J. E. and Brennan, A. (2014). Estimating "
        "multiparameter partial expected value of perfect information from a probabilistic "
        "sensitivity analysis sample: a nonparametric regression approach. Medical Decision Making "
        "34(3), 311-326. doi:10.1177/0272989X13505910",
        "Sudret, 2008": "Sudret, B. (2008). Global sensitivity analysis using polynomial chaos "
        "expansions. Reliability Engineering & System Safety 93(7), 964-979. "
        "doi:10.1016/j.ress.2007.04.002",
        "Wu, 1986": "Wu, C. F. J. (1986). Jackknife, bootstrap and other resampling methods in "
        "regression analysis. The Annals of Statistics 14(4), 1261-1295. "
        "doi:10.1214/aos/1176350142",
    }
)


class ModelDescription(NamedTuple):
    """The `title` of a family of base models in a table, and its `phrase` in the paragraph."""

    title: str
    phrase: str


# By the names in `SURROGATE_NAMES`.
MODEL_DESCRIPTIONS = frozendict(
    expansion=ModelDescription(
        "Orthonormal expansion",
        "a sparse orthonormal expansion, as in polynomial chaos (Sudret, 2008)",
    ),
    network=ModelDescription(
        "Neural networks", "neural networks with Bayesian regularization (MacKay, 1992)"
    ),
    process=ModelDescription(
        "Gaussian process", "a Gaussian process (Rasmussen and Williams, 2006)"
    ),
)
_SOBOL_CITATIONS = "(Sobol', 2001; Homma and Saltelli, 1996)"
_KERNEL_CITATIONS = "Senga Kiessé and Ventura, 2016; Delyon and Portier, 2016"
# By the attribute `question`: what a reader is told that the figures are.
_PLAIN_ESTIMANDS = frozendict(
    sobol="The inputs are ranked by Sobol' indices, which are fractions of the output's variance.",
    event="The inputs are ranked by Sobol' indices, which are fractions of the variance in whether "
    "the event happens.",
    distribution="The inputs are ranked by moment-independent indices, which measure how far an "
    "input moves the output's distribution.",
    choice="The values of information are expected gains from learning before choosing.",
    regions="The regions are boxes of input values in which the event is concentrated.",
)
# The same for the paragraph, as the subject of "were estimated".
_ESTIMANDS = frozendict(
    sobol=f"Sobol' indices {_SOBOL_CITATIONS}",
    event=f"The probability of {{event}} and the Sobol' indices {_SOBOL_CITATIONS} of its "
    "indicator",
    distribution="The delta (Borgonovo, 2007), PAWN (Pianosi and Wagener, 2015) and "
    "quantile-oriented (Fort et al., 2016) sensitivity indices",
    choice="The expected values of perfect and of partial perfect information (Strong et al., "
    "2014)",
    regions="Regions of the input space with {event}, as in PRIM (Friedman and Fisher, 1999),",
)


def describe_estimates(dataset: xr.Dataset) -> str:
    """Say in plain words what the figures are, and whether a surrogate gave them."""
    text = _PLAIN_ESTIMANDS[dataset.attrs["question"]]
    if has_sobol_terms(dataset) and get_ranking_measure(dataset) == "shapley":
        text = text.replace("Sobol' indices, which", "Shapley effects, which like Sobol' indices")
    if dataset.attrs["method"] == "direct":
        return f"{text} They were estimated directly from the runs, with no surrogate."
    return f"{text} They come from a surrogate, a statistical model fitted to the runs."


def build_paragraph(dataset: xr.Dataset, scores: Sequence[SectionScores], has_regions: bool) -> str:
    """Describe the analysis for the methods section of a paper.

    `has_regions` says whether the report adds the regions of an event.
    """
    sentences = [_describe_estimand(dataset), _describe_runs(dataset), _describe_inputs(dataset)]
    if dataset.attrs["question"] == "sobol" and any(
        entry.section.series is not None for entry in scores
    ):
        sentences.append(
            "The indices of a series or field were averaged with the outputs' variances as weights "
            "(Lamboni et al., 2011)."
        )
    fitted_scores = [entry for entry in scores if entry.model_names]
    if dataset.attrs["method"] == "direct":
        sentences.append(f"The estimator was {_cite_kernel_estimator(dataset)}, with no surrogate.")
    elif fitted_scores:
        sentences += [
            _describe_surrogate(dataset, fitted_scores),
            _describe_accuracy(dataset, fitted_scores),
            _describe_intervals(dataset),
            _describe_kernel_check(dataset),
        ]
    if has_regions:
        sentences.append(
            "Regions of the event were sought in a sample of the surrogate, as in PRIM (Friedman "
            "and Fisher, 1999)."
        )
    return join_nonempty(sentences)


def list_references(paragraph: str) -> list[str]:
    """Return the references that `paragraph` cites, in alphabetical order."""
    return [reference for citation, reference in REFERENCES.items() if citation in paragraph]


def format_r2(r2: float) -> str:
    """Format R^2 to two decimals or, near 1, so that it shows the error and never rounds up to 1.

    >>> format_r2(0.6249), format_r2(0.99871), format_r2(1 - 1e-12), format_r2(-12.345)
    ('0.62', '0.9987', '>0.9999', '-12.35')
    """
    if math.isnan(r2):
        return "n/a"
    if r2 > 0.9999:
        return ">0.9999"
    return f"{r2:z,.{4 if r2 > 0.99 else 3 if r2 > 0.9 else 2}f}"


def _describe_estimand(dataset: xr.Dataset) -> str:
    event = describe_result_event(dataset) if "limit" in dataset else ""
    subject = _ESTIMANDS[dataset.attrs["question"]].format(event=escape_control_characters(event))
    text = (
        f"{subject} were estimated from {dataset.attrs['n_rows']:,} model runs with salib_kernel "
        f"{dataset.attrs['salib_kernel_version']}"
    )
    if "by" in dataset.attrs:
        text += f", separately for each level of {quote_name(dataset.attrs['by'])}"
    where = get_setting(dataset, "where")
    if where:
        text += (
            f", on the condition that {escape_control_characters(describe_output_ranges(where))}"
        )
    return f"{text}."


def _describe_runs(dataset: xr.Dataset) -> str:
    """State any design, dropped runs, weights and effective sample size."""
    sentences = [assumptions.describe_design(dataset)]
    dropped_counts = dataset["n_dropped"]
    if dropped_counts.any():
        prefix = "up to " if dropped_counts.min() < dropped_counts.max() else ""
        sentences.append(
            f"Runs with missing values were dropped ({prefix}{int(dropped_counts.max()):,})."
        )
    if "weights_digest" in dataset.attrs:
        sentences.append("The runs were weighted.")
    effective_size = format_effective_sample_size(dataset)
    if effective_size:
        sentences.append(f"The effective sample size was {effective_size}.")
    return join_nonempty(sentences)


def _describe_inputs(dataset: xr.Dataset) -> str:
    sources = set(assumptions.select_varied_coordinate(dataset, "law"))
    if sources <= {"declared", "reweighted"}:
        origin = "declared distributions"
    elif sources == {"sample"}:
        origin = "distributions estimated from the runs"
    else:
        origin = "distributions that were partly declared and partly estimated from the runs"
    if are_independent(dataset):
        return f"The inputs were treated as independent, with {origin}."
    text = f"The inputs were treated as dependent, with {origin}"
    if has_sobol_terms(dataset) and get_ranking_measure(dataset) == "shapley":
        text += ", and were ranked by their Shapley effects (Song et al., 2016)"
    return f"{text}."


def _describe_surrogate(dataset: xr.Dataset, scores: Sequence[SectionScores]) -> str:
    """Name the base models, with their weights if every fit is available."""
    is_single = dataset["n_used"].size == 1 and dataset.attrs["question"] != "choice"
    subsample_size = max(entry.held_out.subsample_size if entry.held_out else 0 for entry in scores)
    opening = (
        f"The estimates were computed from {'a surrogate' if is_single else 'surrogates'} fitted "
        f"to {f'{subsample_size:,} of ' if subsample_size else ''}the runs"
    )
    names = dict.fromkeys(name for entry in scores for name in entry.model_names)
    phrases = [MODEL_DESCRIPTIONS[name].phrase for name in names]
    weights = [entry.held_out.model_weights for entry in scores if entry.held_out is not None]
    if len(weights) < len(scores):
        leading_models = join_items(phrases, conjunction="or")
        return f"{opening}, in which the largest weight was on {leading_models}."
    if len(names) == 1:
        return f"{opening}: {phrases[0]}."
    mean_weights = [np.mean([entry.get(name, 0) for entry in weights]) for name in names]
    weights_text = join_items(f"{weight:.2f}" for weight in mean_weights)
    return (
        f"{opening}: {'a weighted average' if is_single else 'weighted averages'} of "
        f"{join_items(phrases)}. Cross-validation set their weights, which were {weights_text}"
        f"{'' if is_single else ' on average'}."
    )


def _describe_accuracy(dataset: xr.Dataset, scores: Sequence[SectionScores]) -> str:
    """State the cross-validated R^2, and the scores on any test runs."""
    text = f"The cross-validated R² was {_format_r2_range([entry.r2 for entry in scores])}"
    if dataset.attrs["question"] == "choice":
        text += " for the differences between the options"
    elif any(entry.section.series is not None for entry in scores):
        text += ", on average over the outputs"
    elif len(scores) == 1 and scores[0].held_out is not None:
        text += f" on {scores[0].held_out.run_count:,} held-out runs"
    if dataset.attrs["shared_rows"]:
        text += ", with each cluster of runs held out as a whole"
    tests = [entry.test for entry in scores if entry.test is not None]
    if not tests:
        return f"{text}."
    runs_text = f"{max(test.run_count for test in tests):,} test runs"
    if "by" in dataset.attrs:
        runs_text = f"up to {runs_text} for each level"
    coverage = float(np.mean([test.interval_coverage for test in tests]))
    return (
        f"{text}. On {runs_text}, R² was "
        f"{_format_r2_range([test.r2 for test in tests])}, and the {PREDICTION_LEVEL:.0%} "
        f"prediction intervals covered {format_percent(coverage)} of the outputs."
    )


def _describe_intervals(dataset: xr.Dataset) -> str:
    if predates_kernel_indices(dataset):
        return ""  # an earlier version made them
    text = (
        f"The {format_level(dataset)} confidence intervals are based on posterior "
        "draws of the surrogate and a wild bootstrap (Wu, 1986)"
    )
    if "sample" in assumptions.select_varied_coordinate(dataset, "law").values:
        text += ", and include the uncertainty of the estimated input distributions"
    return f"{text}."


def _describe_kernel_check(dataset: xr.Dataset) -> str:
    score = float(dataset["kernel_check"].max())
    if math.isnan(score):
        return ""
    text = "As a check, the estimates were compared with those from the runs alone"
    if has_separate_kernel_indices(dataset):
        text += f", for first-order indices by {_cite_kernel_estimator(dataset)}"
    if score <= EXTENSION_SCORES[0]:
        return f"{text}; they agreed within sampling error."
    return f"{text}; they differed by up to {score:.1f} standard errors, so intervals were widened."


def _cite_kernel_estimator(dataset: xr.Dataset) -> str:
    backfitting = "" if predates_kernel_indices(dataset) else "Buja et al., 1989; "
    return f"{name_direct_estimator(dataset)} ({backfitting}{_KERNEL_CITATIONS})"


def _format_r2_range(values: Sequence[float]) -> str:
    defined_values = sorted(value for value in values if not math.isnan(value)) or [math.nan]
    return " to ".join(dict.fromkeys(map(format_r2, (defined_values[0], defined_values[-1]))))
