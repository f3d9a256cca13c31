r"""Detect numeric inputs whose repeated levels have effects that are unrelated to their order.

A site code is such an input. A smooth curve cannot represent its effect, and a continuous
distribution puts no mass on its levels.

A trial expansion gives the partial residual r of a term: the output minus all other terms. The
level means :math:`m_l` of r estimate the input's main effect. Those of r times another input's
linear function estimate the slope of that input at each level. In the order of the levels, either
sequence is modeled as a random walk, or an integrated one, plus white noise of variance w. Its
discrete cosine transform then has independent coefficients with the variances

.. math:: w \, (1 + \rho \, (2 \sin(\pi k / 2 L))^{-2 p}), \qquad p \in \{1, 2\},

for L levels. Trends, kinks and steps belong to the random walk. The input has a nominal effect if
w exceeds the sampling variance of the means, which the rows within the levels estimate.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import fft

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.data.design import Column, Design
from salib_kernel.surrogates.basis import MAX_NOMINAL_LEVELS, SMOOTH_FUNCTION_COUNT
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.terms import is_interaction
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import get_input_values

# Fewer rows for each level, on average, cannot separate a level's effect from noise.
MIN_ROWS_PER_LEVEL = 2
# The rows of the trial expansion, which only has to remove the other inputs' effects.
TRIAL_ROW_COUNT = 2000
# The rows of the test. With 1,000 levels they detect 3% of the noise variance.
MAX_TEST_ROWS = 16_384
# Slopes are tested for this many inputs, the most important first.
MAX_SLOPE_INPUTS = 12
# The probability that an input's main effect, or one of its many slopes, passes the test by chance.
# It can be large, since the fit gives a false nominal part little weight.
MAIN_EFFECT_SIGNIFICANCE = 1e-2
SLOPE_SIGNIFICANCE = 1e-4
# The white noise must also lower the deviance by this much, so that an order explains it worse.
MIN_DEVIANCE_DECREASE = 2.0
# The means must also vary about this many smooth functions, at most one for every three levels.
MAX_SMOOTH_FUNCTIONS = 16
# A nominal effect below this fraction of the output's variance changes no index by 0.001.
NEGLIGIBLE_VARIANCE = 5e-4
# The grid of the ratio rho, in steps of 15%.
VARIANCE_RATIOS = np.geomspace(1e-9, 1e4, 215)


class _Levels(NamedTuple):
    """The repeated levels of one input.

    Attributes
    ----------
    positions
        The test rows that are independent given their level, as positions among all test rows.
    labels
        Shape (positions,). The level of each, numbered from 0 in increasing order.
    values
        Shape (levels,). The value of the input at each level.
    """

    positions: np.ndarray
    labels: np.ndarray
    values: np.ndarray


def list_nominal_candidates(design: Design) -> list[str]:
    """Return the numeric columns whose levels repeat, and outnumber the smooth functions."""
    max_level_count = min(MAX_NOMINAL_LEVELS, design.row_count // MIN_ROWS_PER_LEVEL)
    return [
        column.name
        for column in design.columns
        if column.kind != "categorical"
        and column.design_levels is None
        # The number of occupied cells is a lower bound that needs no pass over the rows.
        and np.count_nonzero(column.counts) <= max_level_count
        and SMOOTH_FUNCTION_COUNT <= pd.unique(column.values).size <= max_level_count
    ]


def find_nominal_columns(design: Design, y: np.ndarray) -> list[tuple[str, ...]]:
    """Return, for each output, the sorted names of the columns that have a nominal effect on it.

    Parameters
    ----------
    design
        The inputs.
    y
        Shape (rows, outputs). The standardized outputs, which share one trial expansion.
    """
    training = TrainingData.from_design(design.fitting_design, y)
    candidates = list_nominal_candidates(design)
    rows = training.ordering.row_order[:MAX_TEST_ROWS]
    levels_by_input = {}
    for index, surrogate_input in enumerate(training.inputs):
        if surrogate_input.column.name in candidates:
            levels = _find_repeated_levels(design, surrogate_input.column, rows)
            if levels.values.size >= SMOOTH_FUNCTION_COUNT:
                levels_by_input[index] = levels

    # One nominal effect is noise in the test of another, so the test is repeated without it.
    inputs = list(training.inputs)
    names_by_output: list[list[str]] = [[] for _ in y.T]
    while levels_by_input:
        columns = get_input_values(inputs, rows)
        trial_columns = [column[:TRIAL_ROW_COUNT] for column in columns]
        expansion = Expansion.fit(inputs, trial_columns, y[rows[:TRIAL_ROW_COUNT]], clusters=None)
        detections = list(_iter_detections(expansion, columns, y[rows], levels_by_input))
        if not detections:
            break
        for index, outputs in detections:
            del levels_by_input[index]
            inputs[index] = inputs[index].with_nominal_part()
            for output in outputs:
                names_by_output[output].append(inputs[index].column.name)
    return [tuple(sorted(names)) for names in names_by_output]


def compute_unseen_level_variance(
    fit: SurrogateFit, output: int, columns: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the variance of the error at each point from levels that `fit` has no effect for.

    Such a level has a nominal effect of its own, and is predicted with those of its neighbors. So
    the variance is up to twice that of the input's terms, less its smooth main effect.
    """
    expansion = fit.ensemble.reference_expansion
    terms = expansion.terms
    is_rough = terms.univariate.is_nominal[terms.factors[:, 0]]
    squares = expansion.coefficients[:, output] ** 2 * (is_rough | is_interaction(terms.factors))
    variances = np.zeros(len(columns[0]))
    for index, surrogate_input in enumerate(fit.training.inputs):
        if surrogate_input.has_nominal_part:
            is_unseen = ~np.isin(columns[index], surrogate_input.basis.knots)
            variances += 2 * is_unseen * squares[(terms.factor_inputs == index).any(axis=1)].sum()
    return variances


