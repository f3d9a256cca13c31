"""The kernel ANOVA decomposition, and the Sobol' indices computed from its components."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError
from salib_kernel.smoothing.inputs import read_regression_data, split_outputs
from salib_kernel.smoothing.regression import (
    BandwidthOption,
    KernelOption,
    Regression,
    expand_bandwidth_option,
    fit_regression,
)

# Each term is a regression with its own bandwidth search, which takes up to about a second.
MAX_TERMS = 1000

# The names of the inputs of one term.
type TermNames = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Component:
    r"""One ANOVA component. Call it with one array per input; they broadcast together.

    .. math:: f_u = \sum_{v \subseteq u} (-1)^{|u| - |v|} \hat m_v, \qquad \hat m_\emptyset = \bar Y

    Attributes
    ----------
    inputs
        The names of the inputs in :math:`u`.
    anova
        The decomposition, which holds the regressions :math:`\hat m_v`.
    """

    inputs: TermNames
    anova: Anova = field(repr=False)

    def __call__(self, *values: ArrayLike) -> np.ndarray:
        if len(values) != len(self.inputs):
            raise InputError(
                f"Expected one array for each of {list(self.inputs)}, got {len(values)}."
            )
        values_by_name = dict(zip(self.inputs, values, strict=True))
        fits = {}
        for term in _iter_subsets(self.inputs, len(self.inputs)):
            term_values = [values_by_name[name] for name in term]
            fits[term] = self.anova.regressions[term](*term_values)
        return _compute_component(self.inputs, fits, self.anova.mean)


@dataclass(frozen=True, eq=False)
class Anova:
    """A kernel ANOVA decomposition.

    Index it by input names, as in ``anova["a"]`` or ``anova["a", "b"]``, for a `Component`.

    Attributes
    ----------
    mean
        The constant component, which is the sample mean of Y.
    regressions
        The regression of Y on each subset of the inputs.
    """

    mean: float
    regressions: dict[TermNames, Regression]

    def __getitem__(self, names: str | TermNames) -> Component:
        term = (names,) if isinstance(names, str) else tuple(names)
        if term not in self.regressions:
            raise KeyError(f"{term} is not a term; choose from {list(self.regressions)}.")
        return Component(term, self)


@dataclass(frozen=True)
class PluginIndices:
    """Plug-in estimates of the Sobol' indices. Terms are named "a", "a:b" and so on.

    Attributes
    ----------
    S
        By term, the main effect or interaction index of equation (4).
    S_closed
        By term, the closed index of equation (1).
    ST
        By input, the total index. It sums the computed terms, so it omits orders above `max_order`.
    anova
        The decomposition from which they were computed.
    """

    S: dict[str, float]
    S_closed: dict[str, float]
    ST: dict[str, float]
    anova: Anova = field(repr=False)


def anova(
    X: Any,
    Y: ArrayLike,
    *,
    max_order: int = 2,
    kernel: KernelOption = None,
    bandwidth: BandwidthOption = None,
    degree: int = 0,
    arm: int = 1,
) -> Anova:
    r"""Decompose a model of independent inputs into functions of up to `max_order` of them.

    .. math::
        f_0 = \bar Y, \quad f_i = \hat m_i - f_0, \quad
        f_{ij} = \hat m_{ij} - \hat m_i - \hat m_j + f_0, \quad \dots

    Each :math:`\hat m_u` is the regression of Y on the inputs :math:`u`, with bandwidths chosen
    for that regression. This is equation (3) of the paper, with the sign of :math:`f_0` in its
    second-order kernel corrected.

    Parameters
    ----------
    X, Y, kernel, bandwidth, degree, arm
        As in `regress`.
    max_order : int
        The largest number of inputs in a component.

    Returns
    -------
    Anova

    Examples
    --------
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    >>> parts = anova(X, X[:, 0] * X[:, 1], bandwidth=0.0)
    >>> parts.mean, parts["x1"]([0, 1]), parts["x1", "x2"](1, [0, 1])
    (0.25, array([-0.25,  0.25]), array([-0.25,  0.25]))
    """
    predictors, encoded_X, y = read_regression_data(X, Y, kernel, arm)
    bandwidth_rules = expand_bandwidth_option(bandwidth, predictors)
    if not isinstance(max_order, int | np.integer) or max_order < 1:
        raise InputError(f"max_order must be an integer of at least 1, got {max_order!r}.")
    input_count = len(predictors)
    max_order = min(max_order, input_count)
    term_count = sum(math.comb(input_count, order) for order in range(1, max_order + 1))
    if term_count > MAX_TERMS:
        raise InputError(
            f"{input_count} inputs up to order {max_order} give {term_count} terms, which exceeds "
            f"the limit of {MAX_TERMS}. Lower max_order or drop inputs."
        )
    regressions = {}
    for indices in _iter_subsets(range(input_count), max_order):
        term_predictors = [predictors[index] for index in indices]
        term_rules = [bandwidth_rules[index] for index in indices]
        term = tuple(predictor.name for predictor in term_predictors)
        regressions[term] = fit_regression(
            term_predictors, encoded_X[:, indices], y, term_rules, degree
        )
    return Anova(float(y.mean()), regressions)


def plugin_indices(
    X: Any, Y: ArrayLike, **options: Any
) -> PluginIndices | dict[Hashable, PluginIndices]:
    r"""Compute Senga Kiessé and Andrianandraina's Sobol' indices from the components' variances.

    .. math::
        S_u = \frac{\mathrm{Var}_k f_u(X_k)}{\mathrm{Var}_k Y_k}, \quad
        S^c_u = \frac{\mathrm{Var}_k \hat m_u(X_k)}{\mathrm{Var}_k Y_k}, \quad
        ST_i = \sum_{u \ni i} S_u

    The variances run over the rows :math:`k`. The denominator is that of the observed outputs,
    where the paper uses the fitted surface. Smoothing lowers these indices and noise raises them;
    `salib_kernel.sobol` removes both biases and gives intervals.

    Parameters
    ----------
    X, **options
        As in `anova`.
    Y : array_like or DataFrame, shape (n,) or (n, outputs)
        The outputs. Each is fitted separately, with its own bandwidths.

    Returns
    -------
    PluginIndices or dict of PluginIndices
        A dict if `Y` has two or more columns. Its keys are the column labels of a DataFrame, or
        "y1", "y2" and so on for an array.

    Examples
    --------
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    >>> plugin_indices(X, X[:, 0] + 2 * X[:, 1], bandwidth=0.0).S
    {'x1': 0.2, 'x2': 0.8, 'x1:x2': 0.0}
    >>> results = plugin_indices(X, X * [1, 2], bandwidth=0.0)
    >>> results["y2"].ST
    {'x1': 0.0, 'x2': 1.0}
    """
    outputs = split_outputs(Y)
    if outputs is None:
        return _compute_indices(anova(X, Y, **options), "Y")
    return {
        label: _compute_indices(anova(X, y, **options), f"Output {label!r}")
        for label, y in outputs.items()
    }


def _compute_indices(decomposition: Anova, subject: str) -> PluginIndices:
    """Return the indices of one output, which an error message calls `subject`."""
    # Every regression holds the same validated response.
    y = next(iter(decomposition.regressions.values())).y
    if np.ptp(y) == 0:
        raise InputError(
            f"{subject} is constant, so its Sobol' indices are undefined. Check the model runs."
        )
    output_variance = y.var()
    fits = {term: regression.fitted() for term, regression in decomposition.regressions.items()}
    S = {}
    S_closed = {}
    for term, fit in fits.items():
        component = _compute_component(term, fits, decomposition.mean)
        S[term] = float(component.var() / output_variance)
        S_closed[term] = float(fit.var() / output_variance)
    input_names = [term[0] for term in fits if len(term) == 1]
    return PluginIndices(
        S={":".join(term): value for term, value in S.items()},
        S_closed={":".join(term): value for term, value in S_closed.items()},
        ST={name: sum(S[term] for term in S if name in term) for name in input_names},
        anova=decomposition,
    )


def _iter_subsets[Item](items: Sequence[Item], max_size: int) -> Iterator[tuple[Item, ...]]:
    """Yield the nonempty subsets of up to `max_size` of the `items`, smallest first."""
    for size in range(1, max_size + 1):
        yield from itertools.combinations(items, size)


def _compute_component(
    term: TermNames, fits: dict[TermNames, np.ndarray], mean: float
) -> np.ndarray:
    """Return the component of `term`, by inclusion-exclusion over the `fits` of its subsets."""
    signed_fits = (
        (-1) ** (len(term) - len(subset)) * (fits[subset] - mean)
        for subset in _iter_subsets(term, len(term))
    )
    return np.asarray(sum(signed_fits))
