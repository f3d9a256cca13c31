"""The leave-one-out density estimate, and the integration weight that it gives each point."""

import numpy as np


def leave_one_out_density(
    kernel_sum: np.ndarray, squared_sum: np.ndarray, n: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Estimate the density at each point from the other points, and that estimate's variance.

    .. math::
        f_i = \frac{1}{n - 1} \sum_{j \ne i} K_{ij}, \qquad
        v_i = \frac{1}{(n - 1)(n - 2)} \sum_{j \ne i} (K_{ij} - f_i)^2

    Portier and Delyon's slides divide by n in :math:`f_i`. Only with n - 1 is :math:`v_i` unbiased.

    Parameters
    ----------
    kernel_sum, squared_sum
        The sums of :math:`K_{ij}` and of :math:`K_{ij}^2` over the other `n` - 1 points.
    n
        The number of points, at least 3.

    Returns
    -------
    f, v : numpy.ndarray
        Shaped like `kernel_sum`.

    Examples
    --------
    >>> leave_one_out_density(np.array([4.0]), np.array([10.0]), n=3)
    (array([2.]), array([1.]))
    """
    f = kernel_sum / (n - 1)
    # Rounding can make the difference negative when all terms are equal.
    squared_deviations = np.maximum(squared_sum - (n - 1) * f * f, 0.0)
    v = squared_deviations / ((n - 1) * (n - 2))
    return f, v


def stable_weights(f: np.ndarray, v: np.ndarray) -> np.ndarray:
    r"""Estimate 1 / density, corrected for bias and bounded where the density is small.

    .. math:: w_i = f_i / (f_i^2 + v_i) \text{ if } f_i > 0, \text{ else } 0

    These weights are not in the paper. They agree with `printed_weights` to first order in
    :math:`v / f^2`, and never exceed :math:`1 / (2 \sqrt{v_i})`.

    Parameters
    ----------
    f, v
        The density estimate and its variance, from `leave_one_out_density`.

    Returns
    -------
    numpy.ndarray
        Shaped like `f`.

    Examples
    --------
    >>> stable_weights(np.array([2.0, -0.1]), np.array([1.0, 1.0]))
    array([0.4, 0. ])
    """
    is_positive = f > 0
    positive_f = np.where(is_positive, f, 1.0)
    return np.where(is_positive, 1 / (positive_f + v / positive_f), 0.0)


def printed_weights(f: np.ndarray, v: np.ndarray) -> np.ndarray:
    r"""Compute Portier and Delyon's weights, which diverge as the density tends to 0.

    .. math:: w_i = (1 - v_i / f_i^2) / f_i \text{ if } f_i \ne 0, \text{ else } 0

    Parameters
    ----------
    f, v
        The density estimate and its variance, from `leave_one_out_density`.

    Returns
    -------
    numpy.ndarray
        Shaped like `f`.

    Examples
    --------
    >>> printed_weights(np.array([2.0, 0.1]), np.array([1.0, 1.0])).round(3).tolist()
    [0.375, -990.0]
    """
    inverse_f = np.divide(1.0, f, out=np.zeros_like(f), where=f != 0)
    return inverse_f * (1 - v * inverse_f**2)