def _find_repeated_levels(design: Design, column: Column, rows: np.ndarray) -> _Levels:
    """Select one of `rows` from each cluster at each level, and keep the levels that repeat.

    Rows that share other inputs too also share the error of the trial expansion.
    """
    values = column.values[rows]
    others = [other for other in design.columns if other.name != column.name]
    continuous_others = [other for other in others if other.kind == "continuous"]
    level_count = pd.unique(values).size

    def count_cells(labels: np.ndarray) -> int:
        return int((~pd.MultiIndex.from_arrays([values, labels]).duplicated()).sum())

    def is_same_partition(labels: np.ndarray) -> bool:
        return pd.unique(labels).size == level_count == count_cells(labels)

    clusterings = [labels[rows] for labels in design.clusterings]
    if design.replicate_labels is not None and not others:
        clusterings = []
    # The column's own ties make it a cluster, which is a scenario only if another column has them.
    if clusterings and not any(is_same_partition(other.values[rows]) for other in others):
        clusterings = [labels for labels in clusterings if not is_same_partition(labels)]
    if design.replicate_labels is not None and continuous_others:
        clusterings.append(design.replicate_labels[rows])

    is_selected = np.ones(rows.size, bool)
    for labels in clusterings:
        is_selected &= ~pd.MultiIndex.from_arrays([values, labels]).duplicated()
    positions = np.flatnonzero(is_selected)
    positions = positions[pd.Index(values[positions]).duplicated(keep=False)]
    level_values, labels = np.unique(values[positions], return_inverse=True)
    return _Levels(positions, labels, level_values)


