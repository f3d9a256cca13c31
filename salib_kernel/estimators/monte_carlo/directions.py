"""The direction of an input's main effect: Spearman's correlation of X_j with E[Y | X_j].

It is 1 for an increasing effect, -1 for a decreasing one, and near 0 for a symmetric one.
"""

from collections.abc import Callable

import numpy as np

from salib_kernel.estimators.monte_carlo.conditional_mean import compute_surrogate_conditional_mean
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import FunctionBatch

# A main effect is evaluated at this many equally spaced quantiles of its input.
QUANTILE_COUNT = 24
# At each quantile, the other inputs are averaged over this many points.
INNER_POINT_COUNT = 64

type MainEffectFunction = Callable[[int, np.ndarray], np.ndarray | None]
"""Maps an input index and its values to the main effect, as (outputs, values), or to None."""


def compute_effect_directions(
    fit: SurrogateFit, outputs: slice, is_significant: np.ndarray
) -> np.ndarray:
    """Return the directions of the surrogate's main effects on the columns `outputs` of `fit`.

    The surrogate is replaced by its projection on an expansion. `is_significant` and the result
    are as in `correlate_main_effects`.
    """
    expansion = FunctionBatch(fit.project_on_expansion(fit.get_mean_functions(outputs)).expansion)

    def compute_main_effect(input_index: int, x: np.ndarray) -> np.ndarray:
        fixed_values = {input_index: x}
        return compute_surrogate_conditional_mean(fit, expansion, fixed_values, INNER_POINT_COUNT)

    return correlate_main_effects(fit, compute_main_effect, is_significant)


def correlate_main_effects(
    fit: SurrogateFit, compute_main_effect: MainEffectFunction, is_significant: np.ndarray
) -> np.ndarray:
    """Compute the rank correlation of each reported input with its main effect.

    Parameters
    ----------
    fit
        The fit, which holds the inputs and their distributions.
    compute_main_effect
        Evaluates the main effect of an input at increasing values of it.
    is_significant
        Shape (reported inputs, outputs). Which effects get a direction.

    Returns
    -------
    numpy.ndarray
        Shape (reported inputs, outputs). NaN for a group of columns, for a categorical input, and
        for an effect that is not significant, is constant or is None.
    """
    data = fit.target.data
    levels = (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT
    directions = np.full(is_significant.shape, np.nan)
    for group in np.flatnonzero(is_significant.any(axis=1)).tolist():
        if len(data.design.get_group_columns(group)) != 1:
            continue
        input_index = data.group_indices.index(group)
        surrogate_input = data.inputs[input_index]
        if surrogate_input.kind == "categorical":
            continue
        quantiles = surrogate_input.distribution.compute_quantiles(levels)
        x, counts = np.unique(quantiles, return_counts=True)
        main_effect = compute_main_effect(input_index, x)
        if main_effect is not None:
            directions[group] = _compute_rank_correlation(main_effect.T, counts)
    return np.where(is_significant, directions, np.nan)


def _compute_rank_correlation(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the weighted Spearman correlation of each of `curves` with its abscissa.

    The rank of a point is the mass below it plus half of its own. Tied values are ranked in the
    order of their abscissas.

    Parameters
    ----------
    curves
        Shape (points, outputs), in order of increasing abscissa.
    weights
        Shape (points,). Proportional to the probability of each point.

    Returns
    -------
    numpy.ndarray
        Shape (outputs,). NaN for a constant curve.
    """
    mass = weights / weights.sum()
    # Both ranks are centered on 0.
    x_ranks = np.cumsum(mass) - mass / 2 - 0.5
    order = np.argsort(curves, axis=0, kind="stable")
    sorted_ranks = np.cumsum(mass[order], axis=0) - mass[order] / 2 - 0.5
    y_ranks = np.empty(curves.shape)
    np.put_along_axis(y_ranks, order, sorted_ranks, axis=0)

    covariance = (mass * x_ranks) @ y_ranks
    normalizer = np.sqrt((mass @ x_ranks**2) * (mass @ y_ranks**2)) + 1e-300
    is_varying = np.ptp(curves, axis=0) > 0
    return np.where(is_varying, covariance / normalizer, np.nan).clip(-1, 1)
