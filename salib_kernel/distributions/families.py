"""The parametric families that are fitted to a continuous column.

In each family, transform(x) = location + scale * z, where z has a standard distribution with up to
two shape parameters. A shape parameter is a function of a *shape coordinate* that has a uniform
prior on (0, 1). In this module `z` is a standardized value, `u` is a probability, and `shape` holds
the two shape coordinates along its first axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special


class ValueScale(NamedTuple):
    """An increasing transform of a column's values, and its inverse.

    `sign` is that of the values to which it applies, or 0 if it applies to any.
    """

    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    sign: int = 1


IDENTITY = ValueScale(lambda values: values, lambda values: values, sign=0)
LOG = ValueScale(np.log, np.exp)
# The Wilson-Hilferty transform, which makes a gamma distribution approximately normal.
CUBE_ROOT = ValueScale(np.cbrt, lambda values: np.maximum(values, 0) ** 3)


@dataclass(frozen=True)
class StandardDistribution:
    """A distribution with a fixed location and scale.

    Attributes
    ----------
    cdf, ppf
        The distribution function `cdf(z, shape)` and the quantile function `ppf(u, shape)`.
    is_bounded
        Whether the support is bounded below, and whether it is bounded above.
    shape_parameter_count
        The number of shape coordinates that `cdf` and `ppf` use.
    """

    cdf: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ppf: Callable[[np.ndarray, np.ndarray], np.ndarray]
    is_bounded: tuple[bool, bool] = (False, False)
    shape_parameter_count: int = 0


@dataclass(frozen=True)
class Family:
    """A location-scale family on a transform of the values.

    Attributes
    ----------
    name
        The value that results report as `family`. Several families may share it.
    standard
        The distribution of (transform(x) - location) / scale.
    transform
        The transform of the values.
    prior_weight
        Roughly proportional to how often uncertainty studies use the family.
    """

    name: str
    standard: StandardDistribution
    transform: ValueScale
    prior_weight: float

    def __reduce__(self) -> tuple[Callable[[int], Family], tuple[int]]:
        """Pickle by index in `FAMILIES`, since lambdas cannot be pickled."""
        return _get_family, (FAMILIES.index(self),)


def _get_family(index: int) -> Family:
    return FAMILIES[index]


def _compute_triangular_cdf(z: np.ndarray, mode: np.ndarray | float) -> np.ndarray:
    return np.where(z < mode, z**2 / mode, 1 - (1 - z) ** 2 / (1 - mode))


def _compute_triangular_ppf(u: np.ndarray, mode: np.ndarray | float) -> np.ndarray:
    return np.where(u < mode, np.sqrt(u * mode), 1 - np.sqrt((1 - u) * (1 - mode)))


def _compute_lower_truncation(shape: np.ndarray) -> np.ndarray:
    """Return the normal cdf at a lower bound 0 to 3.5 standard deviations below the mean."""
    return special.ndtr(-3.5 * shape[0] ** 0.75)


def _compute_upper_truncation(shape: np.ndarray) -> np.ndarray:
    """Return the normal cdf at an upper bound 0 to 3.5 standard deviations above the mean."""
    return special.ndtr(3.5 * shape[1] ** 0.75)


def _compute_truncated_normal_cdf(
    z: np.ndarray, lower_rank: np.ndarray, upper_rank: np.ndarray | float
) -> np.ndarray:
    return (special.ndtr(z) - lower_rank) / (upper_rank - lower_rank)


def _compute_truncated_normal_ppf(
    u: np.ndarray, lower_rank: np.ndarray, upper_rank: np.ndarray | float
) -> np.ndarray:
    return special.ndtri(lower_rank + u * (upper_rank - lower_rank))


def _compute_student_degrees(shape: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom of Student's t distribution, from 2.5 to 20."""
    return 1 / (0.05 + 0.35 * shape[0])


def _compute_cdf_exponent(shape: np.ndarray) -> np.ndarray:
    """Return the exponent of the exponentiated exponential distribution, from 0.08 to 0.8."""
    return 0.08 * 10 ** shape[0]


