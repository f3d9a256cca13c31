r"""Sobol' indices of a surrogate g, with the error terms of their intervals.

With the residual r = Y - g(X), and the ANOVA components :math:`g_u` and :math:`r_u` under the input
distribution P, the variance of the term u is

.. math:: V_u = \int g_u^2 \, dP + \int (2 g_u + r_u) \, r \, dP, \qquad
          \operatorname{Var} Y = \sum_u V_u + \sigma^2

This module computes the first integral, and `adjustments` adds the part in :math:`r_u`. The part in
:math:`g_u r` is the bias of a plug-in estimate, since a fit is smoother than the true function:

- Its prior expectation is restored by taking as the point estimate the mean of the indices of
  posterior draws of g (`inference.estimates`). On a table that is fitted whole, of up to 8,000
  rows, that is the only correction.
- On a larger table it is also estimated, from the residuals at all rows, and added to the
  coefficients of g before they are integrated (`surrogates.residual`).
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.anova.indices import SobolIndices, build_index_transform
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.monte_carlo.importance import TailSampler
from salib_kernel.estimators.monte_carlo.quadrature import IndexRequest, Quadrature
from salib_kernel.estimators.sobol.adjustments import adjust_indices
from salib_kernel.estimators.sobol.distribution_error import iter_distribution_replicates
from salib_kernel.estimators.sobol.separation import build_quadrature
from salib_kernel.inference.estimates import ReplicateValues, build_estimates
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.replicates import build_replicates
from salib_kernel.inference.transforms import ArcsineTransform, LogTransform, Transform
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import FunctionBatch

# The error of replacing each marginal distribution by a few thousand nodes.
DISCRETIZATION_ERROR = 1e-5


class Moments(NamedTuple):
    """E[Y] and Var Y of standardized outputs, each with shape (outputs,)."""

    mean: Estimate
    variance: Estimate


def estimate_sobol_indices(
    fit: SurrogateFit, outputs: slice, request: IndexRequest
) -> SobolIndices:
    """Estimate the indices in `request` for the columns `outputs` of `fit`."""
    layout = request.effective_layout
    transforms = {
        "indices": build_index_transform(layout, fit.design),
        "cumulative": ArcsineTransform(),
        "variance": LogTransform(),
        "mean": Transform(),
    }
    estimates = _integrate_surrogate(fit, outputs, request, transforms)
    surrogate_indices = SobolIndices(
        layout=layout,
        design=fit.design,
        estimate=estimates["indices"],
        variance=estimates["variance"],
        mean=estimates["mean"],
        cumulative=estimates["cumulative"],
    )
    return adjust_indices(surrogate_indices, fit, outputs)


def estimate_moments(fit: SurrogateFit, outputs: slice) -> Moments:
    """Estimate the mean and the variance of the columns `outputs` of `fit`, under its target."""
    transforms = {"mean": Transform(), "variance": LogTransform()}
    return Moments(**_integrate_surrogate(fit, outputs, IndexRequest(None), transforms))


def _integrate_surrogate(
    fit: SurrogateFit, outputs: slice, request: IndexRequest, transforms: dict[str, Transform]
) -> dict[str, Estimate]:
    """Integrate the surrogate and its replicates, and return each quantity in `transforms`.

    The quantities are those of `VarianceComponents.compute_indices`. The first of `transforms` is
    the primary quantity of `build_estimates`.
    """
    replicates = build_replicates(fit, outputs)
    mean_functions = fit.get_mean_functions(outputs)
    normalizer = _Normalizer(request.effective_layout, fit.residual_variance[outputs])
    integrator = _Integrator.from_functions(
        fit, request, mean_functions, replicates.functions.input_indices
    )

    # The error of the surrogate: all its replicates, on the same few points.
    replicate_quadrature = integrator.build_quadrature(replicates.functions)
    if _has_projected_main_effects(fit, outputs, replicates.functions):
        sample_size = fit.design.effective_sample_size
        replicate_quadrature = replicate_quadrature.restrict_to_differences(sample_size)
    replicate_values = normalizer.normalize_replicates(
        replicate_quadrature.integrate_low_resolution(), replicates.residual_variance
    )

    # The plug-in value, on many points. `build_estimates` consumes the batches that it needs.
    projection = FunctionBatch(fit.project_on_expansion(mean_functions).expansion)
    batches = None
    if replicate_quadrature.integrand is not None:
        batches = integrator.iter_plug_in_batches(mean_functions, projection, normalizer)

    # The error of the input distribution.
    distribution_values = list(
        iter_distribution_replicates(
            fit, mean_functions, projection, request, normalizer.normalize_mean
        )
    )

    # A hard classifier has lost no variance, so the posterior draws have none to restore.
    plug_in_names = () if fit.ensemble.is_smoothed else transforms.keys()
    estimates = build_estimates(
        transforms, replicate_values, distribution_values, batches, plug_in_names
    )
    if replicate_quadrature.exact_components is not None:
        _add_projection_error(estimates, fit.compute_projection_se(mean_functions))
    return {
        name: replace(
            estimate, untransformed_se=np.hypot(estimate.untransformed_se, DISCRETIZATION_ERROR)
        )
        for name, estimate in estimates.items()
    }


def _has_projected_main_effects(
    fit: SurrogateFit, outputs: slice, functions: FunctionBatch
) -> bool:
    """Return whether the main effects of `functions` differ only within the span of the bases.

    The bases resolve only the range of the rows, so that does not hold for an extrapolation.
    """
    predictions = fit.ensemble.get_mean_functions(outputs).black_boxes
    return fit.design.is_random_sample and all(
        (black_box.center or black_box) in predictions for black_box in functions.black_boxes
    )


def _add_projection_error(estimates: dict[str, Estimate], coefficient_se: np.ndarray) -> None:
    """Add to the indices in `estimates` the error that the coefficients of a projection cause.

    An index S is a ratio of sums of squared coefficients. If those have independent errors of the
    size `coefficient_se`, with shape (outputs,), S has ``2 sqrt(S (1 - S) / Var Y)`` times it.
    """
    relative_se = coefficient_se / np.sqrt(estimates["variance"].value + 1e-300)
    for name in estimates.keys() & {"indices", "cumulative"}:
        estimate = estimates[name]
        index_se = 2 * np.sqrt(np.clip(estimate.value * (1 - estimate.value), 0, 1)) * relative_se
        estimates[name] = replace(
            estimate, untransformed_se=np.hypot(estimate.untransformed_se, index_se)
        )


@dataclass(frozen=True, eq=False)
class _Normalizer:
    """Adds the residual variance to variance components, and returns the indices and the moments.

    `residual_variance` is that of the surrogate's mean, with shape (outputs,).
    """

    layout: IndexLayout
    residual_variance: np.ndarray

    def normalize_mean(self, components: VarianceComponents) -> ReplicateValues:
        """Normalize `components` of the surrogate's mean, or of an approximation of it."""
        return self.normalize_replicates(components, self.residual_variance)

    def normalize_replicates(
        self, components: VarianceComponents, residual_variance: np.ndarray
    ) -> ReplicateValues:
        """Normalize with a `residual_variance` of shape (outputs,) or (outputs, replicates)."""
        output_count = self.residual_variance.size
        replicate_count = components.mean.size // output_count
        variances = np.broadcast_to(
            residual_variance.reshape(output_count, -1), (output_count, replicate_count)
        )
        components = replace(components, residual_variance=variances.ravel())
        return components.compute_indices(self.layout, output_count)


