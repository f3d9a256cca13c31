"""Kernels: immutable objects that are called on an array of offsets from their center."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError

__all__ = [
    "DiscreteTriangular",
    "Epanechnikov",
    "Gaussian",
    "Kernel",
    "Matern52",
    "Nominal",
    "Product",
    "RadialEpanechnikov",
    "RadialOrder4",
]


def _require_positive_bandwidth(bandwidth: float) -> None:
    """Raise `InputError` unless `bandwidth` is positive and finite."""
    if not 0 < bandwidth < math.inf:
        raise InputError(f"bandwidth must be a finite number above 0, got {bandwidth}.")


def _require_integer(name: str, value: int, minimum: int) -> None:
    """Raise `InputError` unless the parameter `name` is an integer of at least `minimum`."""
    if not isinstance(value, int | np.integer) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, got {value!r}.")


@dataclass(frozen=True)
class DiscreteTriangular:
    r"""Symmetric triangular kernel on the integers, as in Senga Kiessé and Andrianandraina.

    .. math::
        K(k) = \frac{(a + 1)^h - |k|^h}{P}, \quad |k| \le a, \qquad
        P = (2a + 1)(a + 1)^h - 2 \sum_{k=1}^a k^h

    Attributes
    ----------
    arm
        :math:`a`, the largest offset in the support.
    bandwidth
        :math:`h`. The kernel is a point mass at :math:`h = 0`, and tends to the uniform
        distribution on :math:`2a + 1` points as :math:`h` grows.

    Examples
    --------
    >>> DiscreteTriangular(arm=1, bandwidth=1.0)(np.arange(-2, 3))
    array([0.  , 0.25, 0.5 , 0.25, 0.  ])
    """

    arm: int
    bandwidth: float

    def __post_init__(self) -> None:
        _require_integer("arm", self.arm, minimum=0)
        if not self.bandwidth >= 0:
            raise InputError(f"bandwidth must be at least 0, got {self.bandwidth}.")

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        normalizing_constant = self._evaluate_unnormalized(self._support).sum()
        return self._evaluate_unnormalized(offset) / normalizing_constant

    @property
    def modal_probability(self) -> float:
        """The mass at offset 0."""
        return float(self(0))

    @property
    def variance(self) -> float:
        """The variance of the offset."""
        return float(self._support**2 @ self(self._support))

    @property
    def expansion_coefficients(self) -> np.ndarray:
        r""":math:`w_k = \log((a + 1) / k)` in :math:`K(k) = h w_k + O(h^2)`, for k = 1..a."""
        return np.log((self.arm + 1) / np.arange(1, self.arm + 1))

    @property
    def A(self) -> float:
        r""":math:`A(a) = \sum w_k`: the modal probability is :math:`1 - 2hA + O(h^2)`."""
        return float(self.expansion_coefficients.sum())

    @property
    def V(self) -> float:
        r""":math:`V(a) = \sum k^2 w_k`: the variance is :math:`2hV + O(h^2)`."""
        return float(np.arange(1, self.arm + 1) ** 2 @ self.expansion_coefficients)

    @property
    def _support(self) -> np.ndarray:
        """The offsets from -`arm` to `arm`."""
        return np.arange(-self.arm, self.arm + 1)

    def _evaluate_unnormalized(self, offset: ArrayLike) -> np.ndarray:
        """Return 1 - (|k| / (a + 1))^h within the support, and 0 outside it.

        This form of the numerator neither overflows at large h nor cancels at small h.
        """
        relative_offset = np.abs(np.asarray(offset, dtype=float)) / (self.arm + 1)
        is_center = relative_offset == 0
        is_on_arm = (relative_offset > 0) & (relative_offset < 1)
        # The placeholder 0.5 keeps the logarithm finite where its value is not used.
        log_offset = np.log(np.where(is_on_arm, relative_offset, 0.5))
        arm_values = -np.expm1(self.bandwidth * log_offset)
        return np.where(is_on_arm, arm_values, is_center)


@dataclass(frozen=True)
class Gaussian:
    r"""Normal density whose standard deviation is `bandwidth` :math:`h`.

    .. math:: K(u) = \exp(-u^2 / 2h^2) / (h \sqrt{2\pi})

    Examples
    --------
    >>> Gaussian(bandwidth=2.0)([0.0, 2.0]).round(3)
    array([0.199, 0.121])
    """

    bandwidth: float

    def __post_init__(self) -> None:
        _require_positive_bandwidth(self.bandwidth)

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        z_score = np.asarray(offset) / self.bandwidth
        return np.exp(-0.5 * z_score * z_score) / (self.bandwidth * math.sqrt(2 * math.pi))


@dataclass(frozen=True)
class Epanechnikov:
    r"""Parabolic density whose half-width is `bandwidth` :math:`h`.

    .. math:: K(u) = \frac{3}{4h} \max(1 - u^2 / h^2, 0)

    Examples
    --------
    >>> Epanechnikov(bandwidth=1.0)([0.0, 0.5, 1.0])
    array([0.75  , 0.5625, 0.    ])
    """

    bandwidth: float

    def __post_init__(self) -> None:
        _require_positive_bandwidth(self.bandwidth)

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        return RadialEpanechnikov(1, self.bandwidth).evaluate_profile(np.abs(np.asarray(offset)))


@dataclass(frozen=True)
class Nominal:
    r"""Aitchison-Aitken kernel on :math:`L` unordered `levels`; offset 0 is the same level.

    .. math:: K(0) = 1 - h, \qquad K(k) = h / (L - 1), \quad k \ne 0

    Attributes
    ----------
    levels
        :math:`L`, the number of levels.
    bandwidth
        :math:`h`, from 0 (no smoothing) to :math:`(L - 1) / L` (equal weight on all levels).

    Examples
    --------
    >>> Nominal(levels=3, bandwidth=0.2)(np.array([0, 1, -2]))
    array([0.8, 0.1, 0.1])
    """

    levels: int
    bandwidth: float

    def __post_init__(self) -> None:
        _require_integer("levels", self.levels, minimum=1)
        max_bandwidth = (self.levels - 1) / self.levels
        is_in_range = 0 <= self.bandwidth <= max_bandwidth
        if not (is_in_range or math.isclose(self.bandwidth, max_bandwidth)):
            raise InputError(
                f"bandwidth must be from 0 to {max_bandwidth:.6g} with {self.levels} levels, "
                f"got {self.bandwidth}."
            )

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        other_level_mass = self.bandwidth / max(self.levels - 1, 1)
        return np.where(np.asarray(offset) == 0, 1.0 - self.bandwidth, other_level_mass)


@dataclass(frozen=True)
class Matern52:
    r"""Matern covariance of smoothness 5/2, whose length scale is `bandwidth` :math:`h`.

    .. math:: K(u) = (1 + r + r^2 / 3) e^{-r}, \quad r = \sqrt{5} |u| / h

    It is a correlation, 1 at offset 0, and not a density.

    Examples
    --------
    >>> Matern52(bandwidth=1.0)([0.0, 1.0]).round(3)
    array([1.   , 0.524])
    """

    bandwidth: float

    def __post_init__(self) -> None:
        _require_positive_bandwidth(self.bandwidth)

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        r = math.sqrt(5) * np.abs(np.asarray(offset)) / self.bandwidth
        return (1 + r + r * r / 3) * np.exp(-r)


Kernel = DiscreteTriangular | Gaussian | Epanechnikov | Nominal | Matern52
"""Any kernel of one input."""


@dataclass(frozen=True)
class Product:
    r"""Product of one kernel per input, called on offsets of shape (..., inputs).

    .. math:: K(u) = \prod_i K_i(u_i)

    Attributes
    ----------
    factors
        The kernel :math:`K_i` of each input.

    Examples
    --------
    >>> float(Product((DiscreteTriangular(1, 1.0), Nominal(2, 0.25)))([1, 0]))
    0.1875
    """

    factors: tuple[Kernel, ...]

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        coordinates = _split_coordinates(offset, len(self.factors))
        factor_values = (
            kernel(coordinate) for kernel, coordinate in zip(self.factors, coordinates, strict=True)
        )
        return np.asarray(math.prod(factor_values))


def _split_coordinates(offset: ArrayLike, dimension: int) -> np.ndarray:
    """Validate `offset` of shape (..., dimension), and return it with shape (dimension, ...)."""
    offset = np.asarray(offset, dtype=float)
    if offset.shape[-1:] != (dimension,):
        raise InputError(
            f"offset must have its {dimension} coordinates on the last axis, got shape "
            f"{offset.shape}."
        )
    return np.moveaxis(offset, -1, 0)


@dataclass(frozen=True)
class Radial:
    """Base class of kernels of unit mass that are a polynomial of the distance within a ball.

    They are called on offsets of shape (..., dimension).

    Attributes
    ----------
    dimension
        :math:`d`, the number of coordinates.
    bandwidth
        :math:`h`, the radius of the support.
    """

    dimension: int
    bandwidth: float

    def __post_init__(self) -> None:
        _require_integer("dimension", self.dimension, minimum=1)
        _require_positive_bandwidth(self.bandwidth)

    def __call__(self, offset: ArrayLike) -> np.ndarray:
        coordinates = _split_coordinates(offset, self.dimension)
        return self.evaluate_profile(np.linalg.norm(coordinates, axis=0))

    @property
    def volume(self) -> float:
        r"""The volume of the support, :math:`V_d h^d = \pi^{d/2} h^d / \Gamma(d/2 + 1)`."""
        d = self.dimension
        return math.pi ** (d / 2) / math.gamma(d / 2 + 1) * self.bandwidth**d

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficients of the polynomial of the distance, in increasing degree."""
        raise NotImplementedError

    def evaluate_profile(self, distance: ArrayLike) -> np.ndarray:
        """Return the kernel at each Euclidean `distance` from its center."""
        is_in_support = np.asarray(distance) < self.bandwidth
        bounded_distance = np.where(is_in_support, distance, 0.0)
        values = np.polynomial.polynomial.polyval(bounded_distance, self.coefficients)
        return np.where(is_in_support, values, 0.0)


