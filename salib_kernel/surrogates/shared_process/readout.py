"""The regression of many outputs on one kernel, each with its own link, noise and censoring.

The kernel matrix is factorized once, as ``U diag(s**2) U.T`` (a Nystrom approximation). In that
basis the likelihood of any output, link and noise variance is a sum over the singular values s.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.gaussian_process.warping import compute_capped_expm1
from salib_kernel.surrogates.shared_process.kernel import EmbeddingKernel

# The centers of the kernel are chosen among this many rows, which bounds the cost of a prediction.
MAX_CENTER_COUNT = 400
# The candidates for each output's noise variance, relative to the kernel.
NOISE_VARIANCES = np.logspace(-8, 3, 23)
# The candidates for the parameter b of `Links`. The first is the identity. They cut the
# MSE on an epidemic curve by a factor of 14.
LOG_SLOPE_RATIOS = (1e-6, -8.0, -4.0, -2.0, -1.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 14.0)
# Iterations of the search for the censored rows that constrain a fit. Few are left after these.
MAX_ACTIVE_SET_STEPS = 6
# With fewer uncensored rows, censoring would leave a latent function undetermined.
MIN_UNCENSORED_ROWS = 3


class Links(NamedTuple):
    """The shifted logarithms of many outputs. Each field has shape (outputs,).

    With ``v = (y - low) / span`` and b equal to `log_slope_ratio`, the latent value is
    ``log(1 + (exp(b) - 1) v) / b - offset``. Predictions lie between `floor` and `ceiling`.
    Beyond the observed outputs they grow by `max_log_growth` factors of e, and then linearly.
    """

    low: np.ndarray
    span: np.ndarray
    log_slope_ratio: np.ndarray
    offset: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    max_log_growth: np.ndarray

    def invert(self, latent: np.ndarray) -> np.ndarray:
        """Return the outputs for `latent`, of shape (points, outputs)."""
        b = self.log_slope_ratio
        exponent = b * (latent + self.offset)
        growth = compute_capped_expm1(exponent, b.clip(min=0) + self.max_log_growth)
        return (self.low + self.span / np.expm1(b) * growth).clip(self.floor, self.ceiling)


@dataclass(frozen=True, eq=False)
class Readout:
    """The posterior means of many outputs.

    Attributes
    ----------
    kernel
        The shared kernel.
    centers
        Shape (centers, features). The features of the rows at which the kernel is centered.
    weights
        Shape (centers, outputs). The latent functions are the kernel's values times these.
    links
        The link of each output.
    """

    kernel: EmbeddingKernel
    centers: np.ndarray
    weights: np.ndarray
    links: Links

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Return the predictions at `features`, with shape (points, outputs)."""
        return self.links.invert(self.kernel(features, self.centers) @ self.weights)

    def select_outputs(self, outputs: slice) -> Self:
        """Return the readout of `outputs` alone."""
        links = Links(*(values[outputs] for values in self.links))
        return type(self)(self.kernel, self.centers, self.weights[:, outputs], links)


class ReadoutFit(NamedTuple):
    """A `readout`, and the `latent` values that it was fitted to, of shape (rows, outputs)."""

    readout: Readout
    latent: np.ndarray


class _LinkTrial(NamedTuple):
    """The result of `_try_link`. `latent` has shape (rows, outputs), and the others (outputs,)."""

    links: Links
    latent: np.ndarray
    noise_variances: np.ndarray
    loo_mse: np.ndarray
    deviance: np.ndarray


def fit_readout(
    kernel: EmbeddingKernel, features: np.ndarray, y: np.ndarray, censored_sides: np.ndarray
) -> ReadoutFit:
    """Select the link of each output by its leave-one-out MSE, and regress the output.

    Parameters
    ----------
    kernel
        The shared kernel.
    features
        Shape (rows, features).
    y, censored_sides
        Shape (rows, outputs). The outputs, and `OutputType.censored_sides` of each.
    """
    # Centers are added until the variance that they leave is below that of the noise.
    candidates = features[:MAX_CENTER_COUNT]
    pivoted_factor, pivots, rank, _ = lapack.dpstrf(
        kernel(candidates, candidates), tol=kernel.noise_variance
    )
    centers = candidates[pivots[:rank] - 1]
    center_factor = pivoted_factor[:rank, :rank]
    whitened = linalg.solve_triangular(center_factor, kernel(centers, features), trans="T")
    svd = np.linalg.svd(whitened.T, full_matrices=False)

    # A link must improve two criteria. The likelihood alone favors one that fits a plateau closely,
    # whatever it does to the peaks, and the leave-one-out MSE depends on a few rows.
    trials = (_try_link(svd.U, svd.S**2, y, censored_sides, ratio) for ratio in LOG_SLOPE_RATIOS)
    best = next(trials)
    max_deviance = np.where(censored_sides.any(axis=0), -np.inf, best.deviance)
    for trial in trials:
        is_better = (trial.loo_mse < best.loo_mse) & (trial.deviance < max_deviance)
        for values, trial_values in zip(
            (*best.links, *best[1:]), (*trial.links, *trial[1:]), strict=True
        ):
            np.copyto(values, trial_values, where=is_better)
    links, latent, noise_variances, *_ = best

    # A binary output has no uncensored row. As a margin, censoring would multiply its MSE by 8.
    uncensored_counts = np.sum(censored_sides == 0, axis=0)
    is_censored = censored_sides.any(axis=0) & (uncensored_counts >= MIN_UNCENSORED_ROWS)
    noise_variances[is_censored] = kernel.noise_variance
    regressors = svd.U * svd.S
    for output in np.flatnonzero(is_censored):
        latent[:, output] = _impute_censored_rows(
            regressors, latent[:, output], censored_sides[:, output], kernel.noise_variance
        )
    gains = svd.S[:, None] / (svd.S[:, None] ** 2 + noise_variances)
    weights = linalg.solve_triangular(center_factor, svd.Vh.T @ (gains * (svd.U.T @ latent)))
    return ReadoutFit(Readout(kernel, centers, weights, links), latent)


