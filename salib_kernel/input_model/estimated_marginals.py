"""Estimation of the marginal distributions of the columns that have no declared distribution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.samples import ColumnSample
from salib_kernel.distributions import departures, strata
from salib_kernel.distributions.continuous import (
    MIN_DISTINCT_VALUES,
    ContinuousPosterior,
    select_order_statistic_indices,
)
from salib_kernel.distributions.families import FAMILIES
from salib_kernel.distributions.levels import DiscretePosterior
from salib_kernel.distributions.marginal import BayesianBootstrap, DiscretizedDistribution
from salib_kernel.distributions.semiparametric import SemiparametricPosterior
from salib_kernel.input_model.sample_weights import SampleWeights

# To save time, a table with more undeclared columns than this tries only the first few families.
MAX_COLUMNS_FOR_ALL_FAMILIES = 100
COMMON_FAMILY_COUNT = 4
# A column with more levels keeps its empirical distribution.
MAX_POSTERIOR_LEVELS = 256
# The pseudo-count, in effective rows, of a level that occurs only in rows of weight 0.
UNOBSERVED_LEVEL_PSEUDO_COUNT = 0.1


def apply_empirical_distribution(
    sample: ColumnSample, column: Column, sample_weights: SampleWeights, is_one_at_a_time: bool
) -> Column:
    """Give a column its weighted empirical distribution.

    Parameters
    ----------
    sample
        The values of the column.
    column
        The column under its unweighted empirical distribution.
    sample_weights
        The weights of the rows.
    is_one_at_a_time
        Whether the rows are a one-at-a-time design. If so, each distinct value counts once, so that
        the baseline does not dominate.

    Returns
    -------
    Column
        `column` itself if no weighting applies.
    """
    if sample_weights.weights is None and not is_one_at_a_time:
        return column
    if sample.kind == "continuous":
        values = sample.values[sample_weights.resampled_rows]
        sorted_values = np.unique(values) if is_one_at_a_time else np.sort(values)
        return column.with_distribution(DiscretizedDistribution.from_sample(sorted_values))

    level_count = column.mass.size
    if is_one_at_a_time:
        mass = np.ones(level_count)
    else:
        counts = np.bincount(column.cells, weights=sample_weights.weights, minlength=level_count)
        mass = counts / counts.sum()
        mass[mass == 0] = UNOBSERVED_LEVEL_PSEUDO_COUNT / sample_weights.effective_sample_size
    distribution = DiscretizedDistribution(column.distribution.nodes, mass / mass.sum())
    return column.with_distribution(distribution)


def estimate_marginals(
    samples: Sequence[ColumnSample],
    columns: Sequence[Column],
    sample_weights: SampleWeights,
    fit_families: bool,
) -> list[Column]:
    """Give each undeclared column an estimate of its distribution, and a posterior for the error.

    The default is the empirical distribution with a Bayesian bootstrap. With `fit_families`, it is
    replaced where possible by a Bayesian model average over parametric families. See "Marginal
    distributions" in docs/method.md.

    Parameters
    ----------
    samples
        The values of the columns.
    columns
        The columns, with the undeclared ones under their empirical distributions.
    sample_weights
        The weights of the rows.
    fit_families
        Whether to consider parametric families, and equal probabilities for levels.

    Returns
    -------
    list of Column
        In the same order. The declared columns are unchanged.
    """
    resamples = {
        index: samples[index].select_rows(sample_weights.resampled_rows)
        for index, column in enumerate(columns)
        if not column.is_declared
    }
    sample_sizes = {
        index: _compute_column_sample_size(resample, sample_weights)
        for index, resample in resamples.items()
    }
    dispersions = {
        index: _compute_dispersion(resample, columns[index], sample_sizes[index], sample_weights)
        for index, resample in resamples.items()
    }
    stratified_mask = strata.detect_stratified_columns(list(dispersions.values()))
    is_wide_table = len(resamples) > MAX_COLUMNS_FOR_ALL_FAMILIES
    families = FAMILIES[:COMMON_FAMILY_COUNT] if is_wide_table else FAMILIES

    estimated_columns = list(columns)
    posteriors: dict[int, ContinuousPosterior | DiscretePosterior] = {}
    for (index, resample), is_stratified in zip(resamples.items(), stratified_mask, strict=True):
        column = columns[index]
        sample_size = sample_sizes[index]
        if is_stratified and resample.kind != "continuous":
            # Levels that are balanced by design have no sampling error.
            if fit_families:
                estimated_columns[index] = _apply_equal_probabilities(column)
            continue

        dispersion_ratio = dispersions[index].ratio
        jitter_width = strata.estimate_jitter_width(dispersion_ratio) if is_stratified else None
        bootstrap_size = strata.compute_equivalent_sample_size(sample_size, jitter_width)
        bootstrap = BayesianBootstrap(column.distribution, bootstrap_size)
        estimated_columns[index] = replace(column, posterior=bootstrap)
        if not fit_families:
            continue

        if resample.kind == "continuous":
            draw_count = round(sample_size)
            order_statistics = _estimate_order_statistics(resample, draw_count)
            if order_statistics is None:
                continue
            if _has_point_mass(resample):
                sampler = SemiparametricPosterior(
                    order_statistics, draw_count, column.distribution, None
                )
                estimated_columns[index] = replace(column, posterior=sampler)
            else:
                posteriors[index] = ContinuousPosterior(
                    order_statistics, draw_count, column.distribution, jitter_width, families
                )
        elif column.mass.size <= MAX_POSTERIOR_LEVELS:
            is_ordered = resample.kind == "discrete"
            posteriors[index] = DiscretePosterior(column.distribution, sample_size, is_ordered)
    return _apply_posteriors(samples, estimated_columns, posteriors)


def _apply_posteriors(
    samples: Sequence[ColumnSample],
    columns: list[Column],
    posteriors: dict[int, ContinuousPosterior | DiscretePosterior],
) -> list[Column]:
    """Give the columns that have `posteriors` their model-averaged distributions.

    The columns share a prior on how far they depart from a parametric family, since one sampler
    usually drew them all.
    """
    if not posteriors:
        return columns
    departure_probabilities = departures.compute_departure_probabilities(
        [posterior.log_evidence for posterior in posteriors.values()]
    )
    columns = list(columns)
    for index, probabilities in zip(posteriors, departure_probabilities, strict=True):
        posterior = posteriors[index]
        columns[index] = columns[index].with_distribution(
            posterior.estimate_distribution(probabilities),
            samples[index].edges,
            family=posterior.select_family(probabilities),
            posterior=posterior.build_sampler(probabilities),
        )
    return columns


def _apply_equal_probabilities(column: Column) -> Column:
    """Return `column` with the same probability for every level."""
    mass = np.full(column.mass.size, 1 / column.mass.size)
    distribution = DiscretizedDistribution(column.distribution.nodes, mass)
    return column.with_distribution(distribution, family="equal levels")


def _compute_column_sample_size(sample: ColumnSample, sample_weights: SampleWeights) -> float:
    """Return the number of independent draws in one column, at least that of the whole table.

    The ties of an unrounded continuous column show which rows share a draw. With a probability p
    that two rows tie, its n rows are equivalent to n / (1 + (n - 1) p) draws.
    """
    table_sample_size = sample_weights.effective_sample_size
    if sample.kind != "continuous" or sample_weights.clusters.is_chain:
        return table_sample_size
    if sample.tie_fraction > 0 and sample.is_rounded:
        return table_sample_size
    n = sample.values.size
    return max(table_sample_size, n / (1 + (n - 1) * sample.collision_probability))


def _compute_dispersion(
    sample: ColumnSample, column: Column, sample_size: float, sample_weights: SampleWeights
) -> strata.Dispersion:
    """Measure the dispersion of a column's spacings or level counts, to detect stratification.

    Returns
    -------
    Dispersion
        The ratio of the dispersion to that of random draws, and its degrees of freedom. It is
        `UNINFORMATIVE_DISPERSION` where regular values would not imply a more precise estimate.
    """
    row_count = sample.values.size
    is_upsampled = sample_weights.weights is not None and row_count > sample_weights.row_count
    if is_upsampled:
        return strata.UNINFORMATIVE_DISPERSION
    if sample.kind != "continuous":
        return strata.compute_count_dispersion(column.mass, row_count)

    # Values that rounding has merged are evenly spaced however they were drawn.
    is_merged_by_rounding = sample.tie_fraction > 0.05 and sample.is_rounded
    # The sample size is far below the number of distinct values if their multiplicities differ.
    has_unequal_multiplicities = sample_size < 0.6 * row_count * (1 - sample.tie_fraction)
    if is_merged_by_rounding or has_unequal_multiplicities or sample_weights.clusters.is_chain:
        return strata.UNINFORMATIVE_DISPERSION
    return strata.compute_spacing_dispersion(sample.levels)


def _estimate_order_statistics(sample: ColumnSample, draw_count: int) -> np.ndarray | None:
    """Estimate the selected order statistics of `draw_count` independent draws of a column.

    Returns
    -------
    ndarray or None
        The values at the ranks `select_order_statistic_indices(draw_count)`. None if there are too
        few distinct values for a continuous distribution.
    """
    if draw_count < MIN_DISTINCT_VALUES:
        return None
    if draw_count == sample.values.size and sample.tie_fraction == 0:
        return sample.order_statistics
    levels, counts = np.unique(sample.values, return_counts=True)
    if levels.size < MIN_DISTINCT_VALUES:
        return None

    probabilities = (select_order_statistic_indices(draw_count) + 0.5) / draw_count
    frequencies = counts / counts.sum()
    empirical_cdf = np.cumsum(counts) / counts.sum()
    if sample.is_rounded:
        # Spread the rows of each value uniformly over the interval that rounds to it.
        half_width = np.diff(levels).min() / 2 * 0.999
        knot_probabilities = np.c_[empirical_cdf - frequencies, empirical_cdf].ravel()
        knot_values = np.c_[levels - half_width, levels + half_width].ravel()
        return np.interp(probabilities, knot_probabilities, knot_values)
    if _has_point_mass(sample):
        return levels[np.searchsorted(empirical_cdf, probabilities)]
    return np.interp(probabilities, empirical_cdf - frequencies / 2, levels)


def _has_point_mass(sample: ColumnSample) -> bool:
    """Return whether one value of an unrounded column is too frequent for a continuous family."""
    if sample.tie_fraction == 0 or sample.is_rounded:
        return False
    _, counts = np.unique(sample.values, return_counts=True)
    return bool(counts.max() > max(0.02 * counts.sum(), 4 * counts.mean()))