@dataclass(frozen=True, eq=False)
class _Integrator:
    """Builds the quadrature rules for the functions of one fit.

    Attributes
    ----------
    fit, request
        The target distribution, and the indices to compute.
    tail_sampler
        An importance sampler, only if the variance lies in a long tail. Usually None.
    sampled_inputs
        The inputs that are sampled even where they have a closed form. Empty unless there is a
        `tail_sampler`.
    """

    fit: SurrogateFit
    request: IndexRequest
    tail_sampler: TailSampler | None = None
    sampled_inputs: Collection[int] = ()

    @classmethod
    def from_functions(
        cls,
        fit: SurrogateFit,
        request: IndexRequest,
        mean_functions: FunctionBatch,
        active_inputs: Collection[int],
    ) -> Self:
        """Return an integrator, with a `tail_sampler` if `mean_functions` need one."""
        if mean_functions.black_boxes:
            distribution = fit.distribution.select_blocks(active_inputs)
            tail_sampler = TailSampler.fit(mean_functions, distribution)
            if tail_sampler is not None:
                return cls(fit, request, tail_sampler, active_inputs)
        return cls(fit, request)

    def build_quadrature(self, functions: FunctionBatch) -> Quadrature:
        """Split `functions` into a part with a closed form and a part to sample."""
        quadrature = build_quadrature(self.fit, functions, self.request, self.sampled_inputs)
        return replace(quadrature, importance_sampler=self.tail_sampler)

    def iter_plug_in_batches(
        self, mean_functions: FunctionBatch, projection: FunctionBatch, normalizer: _Normalizer
    ) -> Iterator[ReplicateValues]:
        """Return the values of `mean_functions` on successive batches of quasi-random points.

        If none of `mean_functions` has a closed form, as under a changed or dependent distribution,
        their `projection` is a control variate, provided that it is cheaper or has an exact part.
        """
        quadrature = self.build_quadrature(mean_functions)
        is_fully_sampled = mean_functions.black_boxes and quadrature.exact_components is None
        if is_fully_sampled and self.tail_sampler is None:
            control = self.build_quadrature(projection)
            if control.exact_components is not None or 2 * projection.cost < mean_functions.cost:
                function_pairs = FunctionBatch.concatenate(
                    [mean_functions, projection], mean_functions.count
                )
                paired = self.build_quadrature(function_pairs)
                return map(
                    _apply_control_variate,
                    map(normalizer.normalize_mean, control.iter_high_resolution()),
                    map(normalizer.normalize_mean, paired.iter_high_resolution()),
                    strict=False,
                )
        return map(normalizer.normalize_mean, quadrature.iter_high_resolution())


def _apply_control_variate(control: ReplicateValues, pair: ReplicateValues) -> ReplicateValues:
    """Return the projection's values, corrected by the surrogate's difference from it.

    `pair` holds the values of the surrogate and of the projection on the same points, along its
    last axis.
    """
    return {name: control[name] - np.diff(pair[name]) for name in control}
