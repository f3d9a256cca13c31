"""The mean of some functions given some of the inputs, by quasi-Monte Carlo.

`compute_conditional_mean` does all of the sampling. `compute_surrogate_conditional_mean` and
`averaging.ExpansionAverager` first integrate some inputs out exactly, and pass it what remains.
"""

from collections.abc import Collection, Mapping

import numpy as np

from salib_kernel.chunking import iter_row_slices
from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.monte_carlo.importance import Proposal
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import (
    BasisExpansion,
    Evaluator,
    FunctionBatch,
    evaluate_in_blocks,
)

# The points over which the other inputs are averaged, for each case.
DEFAULT_POINT_COUNT = 256
# The limit on cases times points that are held in memory at once.
MAX_POINTS_IN_MEMORY = 1 << 16
# No importance sampling: every point has the weight 1.
PLAIN_SAMPLING = Proposal()


def compute_conditional_mean(
    function: Evaluator,
    distribution: JointDistribution,
    fixed_values: Mapping[int, np.ndarray],
    point_count: int = DEFAULT_POINT_COUNT,
    proposal: Proposal = PLAIN_SAMPLING,
    *,
    input_indices: Collection[int] | None = None,
    check_support: bool = True,
    shift_points: bool = False,
) -> np.ndarray:
    r"""Estimate the mean of `function` given each case of `fixed_values`.

    .. math:: E[f(X) \mid X_u = x_u] \approx \frac{1}{N} \sum_{k=1}^N w_k \, f(x_u, x_{-u}^{(k)})

    The other inputs are drawn from their conditional distribution given :math:`x_u`, and w is the
    importance weight. By default all cases use the same Sobol' points (common random numbers), so
    the estimate is a smooth curve in :math:`x_u`.

    Parameters
    ----------
    function
        The functions f.
    distribution
        The joint distribution of the inputs.
    fixed_values
        The values to condition on, of shape (cases,), by input index. If it is empty, there is one
        case.
    point_count
        The number of points N.
    proposal
        The importance distribution, with one dimension for each input of the sampled blocks.
    input_indices
        The inputs that `function` reads, by default all of `distribution`. A block is sampled only
        if it contains one of these or a fixed input.
    check_support
        If False, and `fixed_values` cover every block that `function` reads, return its values
        there as they are, without testing whether the distribution allows each case.
    shift_points
        Whether each case shifts the points by its own random vector, modulo 1 (Cranley-Patterson
        rotation). The errors of the cases are then independent, and cancel in a sum over them. It
        requires the default `proposal`.

    Returns
    -------
    ndarray of shape (functions, cases)
        NaN for a case that is outside the support of `distribution`.
    """
    if input_indices is None:
        input_indices = distribution.input_indices
    case_count = len(next(iter(fixed_values.values()))) if fixed_values else 1
    required_inputs = distribution.select_blocks(input_indices).input_indices
    is_determined = all(index in fixed_values for index in required_inputs)
    if is_determined and not check_support:
        unused_column = np.zeros(case_count)
        all_inputs = range(distribution.input_count)
        columns = [fixed_values.get(index, unused_column) for index in all_inputs]
        return evaluate_in_blocks(function, columns)

    distribution = distribution.select_blocks({*input_indices, *fixed_values})
    if is_determined and all(len(block.input_indices) == 1 for block in distribution.blocks):
        point_count = 1  # all points would be the same
    sobol_points = next(iter_sobol_points(len(distribution.input_indices) + 1, point_count))
    uniform_samples, importance_weights = proposal.transform_uniform(sobol_points)

    rng = np.random.default_rng(0)
    means = []
    for cases in iter_row_slices(case_count, max(MAX_POINTS_IN_MEMORY // point_count, 1)):
        selected_count = len(range(case_count)[cases])
        repeated_values = {
            index: column[cases].repeat(point_count) for index, column in fixed_values.items()
        }
        uniforms = np.tile(uniform_samples, selected_count)
        if shift_points:
            shifts = rng.random((len(uniforms), selected_count))
            uniforms = (uniforms + shifts.repeat(point_count, axis=1)) % 1
        base_sample = distribution.transform_uniform(uniforms)
        columns = distribution.sample_conditional(repeated_values, base_sample)
        values = _evaluate_on_support(function, columns, distribution.input_indices)
        values_by_case = values.reshape(len(values), selected_count, point_count)
        means.append(values_by_case @ (importance_weights / point_count))
    return np.hstack(means)


def compute_surrogate_conditional_mean(
    fit: SurrogateFit,
    functions: FunctionBatch,
    fixed_values: Mapping[int, np.ndarray],
    point_count: int = DEFAULT_POINT_COUNT,
) -> np.ndarray:
    """Estimate the conditional mean of `functions` under the target distribution of `fit`.

    An expansion's terms with a conditional mean of exactly 0 are dropped before sampling. If all
    inputs of a black-box function are orthonormal, it is first split into its projection on the
    expansion and a remainder, so that the projection serves as a control variate.

    Parameters
    ----------
    fit
        The surrogate that `functions` belong to.
    functions, fixed_values, point_count
        As in `compute_conditional_mean`.

    Returns
    -------
    ndarray of shape (functions, cases)
    """
    if functions.black_boxes and not functions.input_indices <= fit.orthonormal_inputs:
        summands = [functions]
    else:
        expansion, remainder, _ = fit.project_on_expansion(functions)
        averaged_inputs = fit.orthonormal_inputs - fixed_values.keys()
        summands = [FunctionBatch(_drop_zero_mean_terms(expansion, averaged_inputs))]
        if remainder is not None:
            summands.append(remainder)
    means = [
        compute_conditional_mean(
            summand,
            fit.distribution,
            fixed_values,
            point_count,
            input_indices=summand.input_indices,
        )
        for summand in summands
    ]
    return np.sum(means, axis=0)


def _drop_zero_mean_terms(
    expansion: BasisExpansion, averaged_inputs: Collection[int]
) -> BasisExpansion:
    """Drop the terms with a factor in `averaged_inputs`, whose basis functions have mean 0."""
    has_zero_mean = np.isin(expansion.terms.factor_inputs, list(averaged_inputs)).any(axis=1)
    return expansion.select_terms(np.flatnonzero(~has_zero_mean))


def _evaluate_on_support(
    function: Evaluator, columns: list[np.ndarray], sampled_inputs: Collection[int]
) -> np.ndarray:
    """Return values of shape (functions, points), with NaN where a sampled input is NaN."""
    is_impossible = np.zeros(len(columns[0]), bool)
    for index in sampled_inputs:
        is_impossible |= np.isnan(columns[index])
    if not is_impossible.any():
        return evaluate_in_blocks(function, columns)
    values = evaluate_in_blocks(function, [np.nan_to_num(column) for column in columns])
    return np.where(is_impossible, np.nan, values)
