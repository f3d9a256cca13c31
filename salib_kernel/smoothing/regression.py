"""Nadaraya-Watson and local linear regression over mixed inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError
from salib_kernel.kernels import Kernel
from salib_kernel.smoothing.inputs import Predictor, expand_per_input, read_regression_data
from salib_kernel.smoothing.local_fit import fit_local_polynomial
from salib_kernel.smoothing.selection import select_kernels

type PerInput[Value] = Value | Sequence[Value] | Mapping[str, Value]
type KernelOption = PerInput[str | Kernel | None]
type BandwidthOption = PerInput[float | str | None]


@dataclass(frozen=True, eq=False)
class Regression:
    """A fitted regression. Call it with one array per input; they broadcast together.

    The result is NaN where the kernel's support holds no row.

    Attributes
    ----------
    kernels
        The kernel of each input, by name.
    degree
        0 for Nadaraya-Watson, 1 for local linear.
    inputs
        The encoding of each input.
    X
        Shape (n, d). The encoded inputs.
    y
        Shape (n,). The response.
    """

    kernels: dict[str, Kernel]
    degree: int
    inputs: tuple[Predictor, ...] = field(repr=False)
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)

    def __call__(self, *values: ArrayLike) -> np.ndarray:
        if len(values) != len(self.inputs):
            raise InputError(
                f"Expected one array for each of {list(self.kernels)}, got {len(values)}."
            )
        try:
            arrays = np.broadcast_arrays(*values)
        except ValueError:
            raise InputError(
                "The arrays do not broadcast together. For a grid, pass a[:, None] and b."
            ) from None
        encoded_columns = [
            predictor.encode(array.ravel())
            for predictor, array in zip(self.inputs, arrays, strict=True)
        ]
        return self._evaluate(np.column_stack(encoded_columns)).reshape(arrays[0].shape)

    def fitted(self) -> np.ndarray:
        """Return the fit at each row of the table."""
        return self._evaluate(self.X)

    def leave_one_out(self) -> np.ndarray:
        """Return the fit at each row of the table, from all the other rows."""
        return self._evaluate(None)

    def _evaluate(self, query_points: np.ndarray | None) -> np.ndarray:
        """Return the fit at the encoded `query_points`, or with None the leave-one-out fit."""
        kernels = list(self.kernels.values())
        return fit_local_polynomial(self.X, self.y, kernels, self.degree, query_points)


def regress(
    X: Any,
    Y: ArrayLike,
    *,
    kernel: KernelOption = None,
    bandwidth: BandwidthOption = None,
    degree: int = 0,
    arm: int = 1,
) -> Regression:
    r"""Estimate :math:`E[Y | X = x]` with a product kernel.

    .. math::
        \hat m(x) = \hat a, \quad (\hat a, \hat b) = \arg\min \sum_k
        (Y_k - a - b \cdot (X_k - x))^2 \prod_i K_i(X_{ki} - x_i)

    With `degree` 0 this is the paper's Nadaraya-Watson estimator, equations (2) and (5), in which
    the kernel-weighted sum of Y is divided by the sum of the weights.

    Parameters
    ----------
    X : array_like or DataFrame, shape (n, d) or (n,)
        The inputs.
    Y : array_like, shape (n,)
        The response.
    kernel : {"triangular", "gaussian", "epanechnikov", "nominal"} or kernel object, optional
        One value, one per input, or a mapping by input name. One value applies to the ordered
        inputs, and unordered categories keep the nominal kernel. An object of
        `salib_kernel.kernels` also sets the bandwidth and, if it is triangular, the arm. By default
        categories are nominal, numbers with few values triangular, and the rest Gaussian.
    bandwidth : float, "cv" or "plugin", optional
        One value for every input, one per input, or a mapping by input name. "cv" minimizes the
        leave-one-out error; "plugin" is the plug-in rule for the triangular kernel. The default
        is the bandwidth of the input's kernel object, or else "cv".
    degree : {0, 1}
        0 fixes :math:`b = 0` (Nadaraya-Watson); 1 is local linear in the ordered inputs.
    arm : int
        The triangular kernel's largest offset, in levels. A kernel object keeps its own.

    Returns
    -------
    Regression

    Examples
    --------
    >>> fit = regress([0, 1, 2], [0.0, 3.0, 9.0], kernel="triangular", bandwidth=1.0)
    >>> fit([0, 1, 2]), fit.leave_one_out()
    (array([1.  , 3.75, 7.  ]), array([3. , 4.5, 3. ]))
    """
    predictors, encoded_X, y = read_regression_data(X, Y, kernel, arm)
    bandwidth_rules = expand_bandwidth_option(bandwidth, predictors)
    return fit_regression(predictors, encoded_X, y, bandwidth_rules, degree)


def expand_bandwidth_option(
    bandwidth: BandwidthOption, predictors: Sequence[Predictor]
) -> list[float | str]:
    """Return one bandwidth rule per input: a number, "plugin" or "cv"."""
    names = [predictor.name for predictor in predictors]
    rules = expand_per_input(bandwidth, names, option_name="bandwidth")
    return [
        predictor.default_bandwidth if rule is None else rule
        for predictor, rule in zip(predictors, rules, strict=True)
    ]


def fit_regression(
    predictors: Sequence[Predictor],
    X: np.ndarray,
    y: np.ndarray,
    bandwidth_rules: Sequence[float | str],
    degree: int,
) -> Regression:
    """Run `regress` on the results of `read_regression_data` and `expand_bandwidth_option`."""
    if degree not in (0, 1):
        raise InputError(f"degree must be 0 (Nadaraya-Watson) or 1 (local linear), got {degree!r}.")
    kernels = select_kernels(predictors, X, y, bandwidth_rules, degree)
    names = [predictor.name for predictor in predictors]
    return Regression(dict(zip(names, kernels, strict=True)), degree, tuple(predictors), X, y)
