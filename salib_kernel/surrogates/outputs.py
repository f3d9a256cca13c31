"""A batch of outputs on the rows of one design, with the surrogates that were fitted to them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.standardization import StandardizedOutputs, standardize_outputs
from salib_kernel.surrogates.multi_output import OutputFit, fit_outputs
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.region_rows import select_design_rows
from salib_kernel.surrogates.truncation import Truncation

# A fit needs no replacement if its MSE is below this fraction of the variance in a region.
NEGLIGIBLE_REGION_MSE = 1e-3
# A fit for a region replaces the fit to all rows only if it cuts the error to this fraction. On a
# noisy output, censoring or selecting the rows gains less than that.
MAX_REFIT_ERROR_RATIO = 0.5
# With this kurtosis, a few rows determine the posterior and the noise model of a fit, even if its
# mean is accurate in the region. Another fit then replaces it unless that is clearly worse. That
# also holds for a censored fit, which may smooth a jump at the boundary that no test row is near.
MIN_DIVERGENT_KURTOSIS = 10.0
MAX_DIVERGENT_ERROR_RATIO = 1.25
# Functions are evaluated in single precision, so no fit counts as having a smaller MSE.
MIN_RESOLVED_MSE = 1e-10
# An output is censored this many standard deviations outside its range in a region. That is tried
# only if it leaves less than `MAX_CENSORED_VARIANCE_RATIO` of the variance.
CENSORING_MARGIN = 2.0
MAX_CENSORED_VARIANCE_RATIO = 0.5


class FitMode(Enum):
    """When the surrogates of a batch are fitted."""

    NONE = auto()  # never, as for method="direct"
    STREAM = auto()  # while they are iterated over, so that few are in memory at a time
    KEEP = auto()  # at once


@dataclass(frozen=True, eq=False)
class FittedOutputs:
    """Outputs that share their usable rows, and their surrogates.

    Attributes
    ----------
    training_design
        The design on which the surrogates are fitted.
    design
        The design that holds the distribution to which results refer.
    observed
        Shape (rows, outputs). The outputs in their own units.
    standardized
        The same with mean 0 and variance 1, as the surrogates see them.
    mode
        When the surrogates are fitted.
    training_fits
        The surrogates, under the distribution of `training_design`.
    truncation
        The condition of `where=`, if it restricts the distribution.
    region_fits
        The surrogates that were fitted again for its region, under `design`. Their outputs are not
        in `training_fits`, and `standardized` has the statistics of the values that were fitted.
    """

    training_design: Design
    design: Design
    observed: np.ndarray
    standardized: StandardizedOutputs
    mode: FitMode
    training_fits: Iterable[OutputFit]
    truncation: Truncation | None = None
    region_fits: Sequence[OutputFit] = ()
    _derived_fits: dict[bytes, Iterable[OutputFit]] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(cls, design: Design, observed: np.ndarray, mode: FitMode) -> Self:
        """Standardize the outputs `observed`, of shape (rows, outputs), and fit them."""
        standardized = standardize_outputs(observed, design)
        training_design = design.fitting_design
        fits = _fit_standardized_outputs(training_design, standardized, mode)
        return cls(training_design, design, observed, standardized, mode, fits)

    @cached_property
    def output_types(self) -> list[OutputType]:
        """The type of each output, in its own units."""
        return [OutputType(column, self.training_design) for column in self.observed.T]

    def with_distribution(self, design: Design) -> Self:
        """Return the same fits under the distribution of another `design` on the same rows."""
        return replace(self, design=design)

    def with_truncation(self, truncation: Truncation) -> Self:
        """Return the outputs under the distribution that `truncation` restricts.

        An output that has one value on the rows in the region becomes that constant. One that the
        fit to all rows does not resolve there is fitted again.
        """
        rows = truncation.rows
        restricted = replace(self, design=truncation.truncated_design, truncation=truncation)
        is_constant = rows.find_constant_outputs(self.observed)
        if is_constant.any():
            observed = np.where(is_constant, self.observed[rows.is_inside.argmax()], self.observed)
            standardized = standardize_outputs(observed, self.training_design)
            fits = _select_fits(self.training_fits, ~is_constant)
            restricted = replace(
                restricted, observed=observed, standardized=standardized, training_fits=fits
            )
        return restricted._refit_for_region(truncation)

    def fit_indicators(self, is_event: np.ndarray) -> Self:
        """Fit the indicators of some events, of shape (rows, events), as outputs of their own."""
        indicators = self.fit_derived(is_event * 1.0)
        if self.truncation is None:
            return indicators
        return indicators.with_truncation(self.truncation)

    def fit_derived(self, observed: np.ndarray) -> Self:
        """Fit other outputs `observed`, of shape (rows, outputs), to all the rows.

        If they are these outputs in other units, as the indicators of binary outputs are, they keep
        their fits. The result has no truncation.
        """
        standardized = standardize_outputs(observed, self.training_design)
        values = standardized.values
        is_same = values.shape == self.standardized.values.shape and np.allclose(
            values, self.standardized.values
        )
        if is_same and not self.region_fits:
            fits = self.training_fits
        else:
            key = hashlib.sha256(observed.tobytes()).digest()
            if key not in self._derived_fits:
                self._derived_fits[key] = _fit_standardized_outputs(
                    self.training_design, standardized, self.mode
                )
            fits = self._derived_fits[key]
        return replace(
            self,
            design=self._untruncated_design,
            observed=observed,
            standardized=standardized,
            training_fits=fits,
            truncation=None,
            region_fits=(),
        )

    def iter_fits(self) -> Iterator[OutputFit]:
        """Yield the surrogates under the distribution of `design`. A constant output has none."""
        design = self._untruncated_design
        for output_fit in self.training_fits:
            fit = output_fit.fit
            if design is not self.training_design:
                fit = fit.with_distribution(design)
            if self.truncation is not None:
                fit = self.truncation.apply(fit)
            yield output_fit._replace(fit=fit)
        yield from self.region_fits

    @property
    def _untruncated_design(self) -> Design:
        return self.design if self.truncation is None else self.truncation.original_design

    def _refit_for_region(self, truncation: Truncation) -> Self:
        """Replace each fit by an alternative that predicts the rows near the region better.

        The first alternative is a fit to all rows, with the output censored a little outside its
        range on those near rows. The second, which ignores the other rows, must extrapolate to the
        boundary of the region, but it is exact even if the output jumps there.
        """
        is_near = truncation.rows.find_near_rows()
        if is_near.all() or not np.any(self.training_design.get_row_weights(is_near)):
            return self
        near = self.observed[is_near]
        margins = CENSORING_MARGIN * near.std(axis=0)
        censored = self.observed.clip(near.min(axis=0) - margins, near.max(axis=0) + margins)
        max_variances = MAX_CENSORED_VARIANCE_RATIO * self.observed.var(axis=0)
        is_divergent = censored.var(axis=0) < max_variances

        outputs = replace(self, training_fits=tuple(self.training_fits))
        outputs = outputs._adopt_better_fits(censored, is_divergent, is_near, row_mask=None)
        return outputs._adopt_better_fits(near, margins > 0, is_near, row_mask=is_near)

    def _adopt_better_fits(
        self,
        observed: np.ndarray,
        is_candidate: np.ndarray,
        is_near: np.ndarray,
        row_mask: np.ndarray | None,
    ) -> Self:
        """Fit `observed`, and adopt each fit that cuts the cross-validated error near the region.

        Parameters
        ----------
        observed
            Shape (selected rows, outputs). The values to fit, in the units of the outputs.
        is_candidate
            Shape (outputs,). The outputs to fit, unless their errors are negligible already.
        is_near
            Shape (rows,). The rows at which the errors are compared.
        row_mask
            The selected rows: `is_near`, or None for all.
        """
        truncation = self.truncation
        assert truncation is not None
        original_fits = replace(self, region_fits=()).iter_fits()
        errors = _compute_cv_errors(original_fits, self.standardized, is_near)
        censored_errors = _compute_cv_errors(self.region_fits, self.standardized)
        errors += censored_errors
        is_unresolved = errors > NEGLIGIBLE_REGION_MSE**0.5 * self.observed[is_near].std(axis=0)
        output_indices = np.flatnonzero(is_candidate & is_unresolved)
        if not output_indices.size:
            return self

        design = select_design_rows(self.training_design, row_mask)
        target_design = select_design_rows(truncation.original_design, row_mask)
        standardized = standardize_outputs(observed, design)
        output_indices = output_indices[standardized.scale[output_indices] > 0]
        refits = [
            OutputFit(
                indices, columns, truncation.apply(fit.with_distribution(target_design), row_mask)
            )
            for indices, columns, fit in fit_outputs(design, standardized.values, output_indices)
        ]
        # All the rows of a refit count: errors at censored rows show a jump near the boundary.
        refit_errors = _compute_cv_errors(refits, standardized)
        max_ratios = get_max_error_ratio(self.standardized.kurtosis)
        # A fit takes the rounding of a count for noise, which a condition on it selects.
        is_count = np.array([output_type.has_point_mass for output_type in self.output_types])
        max_ratios[is_count | (censored_errors > 0)] = MAX_DIVERGENT_ERROR_RATIO
        is_better = np.isin(np.arange(errors.size), output_indices)
        is_better &= refit_errors < np.sqrt(max_ratios) * errors
        retained_fits = _select_fits(self.region_fits, ~is_better)
        return replace(
            self,
            standardized=self._merge_standardizations(standardized, is_better),
            training_fits=_select_fits(self.training_fits, ~is_better),
            region_fits=retained_fits + _select_fits(refits, is_better),
        )

    def _merge_standardizations(
        self, other: StandardizedOutputs, is_replaced: np.ndarray
    ) -> StandardizedOutputs:
        """Return `standardized`, with the statistics of `other` for the outputs `is_replaced`."""
        statistics = {
            name: np.where(is_replaced, getattr(other, name), getattr(self.standardized, name))
            for name in ("mean", "scale", "sign", "kurtosis", "tail_fraction")
        }
        values = self.standardized.values.copy()
        deviations = (self.observed - other.mean) * other.sign
        values[:, is_replaced] = deviations[:, is_replaced] / other.scale[is_replaced]
        return replace(self.standardized, values=values, **statistics)


def _compute_cv_errors(
    fits: Iterable[OutputFit], standardized: StandardizedOutputs, row_mask: np.ndarray | None = None
) -> np.ndarray:
    """Return the cross-validated RMSE of each output in its own units, or 0 if it has no fit.

    It is that at the rows `row_mask`, by default all, or the error under the fit's distribution if
    that is larger, since the intervals rest on it.
    """
    mse = np.zeros(standardized.scale.size)
    for indices, columns, fit in fits:
        residuals = fit.ensemble.cv_residuals
        if row_mask is not None:
            residuals = residuals[row_mask[fit.training.test_indices]]
        row_mse = np.sum(residuals**2, axis=0) / max(len(residuals), 1)
        mse[indices] = np.maximum(row_mse, fit.cv_mse)[columns] + MIN_RESOLVED_MSE
    return np.sqrt(mse) * standardized.scale


def get_max_error_ratio(kurtosis: np.ndarray) -> np.ndarray:
    """Return the ratio of the MSEs below which a fit for a region replaces the original one."""
    return np.where(
        kurtosis > MIN_DIVERGENT_KURTOSIS, MAX_DIVERGENT_ERROR_RATIO, MAX_REFIT_ERROR_RATIO
    )


def _select_fits(fits: Iterable[OutputFit], is_selected: np.ndarray) -> list[OutputFit]:
    """Return `fits` for only the outputs `is_selected`."""
    return [
        OutputFit(indices[is_selected[indices]], columns[is_selected[indices]], fit)
        for indices, columns, fit in fits
        if is_selected[indices].any()
    ]


@dataclass(frozen=True, eq=False)
class _FitStream:
    """An iterable that fits the outputs anew each time it is iterated over."""

    design: Design
    y: np.ndarray
    output_indices: np.ndarray

    def __iter__(self) -> Iterator[OutputFit]:
        return fit_outputs(self.design, self.y, self.output_indices)


def _fit_standardized_outputs(
    design: Design, standardized: StandardizedOutputs, mode: FitMode
) -> Iterable[OutputFit]:
    """Return the fits of the outputs that vary. There are none if no input varies."""
    if mode is FitMode.NONE or not design.columns:
        return ()
    stream = _FitStream(design, standardized.values, np.flatnonzero(standardized.scale > 0))
    return stream if mode is FitMode.STREAM else tuple(stream)