def _iter_detections(
    expansion: Expansion,
    columns: Sequence[np.ndarray],
    y: np.ndarray,
    levels_by_input: dict[int, _Levels],
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each input of `levels_by_input` that has a nominal effect, with the affected outputs.

    `columns` and `y`, of shape (rows, outputs), are the inputs and the outputs at the test rows.
    """
    terms = expansion.terms
    features = terms(columns)
    residuals = y - features.T @ expansion.coefficients
    terms_by_support = dict(zip(*terms.supports, strict=True))
    ranking = np.argsort(-expansion.compute_input_importance(), kind="stable").tolist()
    multipliers: dict[tuple[int, ...], np.ndarray] = {(): np.ones(len(y))}
    for index in ranking[:MAX_SLOPE_INPUTS]:
        basis = terms.bases[index]
        linear_function = basis.combine_functions(np.eye(basis.size, 1))
        multipliers[(index,)] = linear_function(columns[index])[0]

    for index, levels in levels_by_input.items():
        smooth_count = min(MAX_SMOOTH_FUNCTIONS, levels.values.size // 3)
        smooth_values = terms.bases[index](levels.values)[:smooth_count].T
        smooth_span = np.linalg.qr(np.c_[np.ones(levels.values.size), smooth_values]).Q
        is_nominal = np.zeros(y.shape[1], bool)
        for cofactor, multiplier in multipliers.items():
            if index in cofactor:
                continue
            selected = terms_by_support.get(tuple(sorted((index, *cofactor))), slice(0))
            partial_residuals = residuals + features[selected].T @ expansion.coefficients[selected]
            significance = SLOPE_SIGNIFICANCE if cofactor else MAIN_EFFECT_SIGNIFICANCE
            products = multiplier[:, None] * partial_residuals
            is_nominal |= _has_white_component(
                levels, smooth_span, products[levels.positions], significance
            )
        if is_nominal.any():
            yield index, np.flatnonzero(is_nominal)


def _has_white_component(
    levels: _Levels, smooth_span: np.ndarray, values: np.ndarray, significance: float
) -> np.ndarray:
    """Test the level means of `values`, of shape (rows, outputs). See the module's docstring.

    `smooth_span`, of shape (levels, functions), has orthonormal columns: the constant, the trend
    and further smooth functions of the input.
    """
    counts = np.bincount(levels.labels)[:, None]
    sum_matrix = build_group_sum_matrix(levels.labels)
    means = sum_matrix @ values / counts
    # Each level has its own variance, so that heteroscedastic noise passes for no effect.
    variances = sum_matrix @ (values - means[levels.labels]) ** 2 / (counts * (counts - 1))
    variances += 1e-30
    sampling_variance = variances.mean(axis=0)

    # A smooth curve through unevenly spaced values is not smooth in the order of the levels.
    root_counts = np.sqrt(counts)
    smooth_coefficients = np.linalg.lstsq(root_counts * smooth_span, root_counts * means)[0]
    rough_means = means - smooth_span @ smooth_coefficients
    # The analysis of variance weights each level by its rows, so that rare levels decide nothing.
    weights = counts / counts.sum()
    mean_square = (weights * rough_means**2).sum(axis=0) / (1 - smooth_span.shape[1] / len(means))
    null_mean_square = (weights * variances).sum(axis=0)
    # Satterthwaite's degrees of freedom, which allow for the error of `variances` too.
    dof = null_mean_square**2 / ((weights * variances) ** 2 * counts / (counts + 1)).sum(axis=0)
    critical_ratio = special.chdtri(dof, significance) / dof
    is_nominal = mean_square > critical_ratio * null_mean_square + NEGLIGIBLE_VARIANCE
    if not is_nominal.any():
        return is_nominal

    means -= smooth_span[:, :2] @ (smooth_span[:, :2].T @ means)
    squares = fft.dct(means[:, is_nominal], axis=0, norm="ortho")[1:] ** 2
    frequency_count = len(squares)
    frequencies = np.arange(1, frequency_count + 1) / (frequency_count + 1)
    walk_spectrum = (2 * np.sin(np.pi * frequencies / 2)) ** -2
    spectra = 1 + np.vstack([np.outer(VARIANCE_RATIOS, walk_spectrum**order) for order in (1, 2)])
    # Shape (spectra, outputs). The maximum likelihood estimate of w, and that without an effect.
    white_variances = (1 / spectra) @ squares / frequency_count
    null_variances = np.minimum(
        white_variances, sampling_variance[is_nominal] + NEGLIGIBLE_VARIANCE
    )

    def compute_deviances(scales: np.ndarray) -> np.ndarray:
        log_determinants = np.log(spectra).sum(axis=1, keepdims=True)
        return log_determinants + frequency_count * (np.log(scales) + white_variances / scales)

    null_deviance = compute_deviances(null_variances).min(axis=0)
    decrease = null_deviance - compute_deviances(white_variances).min(axis=0)
    is_nominal[np.flatnonzero(is_nominal)] = decrease > MIN_DEVIANCE_DECREASE
    return is_nominal
