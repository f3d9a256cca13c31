"""Parametric families of bivariate copulas, parametrized by Kendall's tau.

A family is given by its h-function, h(v | u) = P(V <= v | U = u), and by the inverse in v, which
solves h(v | u) = w. Every family is exchangeable in U and V.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

type Tau = np.ndarray | float


@dataclass(frozen=True)
class CopulaFamily:
    """A one-parameter family of exchangeable copulas.

    Attributes
    ----------
    name
        The usual name of the family.
    conditional_cdf
        Maps `(tau, u, v)` to h(v | u). The arguments broadcast.
    conditional_ppf
        Maps `(tau, u, w)` to the v for which h(v | u) = w.
    is_radially_symmetric
        Whether (1 - U, 1 - V) has the same copula as (U, V).
    """

    name: str
    conditional_cdf: Callable[[Tau, np.ndarray, np.ndarray], np.ndarray]
    conditional_ppf: Callable[[Tau, np.ndarray, np.ndarray], np.ndarray]
    is_radially_symmetric: bool


def convert_tau_to_correlation(tau: Tau) -> Tau:
    """Return the correlation rho of the Gaussian or Student copula that has Kendall's `tau`."""
    return np.sin(np.pi / 2 * tau)


def _compute_gaussian_cdf(tau: Tau, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    rho = convert_tau_to_correlation(tau)
    return special.ndtr((special.ndtri(v) - rho * special.ndtri(u)) / np.sqrt(1 - rho**2))


def _compute_gaussian_ppf(tau: Tau, u: np.ndarray, w: np.ndarray) -> np.ndarray:
    rho = convert_tau_to_correlation(tau)
    return special.ndtr(rho * special.ndtri(u) + np.sqrt(1 - rho**2) * special.ndtri(w))


def _condition_student_score(
    degrees: float, tau: Tau, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the location and scale of V's t score given `u`, which has one more degree."""
    rho = convert_tau_to_correlation(tau)
    u_score = special.stdtrit(degrees, u)
    scale = np.sqrt((degrees + u_score**2) * (1 - rho**2) / (degrees + 1))
    return rho * u_score, scale


def _compute_student_cdf(degrees: float, tau: Tau, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    location, scale = _condition_student_score(degrees, tau, u)
    return special.stdtr(degrees + 1, (special.stdtrit(degrees, v) - location) / scale)


def _compute_student_ppf(degrees: float, tau: Tau, u: np.ndarray, w: np.ndarray) -> np.ndarray:
    location, scale = _condition_student_score(degrees, tau, u)
    return special.stdtr(degrees, location + scale * special.stdtrit(degrees + 1, w))


def build_student_family(degrees_of_freedom: float) -> CopulaFamily:
    """Return the family of Student t copulas with fixed `degrees_of_freedom`."""
    return CopulaFamily(
        "Student",
        partial(_compute_student_cdf, degrees_of_freedom),
        partial(_compute_student_ppf, degrees_of_freedom),
        is_radially_symmetric=True,
    )


def _approximate_frank_theta(tau: Tau) -> Tau:
    """Return Frank's parameter theta, with an error of at most 0.01 in `tau`."""
    theta = 9 * tau / (1 - tau**2) ** 0.85
    return np.copysign(np.maximum(np.abs(theta), 1e-6), theta)  # The formulas are 0 / 0 at 0.


def _compute_frank_cdf(tau: Tau, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    theta = _approximate_frank_theta(tau)
    odds_above = np.exp(theta * (u - v)) * np.expm1(-theta * (1 - v)) / np.expm1(-theta * v)
    return 1 / (1 + odds_above)


def _compute_frank_ppf(tau: Tau, u: np.ndarray, w: np.ndarray) -> np.ndarray:
    theta = _approximate_frank_theta(tau)
    offset = (1 - w) * np.exp(-theta * u)
    return np.log((offset + w) / (offset + w * np.exp(-theta))) / theta


def _compute_clayton_cdf(tau: Tau, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    theta = 2 * tau / (1 - tau)
    return np.maximum(1 + (u / v) ** theta - u**theta, 0) ** (-1 - 1 / theta)


def _compute_clayton_ppf(tau: Tau, u: np.ndarray, w: np.ndarray) -> np.ndarray:
    theta = 2 * tau / (1 - tau)
    return u * (w ** (-theta / (1 + theta)) - 1 + u**theta) ** (-1 / theta)


def _compute_gumbel_cdf(tau: Tau, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return exp(x - z) (x / z)^(theta - 1), where x = -log u and z = -log C(u, v)."""
    theta = 1 / (1 - tau)
    x = -np.log(u)
    z = (x**theta + (-np.log(v)) ** theta) ** (1 / theta)
    return np.exp(x - z) * (x / z) ** (theta - 1)


def _compute_gumbel_ppf(tau: Tau, u: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Solve the formula of `_compute_gumbel_cdf` for z by the Wright omega function, then for v."""
    theta = 1 / (1 - tau)
    x = -np.log(u)
    z = (theta - 1) * special.wrightomega((x - np.log(w)) / (theta - 1) + np.log(x / (theta - 1)))
    return np.exp(-(np.maximum(z**theta - x**theta, 0) ** (1 / theta)))


GAUSSIAN = CopulaFamily(
    "Gaussian", _compute_gaussian_cdf, _compute_gaussian_ppf, is_radially_symmetric=True
)
STUDENT = build_student_family(4)
FRANK = CopulaFamily("Frank", _compute_frank_cdf, _compute_frank_ppf, is_radially_symmetric=True)
CLAYTON = CopulaFamily(
    "Clayton", _compute_clayton_cdf, _compute_clayton_ppf, is_radially_symmetric=False
)
GUMBEL = CopulaFamily(
    "Gumbel", _compute_gumbel_cdf, _compute_gumbel_ppf, is_radially_symmetric=False
)
