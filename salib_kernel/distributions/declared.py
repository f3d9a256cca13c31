"""Validation, construction and serialization of the entries of `problem["dists"]`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

# scipy.stats takes half a second to import, and most tables declare no distribution.
lazy from scipy import stats

from salib_kernel.errors import InputError, suggest_close_match
lazy from salib_kernel.distributions import tabulated

# The meaning of `problem["bounds"]` for each of SALib's distribution names.
SALIB_PARAMETERS = frozendict(
    unif="[low, high]",
    logunif="[low, high], both above 0",
    triang="[low, high, peak as a fraction of that range]",
    norm="[mean, standard deviation]",
    truncnorm="[low, high, mean, standard deviation]",
    lognorm="[mean, standard deviation] of the logarithm",
    weibull="[shape, scale] or [shape, scale, location]",
)
ACCEPTED_FORMS_HINT = (
    f"Use one of {tuple(SALIB_PARAMETERS)}, a frozen scipy.stats distribution such as "
    "stats.beta(2, 5), a random variable such as stats.Normal(), "
    '{"scipy": "beta", "a": 2, "b": 5}, or '
    '{"levels": {"coal": 0.1, "wind": 0.9}}.'
)
# How far level probabilities may sum from 1. It allows rounded values, such as 0.33 three times.
PROBABILITY_SUM_TOLERANCE = 0.02


@dataclass(frozen=True)
class LevelProbabilities:
    """The declared distribution of a discrete or categorical input.

    Attributes
    ----------
    probabilities
        The probability of each level, by the label that the user gave it.
    """

    probabilities: Mapping[Hashable, float]

    def __str__(self) -> str:
        items = self.probabilities.items()
        return ", ".join(f"{label}: {probability:.10g}" for label, probability in items)


def validate_declared_distribution(entry: Any, input_name: str) -> Any:
    """Validate one entry of `problem["dists"]`, and convert it to its canonical form.

    Parameters
    ----------
    entry
        None, NaN, or one of the forms in `ACCEPTED_FORMS_HINT`.
    input_name
        The name of the input, for error messages.

    Returns
    -------
    None, str, LevelProbabilities or frozen SciPy distribution
        A string is a key of `SALIB_PARAMETERS`. A frozen distribution is never the caller's object.

    Raises
    ------
    InputError
        If `entry` does not define a univariate distribution.
    """
    if entry is None or isinstance(entry, LevelProbabilities):
        return entry
    if isinstance(entry, str) and entry in SALIB_PARAMETERS:
        return entry
    if isinstance(entry, Real) and np.isnan(float(entry)):  # a blank cell of a DataFrame
        return None
    if isinstance(entry, Mapping) and set(entry) == {"levels"}:
        return _parse_level_probabilities(entry["levels"], input_name)
    if isinstance(entry, Mapping) and "scipy" in entry:
        return _parse_scipy_record(entry, input_name)
    if isinstance(entry, Mapping) and set(entry) == {"name", "quantiles", "support"}:
        return _parse_table(entry, input_name)
    if hasattr(entry, "icdf") and not isinstance(entry, type):
        return _parse_table(entry, input_name)
    if hasattr(entry, "freeze") and not entry.shapes:  # a family such as stats.norm
        entry = entry.freeze()
    if not (hasattr(entry, "ppf") and hasattr(entry, "dist")):
        raise InputError(
            f"Input {input_name!r} has the unsupported distribution {entry!r}. "
            f"{ACCEPTED_FORMS_HINT}"
        )
    if any(np.ndim(value) for value in (*entry.args, *entry.kwds.values())):
        raise InputError(
            f"Input {input_name!r} has a distribution whose parameters are arrays. Give each input "
            "a separate distribution with scalar parameters."
        )
    record = serialize_distribution(entry)
    if "scipy" in record:
        return _parse_scipy_record(record, input_name)
    return entry.dist(*entry.args, **entry.kwds)


def serialize_distribution(distribution: Any) -> Any:
    """Convert a result of `validate_declared_distribution` to a JSON-compatible value.

    Returns
    -------
    None, str or dict
        A valid entry of `problem["dists"]`, except that a user-defined SciPy subclass gives
        `{"unrecorded": class name}`.
    """
    if distribution is None or isinstance(distribution, str):
        return distribution
    if isinstance(distribution, LevelProbabilities):
        items = distribution.probabilities.items()
        return {"levels": {str(label): probability for label, probability in items}}

    family: Any = distribution.dist
    shape_names = (family.shapes or "").replace(",", " ").split()
    parameter_names = [*shape_names, "loc", "scale"]
    parameters = dict(zip(parameter_names, distribution.args, strict=False)) | distribution.kwds
    if hasattr(family, "xk"):  # made by stats.rv_discrete(values=...)
        levels = (family.xk + parameters.get("loc", 0.0)).tolist()
        probabilities = dict(zip(levels, family.pk.tolist(), strict=True))
        return serialize_distribution(LevelProbabilities(probabilities))
    if isinstance(family, tabulated.QuantileTable):
        support = [str(limit) for limit in distribution.support()]  # JSON has no infinity.
        return {"name": family.name, "quantiles": family.quantiles.tolist(), "support": support}
    builtin_family = getattr(stats, str(family.name), None)
    if type(builtin_family).__qualname__ != type(family).__qualname__:
        return {"unrecorded": type(family).__name__}
    return {"scipy": family.name} | {name: float(value) for name, value in parameters.items()}


def _parse_table(entry: Any, input_name: str) -> Any:
    """Return the frozen distribution of a SciPy random variable, or of its recorded quantiles."""
    try:
        if isinstance(entry, Mapping):
            return tabulated.build_quantile_table(**entry)
        if np.ndim(entry.support()[0]):
            raise ValueError("Its parameters are arrays.")
        name = " ".join(str(entry).split())
        return tabulated.tabulate_distribution(name, entry.icdf, entry.cdf, entry.support())
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Input {input_name!r} has an invalid distribution. {error} Give each input a "
            "separate distribution with valid scalar parameters."
        ) from None


def _parse_level_probabilities(levels: Any, input_name: str) -> LevelProbabilities:
    """Validate the value of a `{"levels": ...}` entry."""
    try:
        probabilities = {label: float(value) for label, value in dict(levels).items()}
    except TypeError, ValueError:
        probabilities = {}
    sums_to_one = abs(sum(probabilities.values()) - 1) <= PROBABILITY_SUM_TOLERANCE
    if not sums_to_one or min(probabilities.values()) < 0:
        raise InputError(
            f"Input {input_name!r} has the invalid levels {levels!r}. Map each level to its "
            "probability. The probabilities must be nonnegative and sum to 1."
        )
    return LevelProbabilities(probabilities)


def _parse_scipy_record(record: Mapping[str, Any], input_name: str) -> Any:
    """Return the frozen distribution that a `{"scipy": name, **parameters}` entry defines."""
    family_types = (stats.rv_continuous, stats.rv_discrete)
    family_name = record["scipy"]
    family = getattr(stats, str(family_name), None)
    if not isinstance(family, family_types):
        valid_names = [
            name for name, member in vars(stats).items() if isinstance(member, family_types)
        ]
        raise InputError(
            f"Input {input_name!r} has the distribution {family_name!r}, which scipy.stats lacks."
            f"{suggest_close_match(family_name, valid_names)} Use the name of a scipy.stats "
            "distribution, such as 'gumbel_r'."
        )
    parameters = {name: value for name, value in record.items() if name != "scipy"}
    try:
        numeric_parameters = {name: float(value) for name, value in parameters.items()}
        return freeze_scipy_distribution(str(family_name), **numeric_parameters)
    except TypeError, ValueError:
        parameter_names = [family.shapes, "loc"] if family.shapes else ["loc"]
        if hasattr(family, "pdf"):
            parameter_names.append("scale")
        raise InputError(
            f"Input {input_name!r} has the parameters {parameters}, which do not define a "
            f"{family_name!r} distribution. Give valid numeric values for "
            f"{', '.join(parameter_names)}."
        ) from None


@lru_cache(maxsize=4096)  # freezing a distribution takes longer than analyzing a small column
def freeze_scipy_distribution(family_name: str, *args: float, **kwargs: float) -> Any:
    """Return `scipy.stats.<family_name>(*args, **kwargs)`, or raise `ValueError` if invalid."""
    distribution = getattr(stats, family_name)(*args, **kwargs)
    with np.errstate(all="ignore"):
        median = distribution.median()
    if not np.isfinite(median):
        raise ValueError(f"scipy.stats.{family_name} has no finite median for {args}, {kwargs}.")
    return distribution


def build_salib_distribution(family_name: str, parameters: tuple[float, ...]) -> Any:
    """Return the frozen SciPy distribution that SALib's samplers draw from.

    Parameters
    ----------
    family_name
        A key of `SALIB_PARAMETERS`.
    parameters
        The input's entry of `problem["bounds"]`. As in SALib, further values are padding.

    Raises
    ------
    ValueError
        If the number or the values of `parameters` are invalid for the family.
    """
    match family_name, parameters:
        case "unif", (low, high, *_):
            return freeze_scipy_distribution("uniform", low, high - low)
        case "logunif", (low, high, *_):
            return freeze_scipy_distribution("loguniform", low, high)
        case "triang", (high, mode_fraction):
            return freeze_scipy_distribution("triang", mode_fraction, 0, high)
        case "triang", (low, high, mode_fraction, *_):
            return freeze_scipy_distribution("triang", mode_fraction, low, high - low)
        case "norm", (mean, sd, *_):
            return freeze_scipy_distribution("norm", mean, sd)
        case "truncnorm", (low, high, mean, sd, *_):
            lower_score = (low - mean) / sd
            upper_score = (high - mean) / sd
            return freeze_scipy_distribution("truncnorm", lower_score, upper_score, mean, sd)
        case "lognorm", (log_mean, log_sd, *_):
            return freeze_scipy_distribution("lognorm", log_sd, 0, float(np.exp(log_mean)))
        case "weibull", (shape, scale):
            return freeze_scipy_distribution("weibull_min", shape, scale=scale)
        case "weibull", (shape, scale, location, *_):
            return freeze_scipy_distribution("weibull_min", shape, location, scale=scale)
    raise ValueError(f"The parameters {parameters} do not define a {family_name!r} distribution.")


def list_shifted_levels(distribution: Any) -> Any:
    """Return a discrete `distribution` that `loc` shifts off the integers as a table of levels.

    SciPy subtracts `loc` from a value before it evaluates the `pmf`, and rounding errors then put
    some levels outside the support. Any other `distribution` is returned unchanged.
    """
    if not hasattr(distribution, "pmf"):
        return distribution
    family = distribution.dist
    if hasattr(family, "xk"):
        offset = distribution.support()[0] - family.xk[0]
        levels = dict(zip(family.xk + offset, family.pk, strict=True))
        return build_discrete_distribution(levels) if offset else distribution
    shapes = distribution.args[: family.numargs]
    keywords = dict(distribution.kwds)
    offset = keywords.pop("loc", sum(distribution.args[family.numargs :]))
    if not offset % 1:
        return distribution
    unshifted = family(*shapes, **keywords)
    return tabulated.tabulate_distribution(
        family.name, unshifted.ppf, unshifted.cdf, unshifted.support(), offset
    )


def build_discrete_distribution(weights: Mapping[float, float]) -> Any:
    """Return the frozen SciPy distribution on the keys of `weights`, proportional to its values."""
    levels = np.array(list(weights), float)
    mass = np.array(list(weights.values()), float)
    return stats.rv_discrete(values=(levels, mass / mass.sum())).freeze()
