r"""The interactions of the strongest pairs of inputs, as products of their smoothed main effects.

A kernel regression on two inputs needs hundreds of rows. But in most models a pair interacts about
as the product of its main effects does, as in Tukey's test for non-additivity. So with
:math:`f_i` the standardized main effect of input i, the pair components are

.. math:: h = \sum_{i < j} c_{ij} f_i f_j

A richer model also lets the effect of one input vary linearly and quadratically with the other. The
coefficients are fitted by ridge regression. Each product has the conditional mean 0 given either
input, so h changes no main effect. It only takes variance out of their partial residuals.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from salib_kernel.estimators.kernel_anova.terms import RowSelection
from salib_kernel.tolerances import MIN_VARIANCE

# Products are formed among this many of the strongest inputs, and the richer ones among fewer.
MAX_PRODUCT_INPUTS = 8
MAX_RICH_INPUTS = 5
# The richer products, as the index of each input's factor: 0 is f, 1 linear and 2 quadratic.
RICH_FACTOR_PAIRS = ((0, 1), (1, 0), (0, 2), (2, 0), (1, 1))
# The prior variance of a pair is proportional to this power of the product of the two variances.
PRIOR_EXPONENT = 0.5
# The models that compete, as the prior variances of the separate products and of the richer ones,
# over that of Tukey's single term.
PRIOR_RATIOS = ((0.03, 0.0), (1.0, 0.0), (1.0, 0.1))
# The candidates for the prior variance of Tukey's term, times the rows, over the noise variance.
SIGNAL_TO_NOISE_RATIOS = np.logspace(-1, 6, 15)
# A factor with less variance after orthogonalization is not scaled up, and so hardly counts.
MIN_FACTOR_VARIANCE = 0.05


class PairComponent(NamedTuple):
    """The interaction of two columns: the sum of products of their factors.

    Attributes
    ----------
    cells
        For each column, the cell of each row.
    factors
        For each column, functions of its cell that are orthogonal under P, as (cells, 3).
    coefficients
        Shape (3, 3). The coefficient of each product.
    variance
        The integral of the squared component under P.
    dof
        The degrees of freedom that it takes from the residual.
    bias_bound
        How much of its variance the cells and any long tails may hide.
    """

    cells: tuple[np.ndarray, np.ndarray]
    factors: tuple[np.ndarray, np.ndarray]
    coefficients: np.ndarray
    variance: float
    dof: float
    bias_bound: float

    def evaluate_rows(self, rows: RowSelection) -> np.ndarray:
        """Return the component at `rows`, with shape (rows, 1)."""
        first = (self.factors[0] @ self.coefficients)[self.cells[0][rows]]
        second = self.factors[1][self.cells[1][rows]]
        return np.einsum("ij,ij->i", first, second)[:, None]


@dataclass(frozen=True, eq=False)
class PairEffects:
    """All pair `components` of one output, by their sorted columns, and their sum at the rows."""

    components: Mapping[tuple[int, ...], PairComponent]
    values: np.ndarray

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom that they take from the residual."""
        return sum(component.dof for component in self.components.values())

    @property
    def variance(self) -> float:
        """The variance of their sum under P, where they are orthogonal."""
        return sum(component.variance for component in self.components.values())

    @property
    def bias_bound(self) -> float:
        """The sum of their bias bounds."""
        return sum(component.bias_bound for component in self.components.values())

    def evaluate_rows(self, rows: RowSelection) -> np.ndarray:
        """Return their sum at `rows`, with shape (rows, 1)."""
        return self.values[rows, None]


class _Product(NamedTuple):
    """The product of factor `first_factor` of column `first` and `second_factor` of `second`."""

    first: int
    second: int
    first_factor: int = 0
    second_factor: int = 0


class _RidgeFit(NamedTuple):
    """The `coefficients` of the products, and the degrees of freedom of each."""

    deviance: float
    coefficients: np.ndarray
    dof: np.ndarray


def fit_pair_effects(
    design: Design,
    smoothers: Mapping[int, MainEffectSmoother],
    effects: Mapping[int, np.ndarray],
    partial_residual: np.ndarray,
    other_dof: float,
    is_rich: bool,
) -> PairEffects | None:
    """Fit the pair components of one output, or return None if the rows show none.

    Parameters
    ----------
    design
        The rows.
    smoothers, effects
        By column, its smoother and its main effect of shape (cells,). The columns of `effects` are
        independent.
    partial_residual
        Shape (rows,). The output less all main effects.
    other_dof
        The degrees of freedom of the main effects.
    is_rich
        Whether to try the richer model too, which triples the time.
    """
    centered = {index: effect - smoothers[index].mass @ effect for index, effect in effects.items()}
    variances = {index: smoothers[index].mass @ centered[index] ** 2 for index in effects}
    columns = [index for index in effects if variances[index] > MIN_VARIANCE]
    columns = sorted(columns, key=lambda index: -round(variances[index], 12))[:MAX_PRODUCT_INPUTS]
    if len(columns) < 2:
        return None
    factors = {
        index: _build_factors(smoothers[index], centered[index] / np.sqrt(variances[index]))
        for index in columns
    }
    products = [_Product(*pair) for pair in combinations(columns, 2)]
    if is_rich:
        products += [
            _Product(*pair, *factor_pair)
            for pair in combinations(columns[:MAX_RICH_INPUTS], 2)
            for factor_pair in RICH_FACTOR_PAIRS
        ]
    row_factors = {index: factors[index].T.take(smoothers[index].cells, 1) for index in columns}
    features = np.empty((len(products), design.row_count))
    for feature, (i, j, a, b) in zip(features, products, strict=True):
        np.multiply(row_factors[i][a], row_factors[j][b], out=feature)

    fit = _fit_ridge(design, features, partial_residual, products, variances, other_dof)
    if fit is None:
        return None
    components = _collect_components(smoothers, factors, products, fit)
    return PairEffects(components, fit.coefficients @ features)


