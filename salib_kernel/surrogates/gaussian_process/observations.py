"""The training data of the Gaussian process, and their values on the latent scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.surrogates.gaussian_process.features import Embedding
from salib_kernel.surrogates.gaussian_process.warping import ProbitLink, WarpedLink


class WarpedOutput(NamedTuple):
    """The output on the latent scale.

    Attributes
    ----------
    link
        Maps latent values back to the output.
    latent
        Shape (rows,). The latent value t or, for a censored row, the censoring limit.
    log_jacobian
        Shape (rows,). log(dt/dy), or 0 for a censored row.
    """

    link: WarpedLink | ProbitLink
    latent: np.ndarray
    log_jacobian: np.ndarray


@dataclass(frozen=True, eq=False)
class Observations:
    """The data, which do not depend on the hyperparameters.

    Attributes
    ----------
    embedding
        The map from the inputs to the features.
    feature_values
        Shape (features, rows).
    y
        Shape (rows,). The standardized output.
    relative_noise_variances
        Shape (rows,). The multipliers of the noise variance in the noisy form.
    censored_sides
        Shape (rows,). -1 at a lower limit, 1 at an upper limit and 0 elsewhere.
    clusters
        Shape (rows,). Rows with the same label are held out together. None if all are independent.
    """

    embedding: Embedding
    feature_values: np.ndarray
    y: np.ndarray
    relative_noise_variances: np.ndarray
    censored_sides: np.ndarray
    clusters: np.ndarray | None = None

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        """Return the observations at the indices, mask or slice `rows`."""
        return replace(
            self,
            feature_values=self.feature_values[:, rows],
            y=self.y[rows],
            relative_noise_variances=self.relative_noise_variances[rows],
            censored_sides=self.censored_sides[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
        )

    @cached_property
    def censored_indices(self) -> np.ndarray:
        return np.flatnonzero(self.censored_sides)

    @property
    def is_binary(self) -> bool:
        return self.censored_indices.size == self.y.size

    def transform_output(self, link_parameters: np.ndarray, noise_variance: float) -> WarpedOutput:
        """Map `y` to the latent scale.

        A binary output has a probit link, with every row censored at 0. Any other output has a
        standardized `WarpedLink`, whose skew and saturation are `link_parameters`. The inverse of
        either link averages over latent noise of variance `noise_variance`.
        """
        y = self.y
        if self.is_binary:
            probit_link = ProbitLink(float(y.min()), float(y.max()), math.sqrt(noise_variance))
            return WarpedOutput(probit_link, np.zeros_like(y), np.zeros_like(y))
        skew, saturation = link_parameters.tolist()
        link = replace(self._linear_link, skew=skew, saturation=saturation)
        latent = link.apply(y)
        center = float(latent.sum() / y.size)
        latent -= center
        scale = math.sqrt(latent @ latent / y.size) or 1.0
        link = replace(link, center=center, scale=scale, noise_variance=noise_variance)
        log_jacobian = link.compute_log_slope(self._interior_y)
        log_jacobian[self.censored_indices] = 0
        return WarpedOutput(link, latent / scale, log_jacobian)

    @cached_property
    def _linear_link(self) -> WarpedLink:
        """The link with the range and the censoring limits of `y`, and no curvature."""
        low = float(self.y.min())
        high = float(self.y.max())
        floor = low if self.censored_sides.min() < 0 else -np.inf
        ceiling = high if self.censored_sides.max() > 0 else np.inf
        return WarpedLink(low, (high - low) or 1.0, floor=floor, ceiling=ceiling)

    @cached_property
    def _interior_y(self) -> np.ndarray:
        """`y`, with its minimum and its maximum moved halfway to the next distinct value.

        The likelihood takes the slope of the link at these points. At the extremes themselves that
        slope, and with it the likelihood, can grow without bound.
        """
        levels = np.unique(self.y)
        return np.clip(self.y, levels[:2].mean(), levels[-2:].mean())
