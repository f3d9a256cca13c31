r"""The univariate basis of one input: the leading eigenfunctions of a kernel.

For an input with the distribution P and a kernel K, the basis functions are a straight line and
then the leading solutions of

.. math:: \int K(x, x') \, \psi(x') \, dP(x') = \lambda \, \psi(x)

in the orthogonal complement of the constant and that line (a Karhunen-Loeve basis). They are
computed on knots, interpolated linearly, and made centered and orthonormal under P.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from salib_kernel.distributions.marginal import BinLocator, DiscretizedDistribution, locate_bins
from salib_kernel.kernels import DiscreteTriangular, Matern52

# In standard deviations. It is long, because the decay of the prior sets the smoothness.
MATERN_LENGTH_SCALE = 2.0
# The variance of each linear kernel that is added, so that straight lines come first.
LINEAR_KERNEL_VARIANCE = 0.5
# Matern eigenfunctions flatten at the ends of the range. Adding a polynomial kernel, whose variance
# decays as a power of the degree, cuts the error on smooth models from 0.001 to under 0.0001.
POLYNOMIAL_KERNEL_DEGREE = 10
POLYNOMIAL_KERNEL_DECAY = 5.0
# With an arm that spans all levels, a bandwidth below 2 keeps the centered kernel of full rank.
TRIANGULAR_BANDWIDTH = 1.7
# With this many knots for each function, linear interpolation follows even the roughest.
KNOTS_PER_FUNCTION = 5
# A discrete input with more levels is interpolated, unless it has a nominal part.
MAX_LEVELS = 256
# At most this many levels have effects of their own, since the cost of a fit is cubic in their
# number. Rarer categories share one knot.
MAX_NOMINAL_LEVELS = 1024
# The leading functions of a "mixed" input are its smooth part, and the others its nominal part.
SMOOTH_FUNCTION_COUNT = 8

# If an input's correlation with its natural scale is below this, that scale is a basis function.
MAX_SKEWED_CORRELATION = 0.99
# If it is below this, polynomials through the levels of a design are in the natural scale.
MAX_VERY_SKEWED_CORRELATION = 0.9
# The natural scale is a shifted logarithm if the quantile skewness exceeds this in absolute value.
MAX_SYMMETRIC_SKEWNESS = 0.05
# Beyond about this many standard deviations the natural scale grows only logarithmically.
TAIL_COMPRESSION_SCALE = 6.0
# Between this quantile and 0, the logarithm is continued along its tangent.
LOG_CUTOFF_QUANTILE = 1e-4
# Over a range below this fraction of its magnitude, an input is nearly linear in its logarithm.
MIN_LOG_RELATIVE_RANGE = 0.01
# The slope of extrapolation is that of the chord over this fraction of the range, at either end.
# The slope between the last two knots alone is erratic.
EXTRAPOLATION_CHORD_FRACTION = 0.1


class KnotPositions(NamedTuple):
    """The positions of some points among the knots of a `Basis`. Both arrays have shape (rows,).

    Attributes
    ----------
    segments
        The number of knots at or below each point. The first and the last segment extrapolate.
    fractions
        The distance from the segment's start, or from the first knot, over the segment's width.
    """

    segments: np.ndarray
    fractions: np.ndarray


class _SegmentTable(NamedTuple):
    """A value at the start of each segment and its increment over one width, as (..., segments)."""

    starts: np.ndarray
    increments: np.ndarray


@dataclass(frozen=True, eq=False)
class Basis:
    """Piecewise linear functions of one input, which are extrapolated linearly.

    Attributes
    ----------
    knots
        Shape (knots,), increasing.
    knot_values
        Shape (knots, functions).
    """

    knots: np.ndarray
    knot_values: np.ndarray

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.knot_values.shape[1]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the values at `x`, of shape (functions, rows)."""
        return _interpolate(self.locate_points(x), self._table)

    def evaluate_float32(self, x: np.ndarray, positions: KnotPositions | None = None) -> np.ndarray:
        """Evaluate in single precision, which is ample for sampling and twice as fast."""
        return _interpolate(positions or self.locate_points(x), self._float32_table)

    def locate_points(self, x: np.ndarray) -> KnotPositions:
        """Return the positions of `x`. They serve every basis that has the same knots."""
        segments = self._locator(x)
        starts, widths = self._knot_table
        return KnotPositions(segments, (x - starts.take(segments)) / widths.take(segments))

    def combine_functions(self, weights: np.ndarray) -> Self:
        """Return the linear combinations whose coefficients are the columns of `weights`."""
        return replace(self, knot_values=self.knot_values @ weights)

    @cached_property
    def _locator(self) -> BinLocator:
        return BinLocator(self.knots)

    @cached_property
    def _knot_table(self) -> _SegmentTable:
        chord_width = EXTRAPOLATION_CHORD_FRACTION * (self.knots[-1] - self.knots[0])
        widths = np.concatenate([[chord_width], np.diff(self.knots), [chord_width]])
        return _SegmentTable(np.concatenate([self.knots[:1], self.knots]), widths)

    @cached_property
    def _table(self) -> _SegmentTable:
        values = self.knot_values
        chord_width = self._knot_table.increments[0]
        chord_ends = self.knots[[0, -1]] + [chord_width, -chord_width]
        segments, fractions = self.locate_points(chord_ends)
        # Rounding can put the end of a chord on the last knot, where no segment starts.
        intervals = segments.clip(max=self.knots.size - 1) - 1
        differences = np.diff(values, axis=0)
        lower_end, upper_end = values[segments - 1] + fractions[:, None] * differences[intervals]
        starts = np.concatenate([values[:1], values])
        increments = np.concatenate([lower_end - values[:1], differences, values[-1:] - upper_end])
        return _SegmentTable(np.ascontiguousarray(starts.T), np.ascontiguousarray(increments.T))

    @cached_property
    def _float32_table(self) -> _SegmentTable:
        starts, increments = self._table
        return _SegmentTable(starts.astype(np.float32), increments.astype(np.float32))


