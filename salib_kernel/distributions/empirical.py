"""A block that is defined by its rows, for dependence that no copula describes.

Conditional sampling is a local residual bootstrap. The free inputs are their regression on the
fixed inputs, plus the residuals of a donor row that is near in the fixed inputs. The regression
preserves a linear or quadratic constraint, such as a constant sum, however distant the donor is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from salib_kernel.distributions.blocks import Block, BlockSample, mask_impossible_points
from salib_kernel.distributions.donors import DonorCache, DonorPool
from salib_kernel.distributions.empirical_rows import EmpiricalRows
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.regression import MIN_ROWS_PER_FEATURE

# The number of moments of an input's rank that are calibrated to its declared marginal.
CALIBRATION_DEGREE = 3
# The smallest factor by which calibration multiplies a weight. It keeps the weights positive.
MIN_CALIBRATION_FACTOR = 0.05
# How far a continuous value may lie outside the sample range, as a fraction of that range. Clipping
# at the sample extremes would violate a constraint.
RANGE_MARGIN = 0.05
# The weight of a row that a replicate excludes. It is positive so that every row keeps a donor.
EXCLUDED_ROW_WEIGHT = 1e-6
# The most candidate donors for each point in `sample_conditional`.
MAX_CANDIDATES = 64


class EmpiricalState(NamedTuple):
    """The state of a sample from an `EmpiricalJoint`. Any sequence of these two arrays is accepted.

    Attributes
    ----------
    row_indices
        Shape (points,): the row that each point is.
    donor_uniforms
        Shape (points,): the uniform samples that select donors.
    """

    row_indices: np.ndarray
    donor_uniforms: np.ndarray


@dataclass(frozen=True, eq=False)
class EmpiricalJoint:
    """A `Block` whose distribution is that of weighted rows.

    Attributes
    ----------
    input_indices
        The input index at each position.
    kinds
        For each position, "continuous", "discrete" or "categorical".
    values
        Shape (block inputs, rows). The rows must be in random order, since the first ones serve as
        a subsample.
    clusters
        Shape (rows,): labels from 0. A row's nearest-neighbor donors come from other clusters.
    declared_marginals
        For each position, the marginal to which the weights are calibrated, or None.
    weights
        Shape (rows,): the weights before calibration, or None for equal weights.
    """

    input_indices: tuple[int, ...]
    kinds: Sequence[str]
    values: np.ndarray
    clusters: np.ndarray
    declared_marginals: Sequence[DiscretizedDistribution | None]
    weights: np.ndarray | None = None
    # Holds at most one item, and is shared by the reweighted copies that `replace` makes.
    _shared_cache: list[DonorCache] = field(default_factory=list, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the donor cache, which is large and is rebuilt on demand."""
        return vars(self) | {"_shared_cache": []}

    @property
    def marginals(self) -> None:
        return None

    @property
    def gaussian_correlation(self) -> None:
        return None

    def replace_marginals(self, marginals: Sequence[DiscretizedDistribution]) -> Block:
        raise TypeError("An empirical block has no marginals to replace.")

    def select_rows(self, row_indices: np.ndarray) -> EmpiricalJoint:
        """Return the block of only the rows at `row_indices`."""
        return EmpiricalJoint(
            self.input_indices,
            self.kinds,
            self.values[:, row_indices],
            self.clusters[row_indices],
            self.declared_marginals,
            None if self.weights is None else self.weights[row_indices],
        )

    def downweight_other_rows(self, is_selected: np.ndarray) -> Self:
        """Give unselected rows a negligible weight. Unlike `select_rows`, this shares the cache."""
        weights = np.where(is_selected, 1.0, EXCLUDED_ROW_WEIGHT)
        if self.weights is not None:
            weights = weights * self.weights
        return replace(self, weights=weights)

    def transform_uniform(self, uniform_samples: np.ndarray) -> BlockSample:
        """Draw rows by their calibrated weights.

        The first uniform sample selects a stratum of the first input, and the last one selects a
        row within it. Replicates with other weights therefore draw nearby rows.
        """
        stratum_count = self._donor_cache.rows.stratum_count
        strata = np.floor(uniform_samples[0] * stratum_count)
        ranks = (strata + uniform_samples[-1]) / stratum_count
        row_indices = self._row_distribution.compute_quantiles(ranks)
        columns = list(self.values.take(row_indices, axis=1))
        return BlockSample(columns, EmpiricalState(row_indices, uniform_samples[0]))

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, fixed_positions: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Add a donor's residuals to the fitted values of each row of `sample_a`."""
        recipients, _ = sample_a.state
        _, donor_uniforms = sample_b.state
        pool = self._donor_cache.get_pool(fixed_positions)
        donors = self._select_donors(pool, recipients, donor_uniforms)
        free_values = pool.regression.residuals.take(donors, axis=1)
        free_values += pool.regression.fitted_values.take(recipients, axis=1)
        return self._replace_columns(sample_a.columns, pool.free_positions, free_values)

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: BlockSample
    ) -> list[np.ndarray]:
        """Add a donor's residuals to the regression's prediction at each point.

        The donor is the nearest of a few candidates that `base_sample` determines. Few donors
        therefore change when `fixed_values` change slightly.
        """
        fixed_positions = tuple(sorted(fixed_values))
        fixed_matrix = np.array([fixed_values[position] for position in fixed_positions], float)
        pool = self._donor_cache.get_pool(fixed_positions)
        columns = [
            fixed_values.get(position, column)
            for position, column in enumerate(base_sample.columns)
        ]
        if pool.free_positions:
            _, donor_uniforms = base_sample.state
            candidate_count = _select_candidate_count(pool)
            donors = pool.search.select_nearest_candidates(
                fixed_matrix, donor_uniforms, candidate_count, self._row_mass
            )
            predictions = pool.regression.predict_responses(fixed_matrix)
            free_values = pool.regression.residuals[:, donors] + predictions
            columns = self._replace_columns(columns, pool.free_positions, free_values)
        return mask_impossible_points(columns, pool.search.detect_unsupported_points(fixed_matrix))

    def sample_new_points(self, sample_a: BlockSample, sample_b: BlockSample) -> list[np.ndarray]:
        """Keep the first input of `sample_a`, and redraw the others given it."""
        return self.resample_conditional(sample_a, sample_b, (0,))

    def _select_donors(
        self, pool: DonorPool, recipients: np.ndarray, uniform_samples: np.ndarray
    ) -> np.ndarray:
        probability = pool.self_donor_probability
        donor_uniforms = (uniform_samples - probability).clip(min=0) / (1 - probability)
        donors = pool.select_donors(recipients, donor_uniforms, self.weights)
        return np.where(uniform_samples < probability, recipients, donors)

    @property
    def _donor_cache(self) -> DonorCache:
        if not self._shared_cache:
            rows = EmpiricalRows(self.kinds, self.values, self.clusters)
            self._shared_cache.append(DonorCache(rows))
        return self._shared_cache[0]

    @cached_property
    def _row_distribution(self) -> DiscretizedDistribution:
        """The distribution of the row index, with its nodes in stratified order."""
        row_order = self._donor_cache.rows.stratified_order
        return DiscretizedDistribution(row_order, self._row_mass[row_order])

    @cached_property
    def _row_mass(self) -> np.ndarray:
        """Shape (rows,): the probability of each row, after linear calibration of the weights.

        As in survey sampling, each weight is multiplied by a linear function of auxiliary
        variables, so that their weighted means are 0. These variables are powers of the centered
        ranks, less their expectations under the declared marginals.
        """
        row_count = self.values.shape[1]
        auxiliary_variables: list[np.ndarray] = []
        for marginal, column in zip(self.declared_marginals, self.values, strict=True):
            if marginal is not None:
                degree = min(CALIBRATION_DEGREE, marginal.nodes.size - 1)
                exponents = np.arange(1, degree + 1)[:, None]
                expectations = (marginal.ranks - 0.5) ** exponents @ marginal.mass
                powers = (marginal.compute_ranks(column) - 0.5) ** exponents
                auxiliary_variables.extend(powers - expectations[:, None])

        weights = np.ones(row_count) if self.weights is None else self.weights
        if 0 < MIN_ROWS_PER_FEATURE * len(auxiliary_variables) <= row_count:
            features = np.array(auxiliary_variables).T
            root_weights = np.sqrt(weights)
            slopes = np.linalg.lstsq(features * root_weights[:, None], root_weights, rcond=1e-6)[0]
            weights = weights * np.maximum(1 - features @ slopes, MIN_CALIBRATION_FACTOR)
        return weights / weights.sum()

    def _replace_columns(
        self, columns: Sequence[np.ndarray], positions: Sequence[int], new_values: np.ndarray
    ) -> list[np.ndarray]:
        """Return `columns`, with those at `positions` replaced by the rows of `new_values`.

        A continuous input is clipped to its sample range plus `RANGE_MARGIN`. Any other input is
        rounded to the nearest observed level.
        """
        new_columns = list(columns)
        for position, values in zip(positions, new_values, strict=True):
            levels = self._donor_cache.rows.marginals[position].nodes
            if self.kinds[position] == "continuous":
                margin = (levels[-1] - levels[0]) * RANGE_MARGIN
                lower = levels[0] - margin
                upper = levels[-1] + margin
                new_columns[position] = values.clip(lower, upper)
            else:
                midpoints = (levels[1:] + levels[:-1]) / 2
                new_columns[position] = levels[np.searchsorted(midpoints, values)]
        return new_columns


def _select_candidate_count(pool: DonorPool) -> int:
    """Return the number of candidate donors, which acts as the inverse of a kernel's bandwidth.

    It grows with the cube root of the number of rows, and with the local structure that the
    regression misses.
    """
    unstructured_fraction = max(1 - pool.residual_autocorrelation, 0.1)
    count = 0.7 * pool.rows.row_count ** (1 / 3) / unstructured_fraction**2
    return min(round(count) + 1, MAX_CANDIDATES)
