r"""The dependence between the noise of several outputs, by a smoothed bootstrap of whole rows.

The rows are divided into strata along an index of the inputs, with which the dependence can change.
Within a stratum, each output's noise is replaced by its normal score. A simulated run takes
the scores s of one row of its stratum, and perturbs them by a normal kernel:

.. math:: z = \sqrt{1 - h^2} \, s + h \, \xi

Here :math:`\xi` has the correlation of the scores. Each z is then made exactly uniform, so every
output keeps its own conditional distribution, with its tails beyond the rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

# A stratum has this many rows for each stratum that there is.
STRATUM_ROW_RATIO = 4
# The noise is taken to be independent unless some test of that exceeds this z-score.
MAX_INDEPENDENT_Z_SCORE = 2.5
# The distribution function of z is tabulated at these values.
_CDF_GRID = np.linspace(-6, 6, 601)


@dataclass(frozen=True, eq=False)
class NoiseCopula:
    """The copula of the noise of some outputs, given an index of the inputs.

    Attributes
    ----------
    edges
        Shape (strata - 1,). The boundaries of the strata along the index.
    noise_scores
        Shape (strata, rows of a stratum, outputs). Only their ranks matter.
    is_dependent
        False if the noise is drawn independently, since the rows show no dependence.
    """

    edges: np.ndarray
    noise_scores: np.ndarray
    is_dependent: bool = True

    @classmethod
    def fit(cls, noise_scores: np.ndarray, positions: np.ndarray) -> Self:
        """Stratify `noise_scores`, of shape (rows, outputs), by the index at the rows."""
        stratum_count = max(math.isqrt(len(positions) // STRATUM_ROW_RATIO), 1)
        row_count = len(positions) // stratum_count * stratum_count
        strata = np.argsort(positions[:row_count], kind="stable").reshape(stratum_count, -1)
        copula = cls(positions[strata[1:, 0]], noise_scores[strata])
        return replace(copula, is_dependent=copula._test_independence() > MAX_INDEPENDENT_Z_SCORE)

    def resample_rows(self, rng: np.random.Generator) -> Self:
        """Return the copula of a bootstrap sample of each stratum."""
        stratum_count, row_count, _ = self.noise_scores.shape
        rows = rng.integers(row_count, size=(stratum_count, row_count, 1))
        noise_scores = np.take_along_axis(self.noise_scores, rows, axis=1)
        return replace(self, noise_scores=noise_scores, is_dependent=True)

    def sample_uniforms(self, positions: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Return dependent uniform numbers, with shape (outputs, points).

        Parameters
        ----------
        positions
            Shape (points,). The index at each point.
        uniforms
            Shape (1 + outputs, points). Independent numbers, of which the first selects the row.
        """
        row_count = self.noise_scores.shape[1]
        strata = np.searchsorted(self.edges, positions)
        rows = (uniforms[0] * row_count).astype(np.intp).clip(max=row_count - 1)
        perturbations = self._correlation_root @ special.ndtri(uniforms[1:].clip(1e-9, 1 - 1e-9))
        z = self._shrinkage * self._normal_scores[strata, rows].T + self._bandwidth * perturbations
        return special.ndtr(np.interp(z, _CDF_GRID, self._exact_scores))

    def _test_independence(self) -> float:
        """Return the largest z-score of a correlation: of the scores, their sizes, or its trend."""
        scores = self._normal_scores
        sizes = scores**2 - np.mean(scores**2)
        trend = np.linspace(-1, 1, len(scores))[:, None, None]
        z_scores = []
        for left, right in ((scores, scores), (sizes, sizes), (scores * trend, scores)):
            sums = np.einsum("sri,srj->ij", left, right)
            standard_error = np.sqrt(np.mean(left**2) * np.sum(right[..., 0] ** 2))
            z_scores.append(np.abs(np.triu(sums, 1)).max() / standard_error)
        return max(z_scores)

    @property
    def _bandwidth(self) -> float:
        """h, which shrinks at the usual rate for a distribution function."""
        return float(self.noise_scores[..., 0].size ** (-1 / 3))

    @property
    def _shrinkage(self) -> float:
        return math.sqrt(1 - self._bandwidth**2)

    @cached_property
    def _normal_scores(self) -> np.ndarray:
        """s, shaped like `noise_scores`.

        The rows are sorted along the principal axis of the scores. A uniform number then selects a
        similar row in every bootstrap sample, so that their differences have little sampling noise.
        """
        ranks = self.noise_scores.argsort(axis=1, kind="stable").argsort(axis=1)
        scores = special.ndtri((ranks + 0.5) / ranks.shape[1])
        axis = find_principal_axis(scores.reshape(-1, scores.shape[-1]))
        order = np.argsort(scores @ axis, axis=1, kind="stable")
        return np.take_along_axis(scores, order[..., None], axis=1)

    @cached_property
    def _correlation_root(self) -> np.ndarray:
        """The symmetric square root of the correlation matrix of the scores."""
        scores = self._normal_scores.reshape(-1, self.noise_scores.shape[-1])
        eigenvalues, eigenvectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(scores.T)))
        return eigenvectors * np.sqrt(eigenvalues.clip(0)) @ eigenvectors.T

    @cached_property
    def _exact_scores(self) -> np.ndarray:
        """The normal score of the distribution function of z, on `_CDF_GRID`."""
        centers = self._shrinkage * self._normal_scores[0, :, :1]
        log_terms = special.log_ndtr((-np.abs(_CDF_GRID) - centers) / self._bandwidth)
        log_tails = special.logsumexp(log_terms, axis=0) - np.log(centers.size)
        return np.copysign(special.ndtri_exp(log_tails), _CDF_GRID)


def find_principal_axis(values: np.ndarray) -> np.ndarray:
    """Return the first principal axis of `values`, of shape (rows, columns), as a unit vector."""
    axis = np.linalg.eigh(np.atleast_2d(np.cov(values.T))).eigenvectors[:, -1]
    return axis * np.copysign(1, axis[0])