def _build_factors(smoother: MainEffectSmoother, effect: np.ndarray) -> np.ndarray:
    """Return the standardized `effect`, z and z^2, orthogonalized under P, as (cells, 3)."""
    mass = smoother.mass
    factors = [effect]
    for power in (1, 2):
        factor = smoother.smoother.z**power
        factor = factor - mass @ factor
        for previous in factors:
            covariance = mass @ (factor * previous)
            factor = factor - previous * covariance / (mass @ previous**2 + MIN_VARIANCE)
        factors.append(factor / np.sqrt(max(mass @ factor**2, MIN_FACTOR_VARIANCE)))
    return np.transpose(factors)


def _fit_ridge(
    design: Design,
    features: np.ndarray,
    y: np.ndarray,
    products: list[_Product],
    variances: Mapping[int, float],
    other_dof: float,
) -> _RidgeFit | None:
    """Return the ridge regression of `y` whose prior has the largest marginal likelihood.

    `features` has shape (products, rows). None means that no interaction is the likeliest.
    """
    weights = np.ones(y.size) if design.weights is None else design.weights
    weighted = features if design.weights is None else features * weights
    means = features @ weights / y.size
    gram = weighted @ features.T / y.size - np.outer(means, means)
    moments = weighted @ y / y.size - means * (weights @ y) / y.size
    mean_square = weights @ y**2 / y.size
    sample_size = design.effective_sample_size
    residual_size = max(sample_size * (1 - other_dof / y.size), 1)

    best = None
    for prior_root in _list_prior_roots(products, variances):
        eigenvalues, eigenvectors = np.linalg.eigh(prior_root.T @ gram @ prior_root)
        eigenvalues = eigenvalues.clip(min=0)
        basis = prior_root @ eigenvectors
        projections = moments @ basis
        ratios = SIGNAL_TO_NOISE_RATIOS[:, None] / sample_size
        gains = ratios * sample_size / (1 + ratios * sample_size * eigenvalues)
        explained_fractions = gains @ projections**2 / (mean_square + 1e-300)
        # Minus twice the log marginal likelihood, over that of no interaction.
        deviances = residual_size * np.log(np.maximum(1 - explained_fractions, 1e-12))
        deviances += np.log1p(ratios * sample_size * eigenvalues).sum(axis=1)
        index = deviances.argmin()
        if deviances[index] < (0 if best is None else best.deviance):
            shrinkage = gains[index] * eigenvalues
            # The diagonal of 2 H - H^2, for the matrix H that maps true coefficients to fitted.
            dof = ((basis * gains[index] * (2 - shrinkage)) * (gram @ basis)).sum(axis=1)
            coefficients = basis @ (gains[index] * projections)
            best = _RidgeFit(deviances[index], coefficients, dof * y.size / sample_size)
    return best


def _list_prior_roots(products: list[_Product], variances: Mapping[int, float]) -> list[np.ndarray]:
    """Return a square root R of each prior covariance R R' of the coefficients of `products`."""
    strengths = np.array([variances[i] * variances[j] for i, j, _, _ in products])
    rich_factor_counts = np.array([(a > 0) + (b > 0) for _, _, a, b in products])
    is_plain = rich_factor_counts == 0
    tukey_direction = is_plain * np.sqrt(strengths / strengths[is_plain].sum())
    pair_variances = strengths**PRIOR_EXPONENT / (strengths[is_plain] ** PRIOR_EXPONENT).sum()
    roots = []
    for plain_ratio, rich_ratio in PRIOR_RATIOS:
        if rich_ratio and is_plain.all():
            continue
        prior_variances = plain_ratio * pair_variances * rich_ratio**rich_factor_counts
        separate = np.diag(np.sqrt(prior_variances))[:, prior_variances > 0]
        roots.append(np.column_stack([tukey_direction, separate]))
    return roots


def _collect_components(
    smoothers: Mapping[int, MainEffectSmoother],
    factors: Mapping[int, np.ndarray],
    products: list[_Product],
    fit: _RidgeFit,
) -> dict[tuple[int, ...], PairComponent]:
    """Group the fitted `products` by their pair of columns."""
    position_by_pair = {pair: position for position, pair in enumerate(combinations(factors, 2))}
    positions = [position_by_pair[product[:2]] for product in products]
    _, _, first_factors, second_factors = zip(*products, strict=True)
    coefficients = np.zeros((len(position_by_pair), 3, 3))
    coefficients[positions, first_factors, second_factors] = fit.coefficients
    dof = np.bincount(positions, fit.dof)

    # Shape (columns, 2, 3): the variance of each factor, and how much of it may be hidden.
    factor_variances = np.array(
        [
            [
                smoothers[index].mass @ factor**2,
                smoothers[index].bound_binning_loss(factor.T)
                + smoothers[index].bound_tail_error(factor.T),
            ]
            for index, factor in factors.items()
        ]
    )
    first, second = np.triu_indices(len(factors), k=1)
    variances = factor_variances[first] @ coefficients**2 @ factor_variances[second].mT
    return {
        tuple(sorted((i, j))): PairComponent(
            cells=(smoothers[i].cells, smoothers[j].cells),
            factors=(factors[i], factors[j]),
            coefficients=coefficients[position],
            variance=variances[position, 0, 0],
            dof=dof[position],
            bias_bound=variances[position, 0, 1] + variances[position, 1, 0],
        )
        for (i, j), position in position_by_pair.items()
    }