def _interpolate(positions: KnotPositions, table: _SegmentTable) -> np.ndarray:
    """Return the functions of `table` at `positions`, with shape (functions, rows)."""
    # No index is out of range, and "wrap" is the fastest mode.
    values = table.increments.take(positions.segments, axis=1, mode="wrap")
    values *= positions.fractions.astype(values.dtype, copy=False)
    values += table.starts.take(positions.segments, axis=1, mode="wrap")
    return values


def build_interpolation_matrix(knots: np.ndarray, x: np.ndarray) -> sparse.csr_array:
    """Return the matrix of linear interpolation, which is constant outside the knots.

    Parameters
    ----------
    knots
        Shape (knots,), increasing.
    x
        Shape (rows,).

    Returns
    -------
    scipy.sparse.csr_array
        Shape (rows, knots). Column k holds the hat function of knot k, and each row sums to 1.
    """
    intervals = locate_bins(knots[1:-1], x)
    fractions = ((x - knots[intervals]) / np.diff(knots)[intervals]).clip(0, 1)
    weights = np.stack([1 - fractions, fractions], axis=1).ravel()
    knot_indices = np.stack([intervals, intervals + 1], axis=1).ravel()
    row_starts = np.arange(0, 2 * x.size + 1, 2)
    return sparse.csr_array((weights, knot_indices, row_starts), (x.size, knots.size))


def _compute_cutoff_quantiles(distribution: DiscretizedDistribution) -> np.ndarray:
    return distribution.compute_quantiles(np.array([LOG_CUTOFF_QUANTILE, 1 - LOG_CUTOFF_QUANTILE]))


def has_logarithm(distribution: DiscretizedDistribution) -> bool:
    """Return whether nearly all mass has one sign, and the logarithm is nonlinear over it."""
    lower, upper = _compute_cutoff_quantiles(distribution)
    has_one_sign = lower > 0 or upper < 0
    is_wide = upper - lower > MIN_LOG_RELATIVE_RANGE * abs(upper)
    return bool(distribution.nodes.size > 2 and has_one_sign and is_wide)


def compute_natural_scale(
    distribution: DiscretizedDistribution, is_logarithmic: bool = False
) -> np.ndarray:
    """Return an increasing transform of the input that makes its distribution roughly symmetric.

    The transform is ``log|x - c|``, where the shift c makes the 2.5%, 50% and 97.5% quantiles
    evenly spaced. That is log(x) for a lognormal input, and nearly so for a log-uniform one. A
    nearly symmetric input keeps its scale. An arcsinh then compresses the far tails.

    Parameters
    ----------
    distribution
        The distribution of the input.
    is_logarithmic
        Whether to use ``log|x|`` instead. `has_logarithm` must then hold.

    Returns
    -------
    numpy.ndarray
        Shape (nodes,). The transformed nodes, with mean 0 and variance 1 under `distribution`.
    """
    if is_logarithmic:
        return _compute_log_scale(distribution)
    scale = distribution.standardize_values(distribution.nodes)
    lower, median, upper = np.interp([0.025, 0.5, 0.975], distribution.ranks, scale)
    asymmetry = (upper - median) - (median - lower)
    if abs(asymmetry) > MAX_SYMMETRIC_SKEWNESS * (upper - lower):
        # This solves (median - c)**2 = (lower - c) * (upper - c).
        shift = (lower * upper - median**2) / asymmetry
        is_outside_support = shift < scale[0] or shift > scale[-1]
        if not is_outside_support:  # The logarithm would be singular.
            shift = scale[0] - 0.01 if asymmetry > 0 else scale[-1] + 0.01
        logarithms = np.sign(asymmetry) * np.log(np.abs(scale - shift))
        scale = distribution.standardize_values(logarithms)
    return distribution.standardize_values(np.arcsinh(scale / TAIL_COMPRESSION_SCALE))


