"""The fit that decides where one output lies in its range.

A surrogate spends its accuracy where an output varies most, which may be far outside the range.
Any increasing transform of the output defines the same region, so two are tried in turn, and
cross-validation decides whether each replaces the fit before it:

1. The output is censored a little outside the range. That removes excluded values that diverge.
2. The distance from each bound is put on a logarithmic scale. That resolves a bound near which many
   rows lie, such as 1e-8 for an output that spans 1e-16 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from salib_kernel.api.predictor import OutputPredictor, list_predictors
from salib_kernel.estimators.monte_carlo.rejection_sampling import BOUND_TOLERANCE
from salib_kernel.surrogates.outputs import (
    CENSORING_MARGIN,
    MAX_CENSORED_VARIANCE_RATIO,
    MAX_REFIT_ERROR_RATIO,
    NEGLIGIBLE_REGION_MSE,
    get_max_error_ratio,
)
from salib_kernel.surrogates.region_rows import MIN_REGION_ROWS

# Over these ratios of a gap to the spacing beside it, an output comes to count as having a jump. A
# continuous one exceeds the first in 1.5% of tables. Each side gives up to this many spacings.
JUMP_GAP_RATIOS = (7.0, 12.0)
MAX_SPACING_COUNT = 10
# The McNemar statistic by which the logarithmic scale must misclassify fewer rows.
MIN_CLASSIFICATION_Z_SCORE = 2.0


@dataclass(frozen=True, eq=False)
class ConditionFit:
    """The `predictor` of an output or of its transform, and the `bounds`, (2,), on that scale."""

    predictor: OutputPredictor
    bounds: np.ndarray

    @classmethod
    def from_range(
        cls, predictor: OutputPredictor, lower: float | None, upper: float | None
    ) -> ConditionFit:
        """Pair `predictor` with a range, whose bounds move midway between a count's levels."""
        output_type = predictor.outputs.output_types[predictor.output_index]
        bounds = np.array([-np.inf if lower is None else lower, np.inf if upper is None else upper])
        for index in np.flatnonzero(np.isfinite(bounds)):
            adjusted = output_type.adjust_threshold(bounds[index], side=2 * index - 1)
            bounds[index] = bounds[index] if adjusted is None else adjusted
        return cls(predictor, bounds)

    def transform_output(self, transform: Callable[[np.ndarray], np.ndarray]) -> ConditionFit:
        """Fit the nondecreasing `transform` of the output, and apply it to the finite bounds."""
        outputs = self.predictor.outputs.fit_derived(transform(self.predictor.observed)[:, None])
        (predictor,) = list_predictors(self.predictor.frame, outputs)
        bounds = np.where(np.isfinite(self.bounds), transform(self.bounds), self.bounds)
        return ConditionFit(predictor, bounds)

    def compute_distances(self, values: np.ndarray) -> np.ndarray:
        """Return the distance of each of `values` from the range, which is 0 inside it."""
        return np.abs(values - values.clip(*self.bounds))

    @cached_property
    def test_indices(self) -> np.ndarray:
        """The rows that cross-validation predicts."""
        assert self.predictor.fit is not None
        return self.predictor.fit.training.test_indices

    @cached_property
    def cv_residuals(self) -> np.ndarray:
        """The cross-validated residuals at `test_indices`, on the scale of `bounds`."""
        predictor = self.predictor
        assert predictor.fit is not None
        y = predictor.outputs.standardized
        scale = (y.sign * y.scale)[predictor.output_index]
        return scale * predictor.fit.ensemble.cv_residuals[:, predictor.column]

    @property
    def cv_predictions(self) -> np.ndarray:
        """The cross-validated predictions at `test_indices`."""
        return self.predictor.observed[self.test_indices] - self.cv_residuals

    @cached_property
    def is_inside(self) -> np.ndarray:
        """Shape (rows,). Whether each observed output is in the range."""
        return self.compute_distances(self.predictor.observed) == 0

    @property
    def tolerance(self) -> float:
        """The distance from the range within which rejection sampling accepts an output."""
        predictor = self.predictor
        return BOUND_TOLERANCE * predictor.outputs.standardized.scale[predictor.output_index]

    @property
    def error_rate(self) -> float:
        """The fraction of the test rows that are predicted on the wrong side of a bound."""
        is_predicted_inside = self.compute_distances(self.cv_predictions) <= self.tolerance
        return float(np.mean(is_predicted_inside != self.is_inside[self.test_indices]))

    @property
    def remoteness(self) -> np.ndarray:
        """Shape (rows,). The rank of each distance from the range, over the row count. 0 inside."""
        distances = self.compute_distances(self.predictor.observed)
        ranks = np.searchsorted(np.sort(distances), distances, side="right")
        return np.where(self.is_inside, 0, ranks / distances.size)


def select_condition_fit(original: ConditionFit) -> ConditionFit:
    """Return the best fit for the condition of `original`."""
    return _try_logarithmic_scale(original, _try_censoring(original))