class RadialOrder4(Radial):
    r"""Portier and Delyon's radial kernel, whose moments of degree 1 to 3 vanish.

    .. math:: K(u) = \frac{d + 1}{2 V_d h^d} (d + 2 - (d + 3) |u| / h), \quad |u| < h,

    with :math:`V_d` the volume of the unit ball. The kernel is negative for
    :math:`|u| / h > (d + 2) / (d + 3)`, and so a density estimate can be negative too.

    Examples
    --------
    >>> RadialOrder4(dimension=1, bandwidth=1.0).evaluate_profile([0.0, 0.5, 0.875, 1.0])
    array([ 1.5 ,  0.5 , -0.25,  0.  ])
    """

    @property
    def coefficients(self) -> np.ndarray:
        d = self.dimension
        return (d + 1) / (2 * self.volume) * np.array([d + 2, -(d + 3) / self.bandwidth])


class RadialEpanechnikov(Radial):
    r"""The Epanechnikov kernel in :math:`d` dimensions.

    .. math:: K(u) = \frac{d + 2}{2 V_d h^d} \max(1 - |u|^2 / h^2, 0)

    Examples
    --------
    >>> RadialEpanechnikov(dimension=2, bandwidth=1.0)([[0.0, 0.0], [0.6, 0.8]]).round(3)
    array([0.637, 0.   ])
    """

    @property
    def coefficients(self) -> np.ndarray:
        return (self.dimension + 2) / (2 * self.volume) * np.array([1, 0, -(self.bandwidth**-2.0)])