def _compute_log_scale(distribution: DiscretizedDistribution) -> np.ndarray:
    """Return the standardized, increasing logarithm of the nodes, which is linear near 0."""
    quantiles = _compute_cutoff_quantiles(distribution)
    cutoff = quantiles[np.abs(quantiles).argmin()]
    ratios = distribution.nodes / cutoff
    logarithms = np.log(ratios.clip(min=1)) + (ratios - 1).clip(max=0)
    return distribution.standardize_values(np.sign(quantiles[0]) * logarithms)


# Distributions hash by identity. Inputs with one declared distribution share a basis, as do the
# fits to several outputs.
@lru_cache(maxsize=512)
def build_eigenbasis(
    distribution: DiscretizedDistribution,
    kind: str,
    size: int,
    node_range: tuple[int, int] | None = None,
) -> Basis:
    """Build the orthonormal basis of one input, with the smoothest function first.

    A continuous input has the kernel of `_build_continuous_kernel`, and a discrete input the
    discrete triangular kernel. A mixed input is a discrete one with a nominal part, and has all the
    eigenfunctions of that kernel. A categorical input has a full set of contrasts, which are
    eigenfunctions of the nominal kernel if the levels have equal mass.

    Parameters
    ----------
    distribution
        The distribution of the input.
    kind
        One of "continuous", "discrete", "mixed" and "categorical".
    size
        The largest number of functions. It is doubled for a discrete input with at most
        `MAX_LEVELS` levels, and ignored for a mixed or categorical input.
    node_range
        For such a discrete input, the (start, stop) of the nodes that serve as knots. The functions
        are linear outside them. By default all nodes are knots.

    Returns
    -------
    Basis
    """
    nodes = distribution.nodes
    if kind == "categorical":
        knots = nodes[:MAX_NOMINAL_LEVELS]
        indicators = np.eye(knots.size, knots.size - 1)
        return _orthonormalize_basis(Basis(knots, indicators), distribution)

    natural_scale = compute_natural_scale(distribution)
    if kind == "mixed" or (kind == "discrete" and nodes.size <= MAX_LEVELS):
        knots = nodes if node_range is None else nodes[slice(*node_range)]
        size = knots.size if kind == "mixed" else 2 * size
        levels = np.arange(knots.size)
        gram = DiscreteTriangular(knots.size - 1, TRIANGULAR_BANDWIDTH)(levels[:, None] - levels)
    else:
        knot_count = KNOTS_PER_FUNCTION * size + 1
        knots, gram = _build_continuous_kernel(distribution, natural_scale, knot_count)
    size = min(size, knots.size - 1)

    # The straight line is itself a basis function, so that a linear effect needs no other.
    linear_scale = distribution.standardize_values(nodes)
    correlation = distribution.mass @ (natural_scale * linear_scale)
    trends = [linear_scale]
    if kind == "continuous" and correlation < MAX_SKEWED_CORRELATION:
        trends = [natural_scale, linear_scale]
    trend_values = np.array([np.interp(knots, nodes, trend) for trend in trends[:size]]).T

    knot_mass = distribution.mass @ build_interpolation_matrix(knots, nodes)
    eigenfunction_count = size - trend_values.shape[1]
    eigenfunctions = _compute_eigenfunctions(gram, knot_mass, trend_values, eigenfunction_count)
    return _orthonormalize_basis(Basis(knots, np.c_[trend_values, eigenfunctions]), distribution)


def _compute_eigenfunctions(
    gram: np.ndarray, knot_mass: np.ndarray, trend_values: np.ndarray, count: int
) -> np.ndarray:
    """Solve the kernel's eigenproblem on the knots, by the Nystrom method.

    Parameters
    ----------
    gram
        Shape (knots, knots). The kernel at the knots.
    knot_mass
        Shape (knots,). The probability mass of each knot.
    trend_values
        Shape (knots, trends). These functions and the constant are projected out of the kernel.
    count
        The number of eigenfunctions.

    Returns
    -------
    numpy.ndarray
        Shape (knots, count), by decreasing eigenvalue.
    """
    knot_count = knot_mass.size
    root_mass = np.sqrt(knot_mass)
    trend_span = np.linalg.qr(np.c_[root_mass, root_mass[:, None] * trend_values]).Q
    projector = np.eye(knot_count) - trend_span @ trend_span.T
    weighted_gram = root_mass[:, None] * gram * root_mass
    eigenvectors = np.linalg.eigh(projector @ weighted_gram @ projector).eigenvectors
    leading = eigenvectors[:, ::-1][:, :count]
    # Fix each arbitrary sign by the inner product with a vector that is neither even nor odd.
    reference = np.exp(np.linspace(0, 1, knot_count))
    leading = leading * np.sign(reference @ leading + 1e-300)
    return leading / root_mass[:, None]


