"""Importance weights for rows that are not a sample of the target distribution."""

import numpy as np

from salib_kernel.surrogates.basis import build_interpolation_matrix

# The limits on the number of bins, so that each density ratio rests on enough rows.
MAX_BINS = 9
MIN_ROWS_PER_BIN = 12


def compute_density_ratio_weights(
    sample_values: np.ndarray, target_values: np.ndarray
) -> np.ndarray:
    r"""Estimate the ratio of the target density to the sample's, along one scalar function.

    This is a binned density-ratio estimate. Both sets of values are binned linearly, with the hat
    functions :math:`h_k` on knots at equally spaced quantiles of the sample. The ratio of the two
    masses at each knot is then interpolated:

    .. math::

        w(x) = \sum_k h_k(x) \,
            \frac{\operatorname{mean}_{target} h_k}{\operatorname{mean}_{sample} h_k}.

    Parameters
    ----------
    sample_values
        Shape (rows,). The values of the function, such as a fitted output, at the observed rows.
    target_values
        Shape (points,). Its values at points that follow the target distribution.

    Returns
    -------
    numpy.ndarray
        Shape (rows,). The weights, with mean 1. All are 1 if there are fewer than two knots.
    """
    bin_count = np.clip(sample_values.size // MIN_ROWS_PER_BIN, 1, MAX_BINS)
    probabilities = (np.arange(bin_count) + 0.5) / bin_count
    knots = np.unique(np.quantile(sample_values, probabilities))
    if knots.size < 2:
        return np.ones(sample_values.size)
    sample_hats = build_interpolation_matrix(knots, sample_values)
    target_hats = build_interpolation_matrix(knots, target_values)
    density_ratios = target_hats.mean(axis=0) / (sample_hats.mean(axis=0) + 1e-300)
    return sample_hats @ density_ratios