def estimate_boundary_error(original: ConditionFit, selected: ConditionFit) -> float:
    """Return the standard error of the boundary's position, as a probability, due to a jump there.

    At a jump, a row shows only on which side it lies. The replicates of a surrogate then agree on a
    position that the rows leave open. With n rows, of which lack of fit makes the cross-validation
    of `selected` misclassify k, the error is sqrt(1 + k / 2) / n. On 25 tables of five models with
    jumps it was 1.3 / n, and the replicates showed 0.3 / n.
    """
    observed = original.predictor.observed
    lower, upper = original.bounds
    gap_ratio = max(_compute_gap_ratio(observed, lower), _compute_gap_ratio(-observed, -upper))
    fit = selected.predictor.fit
    assert fit is not None
    column = selected.predictor.column
    noise_fraction = min(fit.irreducible_variance[column] / (fit.cv_mse[column] + 1e-300), 1)
    row_count = fit.design.effective_sample_size
    error_count = row_count * selected.error_rate * (1 - noise_fraction)
    jump_score = np.interp(gap_ratio, JUMP_GAP_RATIOS, (0, 1))
    return float(jump_score * np.sqrt(1 + error_count / 2) / row_count)


def _compute_gap_ratio(observed: np.ndarray, bound: float) -> float:
    """Return the gap in `observed` at a lower `bound`, over the mean spacing beside it."""
    above = np.sort(observed[observed >= bound])
    below = np.sort(observed[observed < bound])[::-1]
    count = min(above.size - 1, below.size - 1, MAX_SPACING_COUNT)
    if count < 1:
        return 0.0
    gap = above[0] - below[0]
    spacing = (above[count] - below[count] - gap) / (2 * count)
    return gap / spacing if spacing > 0 else np.inf


def _try_censoring(original: ConditionFit) -> ConditionFit:
    """Return the fit of the censored output if it predicts that better, or else `original`."""
    observed = original.predictor.observed
    distances = np.sort(original.compute_distances(observed))
    inside_deviation = observed[original.is_inside].std() if original.is_inside.any() else 0.0
    margin = max(CENSORING_MARGIN * inside_deviation, distances[:MIN_REGION_ROWS].max())

    def censor_values(values: np.ndarray) -> np.ndarray:
        return values.clip(*(original.bounds + np.array([-margin, margin])))

    def compute_mse(fit: ConditionFit) -> float:
        errors = censor_values(observed[fit.test_indices]) - censor_values(fit.cv_predictions)
        return float(np.mean(errors**2)) + fit.tolerance**2

    original_mse = compute_mse(original)
    variance = censor_values(observed).var()
    is_divergent = margin > 0 and 0 < variance < MAX_CENSORED_VARIANCE_RATIO * observed.var()
    if not is_divergent or original_mse <= NEGLIGIBLE_REGION_MSE * variance:
        return original
    censored = original.transform_output(censor_values)
    predictor = original.predictor
    kurtosis = predictor.outputs.standardized.kurtosis[predictor.output_index]
    is_better = compute_mse(censored) < get_max_error_ratio(kurtosis) * original_mse
    return censored if is_better else original


def _try_logarithmic_scale(original: ConditionFit, selected: ConditionFit) -> ConditionFit:
    """Return the fit on a logarithmic scale if it classifies far better than `selected` does.

    The transform is the sum of arcsinh((y - b) / s) over the finite bounds b. For each, s is the
    median distance from b of the rows on one side of it, the side where that is less. It is tried
    only if the error of `selected` exceeds such an s. If the rows on one side all tie, as on a
    floor, they show no distance, and the sign replaces the arcsinh.
    """
    observed = original.predictor.observed
    scales = {}
    has_tied_side = False
    for bound in original.bounds[np.isfinite(original.bounds)]:
        sides = [observed[observed > bound] - bound, bound - observed[observed < bound]]
        scales[bound] = min(np.median(distances) for distances in sides if distances.size)
        has_tied_side |= any(np.unique(distances).size == 1 for distances in sides)
    resolution = np.sqrt(np.mean(selected.cv_residuals**2)) + selected.tolerance
    if resolution < min(scales.values()) or original.predictor.is_binary:
        return selected

    def compress_values(values: np.ndarray) -> np.ndarray:
        compress = np.sign if has_tied_side else np.arcsinh
        return np.sum([compress((values - b) / scale) for b, scale in scales.items()], axis=0)

    compressed = original.transform_output(compress_values)
    variance = (selected.error_rate + compressed.error_rate) / selected.test_indices.size
    gain = selected.error_rate - compressed.error_rate
    is_better = (
        compressed.error_rate < MAX_REFIT_ERROR_RATIO * selected.error_rate
        and gain > MIN_CLASSIFICATION_Z_SCORE * np.sqrt(variance)
    )
    return compressed if is_better else selected