def _try_link(
    eigenvectors: np.ndarray,
    eigenvalues: np.ndarray,
    y: np.ndarray,
    censored_sides: np.ndarray,
    log_slope_ratio: float,
) -> _LinkTrial:
    """Apply one link to all outputs `y`, and select each noise variance by maximum likelihood."""
    row_count, output_count = y.shape
    low = y.min(axis=0)
    span = np.ptp(y, axis=0) + 1e-30
    latent = np.log1p(np.expm1(log_slope_ratio) * (y - low) / span) / log_slope_ratio
    means = latent.mean(axis=0)
    latent -= means

    scores = eigenvectors.T @ latent
    remainder = np.sum((latent - eigenvectors @ scores) ** 2, axis=0)
    grid = NOISE_VARIANCES[:, None]
    # Shape (noise variances, outputs). The noise variance in latent units, z' K^-1 z lambda / n.
    latent_noise = (grid / (eigenvalues + grid) @ scores**2 + remainder) / row_count + 1e-300
    losses = row_count * np.log(latent_noise) + np.log1p(eigenvalues / grid).sum(axis=1)[:, None]
    noise_variances = NOISE_VARIANCES[losses.argmin(axis=0)]
    latent_noise = np.choose(losses.argmin(axis=0), latent_noise)

    shrinkage = eigenvalues[:, None] / (eigenvalues[:, None] + noise_variances)
    leverage = np.minimum(eigenvectors**2 @ shrinkage, 1 - 1e-12)
    loo_residuals = (latent - eigenvectors @ (shrinkage * scores)) / (1 - leverage)
    relative_mse = np.mean(loo_residuals**2, axis=0) / (latent.var(axis=0) + 1e-300)
    links = Links(
        low=low,
        span=span,
        log_slope_ratio=np.full(output_count, log_slope_ratio),
        # The mean of a lognormal variable exceeds its median by the factor exp(variance / 2).
        offset=means + log_slope_ratio * latent_noise / 2,
        floor=y.max(axis=0, where=censored_sides < 0, initial=-np.inf),
        ceiling=y.min(axis=0, where=censored_sides > 0, initial=np.inf),
        max_log_growth=-np.log10(relative_mse.clip(1e-8, 1)),
    )
    loo_mse = np.mean((y - links.invert(latent - loo_residuals)) ** 2, axis=0)
    growth = np.expm1(log_slope_ratio)
    # The slope of the link is exp(-b z) growth / b, for the latent value z before centering.
    log_jacobian = row_count * (np.log(growth / log_slope_ratio) - log_slope_ratio * means)
    deviance = losses.min(axis=0) - 2 * log_jacobian
    return _LinkTrial(links, latent, noise_variances, loo_mse, deviance)


def _impute_censored_rows(
    regressors: np.ndarray, latent: np.ndarray, sides: np.ndarray, penalty: float
) -> np.ndarray:
    """Return `latent` with its censored values replaced by their posterior mode.

    A ridge regression on `regressors`, of shape (rows, rank), is fitted to the uncensored rows and
    to the censored ones that it predicts on the wrong side of their limit. That is repeated until
    those rows no longer change.
    """
    raise_if_cancelled()
    is_active = sides == 0
    for _ in range(MAX_ACTIVE_SET_STEPS):
        active = regressors[is_active]
        gram = active.T @ active
        gram.flat[:: len(gram) + 1] += penalty + 1e-13 * gram.diagonal()
        factor = linalg.cho_factor(gram, check_finite=False)
        fitted = regressors @ linalg.cho_solve(factor, latent[is_active] @ active)
        was_active = is_active
        is_active = sides * (latent - fitted) >= 0
        if np.array_equal(is_active, was_active):
            break
    return np.where(is_active, latent, fitted)
