"""The report's table of diagnostic checks. With several outputs, the worst one is reported."""

from enum import StrEnum
from typing import NamedTuple

import xarray as xr

from salib_kernel.inference.kernel_check import EXTENSION_SCORES
from salib_kernel.report import assumptions
from salib_kernel.report.formatting import format_lower_percent, format_percent, join_nonempty
from salib_kernel.report.reliability import MIN_NOTABLE_UNEXPLAINED, format_effective_sample_size
from salib_kernel.results.output_cautions import (
    MAX_UNEXPLAINED_FRACTION,
    has_row_conflict,
    is_heavy_tailed,
)
from salib_kernel.results.ranking import are_independent


class Outcome(StrEnum):
    """The severity of a check. The value is both the displayed text and a CSS class."""

    PASSED = "passed"
    NOTED = "noted"
    CAUTION = "caution"


class Check(NamedTuple):
    """The outcome of one check, and the sentences that explain it."""

    outcome: Outcome
    detail: str


def list_checks(dataset: xr.Dataset) -> dict[str, Check]:
    """Return the checks that apply to `dataset`, by title."""
    checks = {
        "Missing values": _check_missing_values(dataset),
        "Independent inputs": _check_independence(dataset),
        "Input distributions": _check_distributions(dataset),
        "Design of the runs": _check_design(dataset),
        "Extreme outputs": _check_tails(dataset),
        "Explained variance": _check_explained_variance(dataset),
        "Kernel check": _check_row_agreement(dataset),
    }
    return {title: check for title, check in checks.items() if check is not None}


def _check_missing_values(dataset: xr.Dataset) -> Check:
    dropped_count = int(dataset["n_dropped"].max())
    row_count = dataset.attrs["n_rows"]
    if dropped_count == 0:
        return Check(Outcome.PASSED, f"None in the {row_count:,} runs.")
    prefix = "Up to " if dataset["n_dropped"].min() < dropped_count else ""
    detail = f"{prefix}{dropped_count:,} of {row_count:,} runs were dropped."
    if dataset["failure_depends"].max():
        detail += " Which ones depends on the inputs: the indices describe the rest."
        return Check(Outcome.CAUTION, detail)
    return Check(Outcome.NOTED, f"{detail} The inputs do not predict which ones.")


def _check_independence(dataset: xr.Dataset) -> Check:
    is_independent = are_independent(dataset)
    if dataset.attrs["dependence_test"] == "overridden":
        declaration = "independent" if is_independent else "dependent"
        return Check(Outcome.NOTED, f"Not tested: they were declared {declaration}.")
    blocks_text = assumptions.describe_dependence_blocks(dataset)
    if not is_independent:
        detail = blocks_text or "The inputs are dependent."
        return Check(Outcome.CAUTION, f"{detail} The findings refer to their joint distribution.")
    if blocks_text:
        return Check(Outcome.PASSED, f"{blocks_text} Each such set lies within one group.")
    if dataset.attrs["dependence_test"] == "not needed":
        return Check(Outcome.PASSED, "No test was needed.")
    return Check(Outcome.PASSED, "The test found no dependence.")


def _check_distributions(dataset: xr.Dataset) -> Check:
    """Pass only if every varied input follows a declared distribution, and no run is outside it."""
    sources_text = assumptions.describe_distribution_sources(dataset)
    detail = join_nonempty([sources_text, assumptions.describe_fitted_families(dataset)])
    outside_count = int(dataset["n_outside"].max())
    if outside_count:
        detail += f" {outside_count:,} runs lie outside what was declared, and were left out."
        return Check(Outcome.NOTED, detail)
    sources = set(assumptions.select_varied_coordinate(dataset, "law"))
    return Check(Outcome.PASSED if sources == {"declared"} else Outcome.NOTED, detail)


def _check_design(dataset: xr.Dataset) -> Check:
    sentences = [assumptions.describe_design(dataset)]
    if dataset.attrs["shared_rows"]:
        sentences.append("Some runs repeat or share input values.")
    effective_size = format_effective_sample_size(dataset)
    if effective_size:
        sentences.append(
            f"The effective sample size is {effective_size}, and the intervals allow for that."
        )
    if any(sentences):
        return Check(Outcome.NOTED, join_nonempty(sentences))
    return Check(Outcome.PASSED, "No runs repeat or share input values by design.")


def _check_tails(dataset: xr.Dataset) -> Check | None:
    if dataset["tail_share"].isnull().all():
        return None
    tail_percent = format_percent(float(dataset["tail_share"].max()))
    detail = f"The most extreme 1% of runs (at least 3) hold {tail_percent} of the variance."
    if is_heavy_tailed(dataset).any():
        detail += " So few decide the indices that the intervals may be too narrow."
        return Check(Outcome.CAUTION, detail)
    return Check(Outcome.PASSED, detail)


def _check_explained_variance(dataset: xr.Dataset) -> Check | None:
    """Pass only if the upper confidence bound of the unexplained fraction is small."""
    if "unexplained" not in dataset or dataset["unexplained_high"].isnull().all():
        return None
    upper_bound = float(dataset["unexplained_high"].max())
    if float(dataset["unexplained"].max()) > MAX_UNEXPLAINED_FRACTION:
        outcome = Outcome.CAUTION
    elif upper_bound >= MIN_NOTABLE_UNEXPLAINED:
        outcome = Outcome.NOTED
    else:
        outcome = Outcome.PASSED
    explained_percent = format_lower_percent(1 - upper_bound)
    scope = " of every output" if dataset["unexplained"].size > 1 else ""
    detail = f"The inputs account for at least {explained_percent} of the variance{scope}."
    return Check(outcome, detail)


def _check_row_agreement(dataset: xr.Dataset) -> Check | None:
    """Pass only if the kernel check has changed no interval."""
    if dataset["kernel_check"].isnull().all():
        return None
    score = float(dataset["kernel_check"].max())
    if score <= EXTENSION_SCORES[0]:
        detail = (
            "The estimates agree, within sampling error, with those that use no surrogate. The "
            f"largest z-score is {score:.1f}, after a Bonferroni correction."
        )
        return Check(Outcome.PASSED, detail)
    detail = (
        f"The surrogate's estimates differ from those of the runs alone by {score:.1f} standard "
        "errors. The intervals were widened for that."
    )
    return Check(Outcome.CAUTION if has_row_conflict(dataset).any() else Outcome.NOTED, detail)
