"""`where=`: the input distribution, conditioned on some outputs lying in given ranges."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.api.batches import Batch, FittedModel
from salib_kernel.api.condition_fits import (
    ConditionFit,
    estimate_boundary_error,
    select_condition_fit,
)
from salib_kernel.api.encoding import ColumnEncoder, build_encoders, reencode_columns
from salib_kernel.api.predictor import OutputPredictor, build_predictors
from salib_kernel.api.subsets import Partition, Subset, split_by_level
from salib_kernel.distributions.truncated import AcceptedSamples, RegionReplicates
from salib_kernel.errors import InputError, format_names, suggest_close_match
from salib_kernel.estimators.estimand import ResultValues
from salib_kernel.estimators.monte_carlo.rejection_sampling import (
    MIN_REGION_PROBABILITY,
    ConditionedRegion,
    OutputCondition,
)
from salib_kernel.estimators.summaries import name_interval
from salib_kernel.estimators.validation import OutputRanges, describe_output_ranges
from salib_kernel.inference.intervals import compute_critical_value
from salib_kernel.inference.kernel_check import (
    EstimatePair,
    IntervalEstimate,
    KernelCheck,
    compute_probability_scale,
)
from salib_kernel.inference.row_estimates import RowSample
from salib_kernel.input_model.runs import Runs
from salib_kernel.surrogates.inputs import SurrogateInput
from salib_kernel.surrogates.multi_output import MAX_SEPARATE_OUTPUTS
from salib_kernel.surrogates.region_rows import RegionRows
from salib_kernel.surrogates.truncation import Truncation, truncate_design

# How the result's attribute `blocks` names the distribution of the restricted inputs.
TRUNCATED_BLOCK_KIND = "where"
# A condition counts as deterministic if two runs at one row disagree less often than this fraction
# of its probability. Selection on the noise then moves a mean by about 1% of a standard deviation.
MAX_DETERMINISTIC_DISAGREEMENT = 0.1


class EncodedRegion(NamedTuple):
    """A `region` of the inputs, and the `predictor` in whose encoding its points are."""

    region: ConditionedRegion
    predictor: OutputPredictor


@dataclass(frozen=True, eq=False)
class Condition:
    """The region of `where=` on one subset of the rows.

    Attributes
    ----------
    accepted
        Points of the region.
    encoders
        The order and the encoding of the inputs in those points.
    frame
        The inputs of the subset, in the user's own types.
    rows
        Where those rows lie.
    probability
        The variable `where_probability` with its bounds.
    check_score
        The score of its kernel check.
    """

    accepted: AcceptedSamples
    encoders: Sequence[ColumnEncoder]
    frame: pd.DataFrame
    rows: RegionRows
    probability: ResultValues
    check_score: float

    def restrict_batch(self, batch: Batch) -> Batch:
        """Return `batch` with its distribution restricted to the region."""
        if batch.fitted is None:
            return batch
        inputs, outputs = batch.fitted
        restricted_names = {self.encoders[index].name for index in self.accepted.input_indices}
        if restricted_names.isdisjoint(column.name for column in inputs.design.columns):
            return batch
        rows = self.rows.select_rows(inputs.row_indices)
        design = truncate_design(inputs.design, restricted_names, rows.acceptance)
        dependent_sets = [
            [design.columns[index].name for index in block.column_indices]
            for block in design.dependence_blocks
        ]
        other_kinds = [block.kind for block in design.dependence_blocks[:-1]]
        diagnostics = replace(
            inputs.diagnostics,
            inputs_independent=design.has_independent_groups,
            dependent_sets=dependent_sets,
            block_kinds=[*other_kinds, TRUNCATED_BLOCK_KIND],
        )
        get_accepted_samples = partial(
            self._reencode_samples, self.frame.iloc[inputs.row_indices], dependent_sets[-1]
        )
        fitted = FittedModel(
            replace(inputs, design=design, diagnostics=diagnostics),
            outputs.with_truncation(Truncation(outputs.design, design, rows, get_accepted_samples)),
        )
        return Batch(batch.group, fitted)

    def _reencode_samples(
        self, frame: pd.DataFrame, restricted_names: list[str], inputs: Sequence[SurrogateInput]
    ) -> AcceptedSamples:
        """Return the accepted points in the encoding of `inputs`, whose values are `frame`."""
        fit_encoders = build_encoders(inputs, frame)

        def to_fit_encoding(points: np.ndarray) -> np.ndarray:
            return np.array(reencode_columns(self.encoders, fit_encoders, list(points)))

        def propose_points(
            points: np.ndarray, fixed_inputs: list[int], rng: np.random.Generator
        ) -> tuple[np.ndarray, np.ndarray]:
            fixed_names = {fit_encoders[index].name for index in fixed_inputs}
            region_points = np.array(reencode_columns(fit_encoders, self.encoders, list(points)))
            candidates, is_inside = self.accepted.propose(
                region_points, _find_input_indices(self.encoders, fixed_names), rng
            )
            return to_fit_encoding(candidates), is_inside

        replicates = [
            RegionReplicates(scale, [to_fit_encoding(sample) for sample in samples])
            for scale, samples in self.accepted.replicates
        ]
        return AcceptedSamples(
            input_indices=_find_input_indices(fit_encoders, set(restricted_names)),
            points=to_fit_encoding(self.accepted.points),
            replicates=replicates,
            propose=propose_points,
        )


def enable_fit_cache(partition: Partition) -> Partition:
    """Let the region and the estimates share their fits, unless the outputs are many or lazy."""
    is_cached = partition.subsets[0].cache is not None
    if is_cached or partition.is_lazy or partition.runs.output_count > MAX_SEPARATE_OUTPUTS:
        return partition
    return replace(partition, subsets=[replace(subset, cache=[]) for subset in partition.subsets])


def select_condition_outputs(partition: Partition, where: OutputRanges) -> Partition:
    """Return the same subsets with cached fits of at least the outputs that `where` names."""
    runs = partition.runs
    if not runs.options.uses_surrogate:
        raise InputError('where needs a surrogate to define its region. Leave method="direct" out.')
    output_indices = list(_find_output_indices(runs, where).values())
    if partition.subsets[0].cache is not None:
        return partition
    response = runs.response
    if "output" in response.dims:
        response = response.isel(output=output_indices)
    return split_by_level(replace(runs, response=response.compute()), partition.by, cache_fits=True)


def build_condition(
    runs: Runs, subset: Subset, batches: Iterable[Batch], where: OutputRanges, conf_level: float
) -> Condition:
    """Sample the region of `where` from the fitted `batches` of `subset`."""
    predictors = build_predictors(runs, subset, batches)
    (region, predictor), condition_fits = _fit_region(runs, predictors, where, subset.level)
    frame = runs.frame.iloc[subset.row_indices]
    fitted_rows = predictor.frame.index.to_numpy()
    rows = _locate_rows(condition_fits, len(frame))
    probability, score = _check_probability(region, rows.select_rows(fitted_rows))

    # Only the inputs are conditioned, but noise that decides a condition selects the rows too.
    is_accepted = region.simulate_rows()
    disagreement = np.mean(is_accepted[1:] != is_accepted[:-1])
    if disagreement > MAX_DETERMINISTIC_DISAGREEMENT * is_accepted.mean():
        rows.acceptance[fitted_rows] = is_accepted.mean(axis=0)

    critical_value = compute_critical_value(region.fit.design, conf_level)
    interval = probability.compute_interval(critical_value).select_entries(0)
    return Condition(
        accepted=region.accepted_samples,
        encoders=predictor.encoders,
        frame=frame,
        rows=rows,
        probability=name_interval("where_probability", interval),
        check_score=score,
    )


def _check_probability(
    region: ConditionedRegion, rows: RegionRows
) -> tuple[IntervalEstimate, float]:
    """Return the probability of `region` after the kernel check against `rows`, and its score."""
    is_inside = np.where(np.isfinite(rows.remoteness), rows.is_inside, np.nan)
    frequency = RowSample.from_design(region.fit.design).estimate_frequency(is_inside[:, None])
    estimate = region.estimate_probability()
    scale = compute_probability_scale(estimate.value, frequency.value)
    comparison = EstimatePair(estimate, frequency, scale)
    check = KernelCheck.from_comparisons([comparison]).pool_estimates(comparison)
    return check.reconcile_estimates(estimate, frequency), check.score.item()


def _locate_rows(condition_fits: Sequence[ConditionFit], row_count: int) -> RegionRows:
    """Locate all `row_count` rows of a subset, relative to all the conditions together."""
    remoteness = np.full((len(condition_fits), row_count), np.inf)
    for values, condition_fit in zip(remoteness, condition_fits, strict=True):
        values[condition_fit.predictor.frame.index] = condition_fit.remoteness
    is_inside = ~remoteness.any(axis=0)
    return RegionRows(is_inside, remoteness.max(axis=0), acceptance=is_inside * 1.0)


def build_region(
    runs: Runs, predictors: Mapping[int, OutputPredictor], where: OutputRanges, level: Hashable
) -> EncodedRegion:
    """Return the region in which the simulated outputs lie in the ranges `where`."""
    region, _ = _fit_region(runs, predictors, where, level)
    return region


def _fit_region(
    runs: Runs, predictors: Mapping[int, OutputPredictor], where: OutputRanges, level: Hashable
) -> tuple[EncodedRegion, list[ConditionFit]]:
    """Return the region, and the original fit of each output that restricts it.

    Parameters
    ----------
    runs
        The table.
    predictors
        The fit of each output that has enough rows, by its index.
    where
        The range of each named output.
    level
        The level of `by`, or None, for error messages.
    """
    level_clause = "" if level is None else f" at the level {level!r}"
    named_predictors = {}
    for name, output_index in _find_output_indices(runs, where).items():
        if output_index not in predictors:
            raise InputError(
                f"where needs a fit of {name!r}, which has too few rows{level_clause}."
            )
        named_predictors[name] = predictors[output_index]

    # Points are drawn from the distribution of the fitted condition that has the most rows.
    reference = max(
        predictors.values(),
        key=lambda predictor: (
            predictor in named_predictors.values() and predictor.fit is not None,
            len(predictor.frame),
        ),
    )
    condition_fits = []
    is_feasible = True
    for name, predictor in named_predictors.items():
        condition_fit = ConditionFit.from_range(predictor, *where[name])
        if predictor.fit is None:  # a constant meets its condition always or never
            mean = predictor.outputs.standardized.mean[predictor.output_index]
            is_feasible &= bool(condition_fit.compute_distances(mean) == 0)
        else:
            condition_fits.append(condition_fit)
    if is_feasible and not condition_fits:
        raise InputError(
            f"Output {format_names(list(where))} is constant{level_clause}. Leave where out."
        )
    if is_feasible and reference.fit is not None:
        conditions = [_build_output_condition(entry, reference) for entry in condition_fits]
        region = ConditionedRegion(reference.fit, conditions)
        if region.pilot_probability >= MIN_REGION_PROBABILITY:
            return EncodedRegion(region, reference), condition_fits
    observed_ranges = "; ".join(
        f"{name!r} ran from {predictor.observed.min():.4g} to {predictor.observed.max():.4g}"
        for name, predictor in named_predictors.items()
    )
    raise InputError(
        "The input distribution almost never meets the condition that "
        f"{describe_output_ranges(where)}{level_clause}: the probability is under 1 in "
        f"{1 / MIN_REGION_PROBABILITY:,.0f}. In the table, {observed_ranges}. Widen the range, or "
        "declare narrower distributions around the cases of interest."
    )


def _build_output_condition(original: ConditionFit, reference: OutputPredictor) -> OutputCondition:
    """Select the fit for the condition of `original`, for points in the encoding of `reference`."""
    fit = select_condition_fit(original)
    predictor = fit.predictor
    assert predictor.fit is not None
    y = predictor.outputs.standardized
    index = predictor.output_index
    standardized_bounds = np.sort((fit.bounds - y.mean[index]) * y.sign[index] / y.scale[index])
    reencode = partial(reencode_columns, reference.encoders, predictor.encoders)
    return OutputCondition(
        predictor.fit,
        predictor.column,
        standardized_bounds,
        reencode,
        predictor.frame.index.to_numpy(),
        estimate_boundary_error(original, fit),
    )


def _find_input_indices(encoders: Sequence[ColumnEncoder], names: set[str]) -> list[int]:
    return [index for index, encoder in enumerate(encoders) if encoder.name in names]


def _find_output_indices(runs: Runs, where: OutputRanges) -> dict[str, int]:
    """Return the index of each output that `where` names, or raise `InputError`."""
    response = runs.response
    output_names = []
    if response.dims[1:] == ("output",):
        output_names = [str(name) for name in response["output"].values]
    elif response.name is not None and runs.output_count == 1:
        output_names = [str(response.name)]
    for name in where:
        if name in output_names:
            continue
        if name in runs.frame:
            remedy = (
                "It is an input: move it to Y if the model computed it, or else narrow its "
                "distribution."
            )
        elif output_names:
            suggestion = suggest_close_match(name, output_names)
            remedy = f"The outputs are {format_names(output_names)}.{suggestion}"
        else:
            remedy = "Give Y as a DataFrame, with one number in each row for each named output."
        raise InputError(f"where names {name!r}, which is not an output. {remedy}")
    return {name: output_names.index(name) for name in where}
