"""The uniform numbers that draw the noise of several outputs together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from salib_kernel.estimators.monte_carlo.noise_copula import NoiseCopula, find_principal_axis
from salib_kernel.surrogates.conditional_distribution import MAX_NOISE_ROWS
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisExpansion, FunctionBatch, evaluate_in_blocks
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.location_scale import MIN_NOISE_VARIANCE
from salib_kernel.surrogates.variance_function import fit_residual_pattern

# Outputs that share fewer rows are given independent noise.
MIN_SHARED_ROWS = 10


@dataclass(frozen=True, eq=False)
class NoiseSource:
    """One output whose noise is drawn.

    Attributes
    ----------
    fit, column
        Its surrogate, and its column in that.
    row_labels
        Shape (rows,). The label of the run in each row of the fit.
    stream
        Equal for outputs that come from the same runs. Others have independent noise.
    """

    fit: SurrogateFit
    column: int
    row_labels: np.ndarray
    stream: int = 0

    @cached_property
    def mean_function(self) -> FunctionBatch:
        """The surrogate's prediction."""
        return self.fit.get_mean_functions(slice(self.column, self.column + 1))

    def tabulate_rows(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return the "row" index, "fitted" value and noise "score" of the rows, by their labels."""
        training = self.fit.training
        rows = training.train_indices[:MAX_NOISE_ROWS]
        (fitted,) = self.mean_function.evaluate(get_input_values(training.inputs, rows))
        classes = self.fit.ensemble.output_types[self.column].classes
        if classes is None:
            scores = self.fit.get_conditional_distribution(self.column).compute_noise_scores(rng)
        else:
            # The upper class occurs for the uniform numbers above this boundary.
            boundary = ((classes[1] - fitted) / np.ptp(classes)).clip(0, 1)
            is_upper = self.fit.ensemble.y[rows, self.column] == classes[1]
            scores = boundary + rng.random(rows.size) * (is_upper - boundary)
        return pd.DataFrame({"row": rows, "fitted": fitted, "score": scores}, self.row_labels[rows])


@dataclass(frozen=True, eq=False)
class _DependenceIndex:
    """The function of the inputs with which the dependence of some `sources` changes.

    It is a `pattern` in the products of their noise scores, if the rows show one. Otherwise it is
    the projection of their fitted values on the first principal `axis`.
    """

    sources: Sequence[NoiseSource]
    axis: np.ndarray
    pattern: BasisExpansion | None

    def __call__(self, columns_by_source: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Return the index, with shape (points,), from the inputs in each source's encoding."""
        if self.pattern is not None:
            return evaluate_in_blocks(self.pattern, columns_by_source[0])[0]
        pairs = zip(self.sources, columns_by_source, strict=True)
        return self.axis @ np.vstack([source.mean_function.evaluate(x) for source, x in pairs])


def _fit_copula(
    sources: Sequence[NoiseSource], shared: pd.DataFrame
) -> tuple[_DependenceIndex, NoiseCopula]:
    """Fit the index and the copula of `sources`, to their tables joined on the `shared` rows."""
    columns_by_source = [
        get_input_values(source.fit.training.inputs, rows)
        for source, rows in zip(sources, shared["row"].to_numpy().T, strict=True)
    ]
    scores = special.ndtri((shared["score"].rank().to_numpy() - 0.5) / len(shared))
    aligned = scores * np.sign(find_principal_axis(scores))
    products = aligned.sum(axis=1) ** 2 - (aligned**2).sum(axis=1)
    pattern = fit_residual_pattern(sources[0].fit.training, columns_by_source[0], products)
    index = _DependenceIndex(sources, find_principal_axis(shared["fitted"].to_numpy()), pattern)
    return index, NoiseCopula.fit(scores, index(columns_by_source))


@dataclass(frozen=True, eq=False)
class JointNoise:
    """The `sources`, and by the positions of those that share runs, `indices` and `copulas`."""

    sources: Sequence[NoiseSource]
    indices: dict[tuple[int, ...], _DependenceIndex]
    copulas: dict[tuple[int, ...], NoiseCopula]

    @classmethod
    def fit(cls, sources: Sequence[NoiseSource]) -> Self:
        """Fit a copula to each stream in which several outputs have noise."""
        members_by_stream: dict[int, list[int]] = {}
        for position, source in enumerate(sources):
            if source.fit.ensemble.irreducible_variance[source.column] > MIN_NOISE_VARIANCE:
                members_by_stream.setdefault(source.stream, []).append(position)
        rng = np.random.default_rng(0)
        indices = {}
        copulas = {}
        for members in members_by_stream.values():
            if len(members) < 2:
                continue
            tables = [sources[position].tabulate_rows(rng) for position in members]
            shared = pd.concat(tables, axis=1, join="inner")
            if len(shared) >= MIN_SHARED_ROWS:
                key = tuple(members)
                indices[key], copulas[key] = _fit_copula([sources[i] for i in members], shared)
        return cls(sources, indices, copulas)

    @property
    def dimension(self) -> int:
        """The number of independent uniform numbers that one run takes."""
        return len(self.sources) + len(self.copulas)

    def resample_rows(self, rng: np.random.Generator) -> Self:
        """Return a bootstrap replicate of the dependence."""
        copulas = {members: copula.resample_rows(rng) for members, copula in self.copulas.items()}
        return replace(self, copulas=copulas)

    def to_independent(self) -> Self:
        """Return independent noise that takes the same uniform numbers."""
        copulas = {
            members: replace(copula, is_dependent=False) for members, copula in self.copulas.items()
        }
        return replace(self, copulas=copulas)

    def sample_uniforms(
        self, columns_by_source: Sequence[Sequence[np.ndarray]], points: np.ndarray
    ) -> np.ndarray:
        """Return the uniform numbers of each source, with shape (sources, points).

        Parameters
        ----------
        columns_by_source
            The inputs at the points, in the encoding of each source's fit.
        points
            Independent uniform numbers, of which the last `dimension` rows are used.
        """
        own_uniforms, selectors = np.split(points[::-1][: self.dimension], [len(self.sources)])
        uniforms = own_uniforms.copy()
        for (members, copula), selector in zip(self.copulas.items(), selectors, strict=True):
            if not copula.is_dependent:
                continue
            positions = self.indices[members]([columns_by_source[i] for i in members])
            independent = np.vstack([selector, own_uniforms[list(members)]])
            uniforms[list(members)] = copula.sample_uniforms(positions, independent)
        return uniforms