def _compute_kumaraswamy_parameters(shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a, from 0.3 to 4.5, and b, from 0.4 to 16."""
    return 0.3 * 15 ** shape[0], 0.4 * 40 ** shape[1]


def _compute_kumaraswamy_cdf(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return 1 - (1 - z^a)^b."""
    a, b = _compute_kumaraswamy_parameters(shape)
    return 1 - (1 - z**a) ** b


def _compute_kumaraswamy_ppf(u: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return (1 - (1 - u)^(1/b))^(1/a)."""
    a, b = _compute_kumaraswamy_parameters(shape)
    return (-np.expm1(np.log1p(-u) / b)) ** (1 / a)


def _compute_tail_index(shape: np.ndarray) -> np.ndarray:
    """Return the extreme value index of a heavy tail, from 0.02 to 1, with a median of 0.26."""
    return 0.02 + 0.98 * shape[0] ** 2


def _compute_pareto_hazard(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return log(1 + index * z) / index, the generalized Pareto cumulative hazard."""
    tail_index = _compute_tail_index(shape)
    return np.log1p(tail_index * z) / tail_index


def _invert_pareto_hazard(hazard: np.ndarray, shape: np.ndarray) -> np.ndarray:
    tail_index = _compute_tail_index(shape)
    return np.expm1(tail_index * hazard) / tail_index


def _reflect_family(family: Family) -> Family:
    """Return the family of -x."""
    standard = family.standard
    transform = family.transform
    reflected_standard = StandardDistribution(
        cdf=lambda z, shape: 1 - standard.cdf(-z, shape),
        ppf=lambda u, shape: -standard.ppf(1 - u, shape),
        is_bounded=standard.is_bounded[::-1],
        shape_parameter_count=standard.shape_parameter_count,
    )
    reflected_transform = ValueScale(
        forward=lambda values: -transform.forward(-values),
        inverse=lambda values: -transform.inverse(-values),
        sign=-transform.sign,
    )
    name = f"reflected {family.name}"
    return Family(name, reflected_standard, reflected_transform, family.prior_weight / 2)


def _compute_normal_mixture_cdf(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Evaluate the cdf of a mixture of two normal distributions with variance 1.

    The minor component has a weight from 0.005 to 0.5, and a mean from 2 to 8 on either side of 0.
    """
    minor_weight = 0.005 * 100 ** shape[0]
    signed_separation = 2 * shape[1] - 1
    minor_z = z - 2 * np.sign(signed_separation) - 6 * signed_separation
    return (1 - minor_weight) * special.ndtr(z) + minor_weight * special.ndtr(minor_z)


def _compute_normal_mixture_ppf(u: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Invert `_compute_normal_mixture_cdf` by bisection on (-16, 16)."""
    z = np.zeros(np.broadcast_shapes(u.shape, shape[0].shape))
    for step in 8 * 0.5 ** np.arange(24):
        z += np.where(_compute_normal_mixture_cdf(z, shape) < u, step, -step)
    return z


UNIFORM = StandardDistribution(
    cdf=lambda z, _: z,
    ppf=lambda u, _: u,
    is_bounded=(True, True),
)
NORMAL = StandardDistribution(
    cdf=lambda z, _: special.ndtr(z),
    ppf=lambda u, _: special.ndtri(u),
)
LOGISTIC = StandardDistribution(
    cdf=lambda z, _: special.expit(z),
    ppf=lambda u, _: special.logit(u),
)
LAPLACE = StandardDistribution(
    cdf=lambda z, _: 0.5 - np.sign(z) * np.expm1(-np.abs(z)) / 2,
    ppf=lambda u, _: np.sign(0.5 - u) * np.log(2 * np.minimum(u, 1 - u)),
)
GUMBEL_MINIMUM = StandardDistribution(
    cdf=lambda z, _: -np.expm1(-np.exp(z)),
    ppf=lambda u, _: np.log(-np.log1p(-u)),
)
GUMBEL_MAXIMUM = StandardDistribution(
    cdf=lambda z, _: np.exp(-np.exp(-z)),
    ppf=lambda u, _: -np.log(-np.log(u)),
)
EXPONENTIAL = StandardDistribution(
    cdf=lambda z, _: -np.expm1(-z),
    ppf=lambda u, _: -np.log1p(-u),
    is_bounded=(True, False),
)
SYMMETRIC_TRIANGULAR = StandardDistribution(
    cdf=lambda z, _: _compute_triangular_cdf(z, 0.5),
    ppf=lambda u, _: _compute_triangular_ppf(u, 0.5),
    is_bounded=(True, True),
)
TRIANGULAR = StandardDistribution(
    cdf=lambda z, shape: _compute_triangular_cdf(z, shape[0]),
    ppf=lambda u, shape: _compute_triangular_ppf(u, shape[0]),
    is_bounded=(True, True),
    shape_parameter_count=1,
)
TRUNCATED_NORMAL = StandardDistribution(
    cdf=lambda z, shape: _compute_truncated_normal_cdf(
        z, _compute_lower_truncation(shape), _compute_upper_truncation(shape)
    ),
    ppf=lambda u, shape: _compute_truncated_normal_ppf(
        u, _compute_lower_truncation(shape), _compute_upper_truncation(shape)
    ),
    is_bounded=(True, True),
    shape_parameter_count=2,
)
LEFT_TRUNCATED_NORMAL = StandardDistribution(
    cdf=lambda z, shape: _compute_truncated_normal_cdf(z, _compute_lower_truncation(shape), 1.0),
    ppf=lambda u, shape: _compute_truncated_normal_ppf(u, _compute_lower_truncation(shape), 1.0),
    is_bounded=(True, False),
    shape_parameter_count=1,
)
# The logarithm of an exponentiated exponential variable, whose cdf is (1 - exp(-x))^exponent. That
# variable is close to a gamma variable whose shape is the exponent.
LOG_EXPONENTIATED_EXPONENTIAL = StandardDistribution(
    cdf=lambda z, shape: (-np.expm1(-np.exp(z))) ** _compute_cdf_exponent(shape),
    ppf=lambda u, shape: np.log(-np.log1p(-(u ** (1 / _compute_cdf_exponent(shape))))),
    shape_parameter_count=1,
)
STUDENT = StandardDistribution(
    cdf=lambda z, shape: special.stdtr(_compute_student_degrees(shape), z),
    ppf=lambda u, shape: special.stdtrit(_compute_student_degrees(shape), u),
    shape_parameter_count=1,
)
GENERALIZED_PARETO = StandardDistribution(
    cdf=lambda z, shape: EXPONENTIAL.cdf(_compute_pareto_hazard(z, shape), shape),
    ppf=lambda u, shape: _invert_pareto_hazard(EXPONENTIAL.ppf(u, shape), shape),
    is_bounded=(True, False),
    shape_parameter_count=1,
)
FRECHET = StandardDistribution(
    cdf=lambda z, shape: GUMBEL_MAXIMUM.cdf(_compute_pareto_hazard(z, shape), shape),
    ppf=lambda u, shape: _invert_pareto_hazard(GUMBEL_MAXIMUM.ppf(u, shape), shape),
    shape_parameter_count=1,
)
# The logarithm of a Burr XII variable, which is Weibull at the index 0 and log-logistic at 1.
LOG_BURR = StandardDistribution(
    cdf=lambda z, shape: GENERALIZED_PARETO.cdf(np.exp(z), shape),
    ppf=lambda u, shape: np.log(GENERALIZED_PARETO.ppf(u, shape)),
    shape_parameter_count=1,
)
KUMARASWAMY = StandardDistribution(
    cdf=_compute_kumaraswamy_cdf,
    ppf=_compute_kumaraswamy_ppf,
    is_bounded=(True, True),
    shape_parameter_count=2,
)
NORMAL_MIXTURE = StandardDistribution(
    cdf=_compute_normal_mixture_cdf,
    ppf=_compute_normal_mixture_ppf,
    shape_parameter_count=2,
)

# The most common families come first, since a wide table tries only the first few.
_UNREFLECTED_FAMILIES = (
    Family("uniform", UNIFORM, IDENTITY, 6.0),
    Family("normal", NORMAL, IDENTITY, 3.0),
    Family("lognormal", NORMAL, LOG, 2.0),
    Family("log-uniform", UNIFORM, LOG, 1.0),
    Family("triangular", SYMMETRIC_TRIANGULAR, IDENTITY, 0.7),
    Family("triangular", TRIANGULAR, IDENTITY, 0.7),
    Family("truncated normal", TRUNCATED_NORMAL, IDENTITY, 0.7),
    Family("truncated normal", LEFT_TRUNCATED_NORMAL, IDENTITY, 0.5),
    Family("Weibull", GUMBEL_MINIMUM, LOG, 0.7),
    # Both families that are reported as "gamma" approximate it: for large and for small shapes.
    Family("gamma", NORMAL, CUBE_ROOT, 0.4),
    Family("gamma", LOG_EXPONENTIATED_EXPONENTIAL, LOG, 0.4),
    # The family that is reported as "beta" is Kumaraswamy's distribution, which is close to the
    # beta distribution and has a closed-form cdf and quantile function.
    Family("beta", KUMARASWAMY, IDENTITY, 0.3),
    Family("exponential", EXPONENTIAL, IDENTITY, 0.4),
    Family("Gumbel", GUMBEL_MAXIMUM, IDENTITY, 0.3),
    Family("logistic", LOGISTIC, IDENTITY, 0.2),
    Family("Student", STUDENT, IDENTITY, 0.3),
    Family("Laplace", LAPLACE, IDENTITY, 0.1),
    Family("two normal modes", NORMAL_MIXTURE, IDENTITY, 0.2),
    Family("Pareto", EXPONENTIAL, LOG, 0.1),
    Family("log-logistic", LOGISTIC, LOG, 0.3),
    Family("Burr", LOG_BURR, LOG, 0.5),
    Family("generalized Pareto", GENERALIZED_PARETO, IDENTITY, 0.2),
    Family("Frechet", FRECHET, IDENTITY, 0.3),
)
# An input may be stated with either sign, so each family that is skewed to the right has a mirror.
FAMILIES = (
    *_UNREFLECTED_FAMILIES,
    *(
        _reflect_family(family)
        for family in _UNREFLECTED_FAMILIES
        if family.transform.sign
        or family.standard in (EXPONENTIAL, GUMBEL_MAXIMUM, GENERALIZED_PARETO, FRECHET)
    ),
)