def _build_continuous_kernel(
    distribution: DiscretizedDistribution, natural_scale: np.ndarray, knot_count: int
) -> tuple[np.ndarray, np.ndarray]:
    r"""Choose the knots of a continuous input, and evaluate its kernel on them.

    Let z be the standardized input, g its natural scale, F its distribution function, and
    :math:`s = (\sqrt{12} F + g) / 2` the mean of two scales of unit variance. The kernel is

    .. math::

        K(x, x') = \operatorname{Matern}_{5/2}(s - s') + c \, (z z' + g g')
            + \sum_k k^{-a} L_k(F) L_k(F'),

    where :math:`L_k` are the orthonormal Legendre polynomials on [0, 1], c is
    `LINEAR_KERNEL_VARIANCE`, and a is `POLYNOMIAL_KERNEL_DECAY`.

    Parameters
    ----------
    distribution
        The distribution of the input.
    natural_scale
        Shape (nodes,). The values of g.
    knot_count
        The largest number of knots.

    Returns
    -------
    knots : numpy.ndarray
        Shape (knots,). Nodes that are about evenly spaced in s.
    gram : numpy.ndarray
        Shape (knots, knots).
    """
    s = (distribution.ranks * np.sqrt(12) + natural_scale) / 2
    fractional_indices = np.interp(np.linspace(s[0], s[-1], knot_count), s, np.arange(s.size))
    # The middle knot of a symmetric distribution lies halfway between two nodes. The offset breaks
    # that tie, which rounding error would otherwise decide.
    knot_indices = np.unique(np.round(fractional_indices + 1e-3).astype(int))
    gram = Matern52(MATERN_LENGTH_SCALE)(s[knot_indices, None] - s[knot_indices])

    linear_scale = distribution.standardize_values(distribution.nodes)
    for trend in (linear_scale[knot_indices], natural_scale[knot_indices]):
        gram += LINEAR_KERNEL_VARIANCE * np.outer(trend, trend)

    degrees = np.arange(1.0, POLYNOMIAL_KERNEL_DEGREE + 1)
    centered_ranks = 2 * distribution.ranks[knot_indices] - 1
    legendre = np.polynomial.legendre.legvander(centered_ranks, POLYNOMIAL_KERNEL_DEGREE)[:, 1:]
    gram += (legendre * (2 * degrees + 1) * degrees**-POLYNOMIAL_KERNEL_DECAY) @ legendre.T
    return distribution.nodes[knot_indices], gram


@lru_cache(maxsize=512)
def build_polynomial_basis(distribution: DiscretizedDistribution, degree: int) -> Basis:
    """Build the orthonormal polynomials of an input that a design restricts to a few levels.

    They are polynomials in the input itself or, if it is very skewed, in its natural scale.

    Parameters
    ----------
    distribution
        The continuous distribution of the input.
    degree
        The highest degree. It is the number of levels minus 1, since they identify no more.

    Returns
    -------
    Basis
    """
    nodes = distribution.nodes
    natural_scale = compute_natural_scale(distribution)
    linear_scale = distribution.standardize_values(nodes)
    correlation = distribution.mass @ (natural_scale * linear_scale)
    is_very_skewed = correlation < MAX_VERY_SKEWED_CORRELATION
    scale = natural_scale if is_very_skewed else linear_scale

    chebyshev = np.polynomial.chebyshev.chebvander(scale / np.abs(scale).max(), degree)[:, 1:]
    root_mass = np.sqrt(distribution.mass)[:, None]
    polynomials = np.linalg.qr(np.c_[root_mass, root_mass * chebyshev]).Q[:, 1:] / root_mass
    # The knots are every fourth node, and the last.
    knot_indices = np.unique(np.r_[np.arange(0, nodes.size, 4), nodes.size - 1])
    basis = Basis(nodes[knot_indices], polynomials[knot_indices])
    return _orthonormalize_basis(basis, distribution)


def _orthonormalize_basis(basis: Basis, distribution: DiscretizedDistribution) -> Basis:
    """Center the functions and apply Gram-Schmidt, by a Cholesky factor of their covariance.

    This is done on the interpolated functions, so that variances are exact sums of squares.
    """
    node_values = basis(distribution.nodes)
    means = node_values @ distribution.mass
    centered = node_values - means[:, None]
    cholesky_factor = np.linalg.cholesky((centered * distribution.mass) @ centered.T)
    whitened = linalg.solve_triangular(cholesky_factor, (basis.knot_values - means).T, lower=True)
    return Basis(basis.knots, np.ascontiguousarray(whitened.T))
