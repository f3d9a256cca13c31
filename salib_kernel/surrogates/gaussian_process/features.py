"""The univariate features phi from which the covariance function is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.surrogates.basis import Basis, compute_natural_scale, has_logarithm
from salib_kernel.surrogates.inputs import SurrogateInput

MAX_FEATURES = 320  # over all inputs; the cost of an optimizer step is proportional to it
MAX_DEGREE = 12  # eigenfunctions of an ordered input; a small sample cannot resolve more
MAX_CONTRASTS = 64  # of a categorical or mixed input; any further levels are pooled
# An input counts as skewed if the mean squared difference between its standardized value and its
# symmetric scale exceeds this. For a normal input the difference is 0.0001.
SKEWNESS_THRESHOLD = 0.002
# The degree assigned to that difference, which is smoother than a parabola.
SKEWNESS_FEATURE_DEGREE = 1.5

# A feature belongs to the plain coordinates, to the logarithmic ones, or to both.
PLAIN, LOGARITHMIC, SHARED = range(3)


class FeatureSelection(NamedTuple):
    """The features that one model uses. Each field has the shape (features,).

    Attributes
    ----------
    indices
        Their positions among the values of the `Embedding`.
    input_index
        The input of which each feature is a function.
    degree
        The degree of a polynomial that is about as rough as the feature.
    variance_fraction
        1 for an ordered input. It sums to 1 over a categorical input's features.
    precision_factor
        4 p (1 - p) for a flag with the probability p, and otherwise 1. The levels of a standardized
        flag are 1 / sqrt(p (1 - p)) apart. Without this factor the joint kernel saturates on rare
        flags, and invents interactions where no row has two of them.
    """

    indices: np.ndarray
    input_index: np.ndarray
    degree: np.ndarray
    variance_fraction: np.ndarray
    precision_factor: np.ndarray


class _Feature(NamedTuple):
    """One feature's values at the knots, its degree, and the coordinates that it belongs to."""

    knot_values: np.ndarray
    degree: float
    coordinates: int


@dataclass(frozen=True, eq=False)
class Embedding:
    """The map from the inputs to all features, of which each model selects some.

    Attributes
    ----------
    bases
        The features of each selected input, by input index.
    input_index, degree
        Shape (features,). See `FeatureSelection`.
    coordinates
        Shape (features,). `PLAIN`, `LOGARITHMIC` or `SHARED`.
    """

    bases: dict[int, Basis]
    input_index: np.ndarray
    degree: np.ndarray
    coordinates: np.ndarray

    @classmethod
    def from_inputs(cls, inputs: Sequence[SurrogateInput], selected_inputs: Sequence[int]) -> Self:
        """Build the features of the `inputs` whose indices are in `selected_inputs`."""
        max_degree = min(MAX_DEGREE, MAX_FEATURES // len(selected_inputs))
        bases = {}
        input_indices = []
        all_features = []
        for index in selected_inputs:
            features = _build_features(inputs[index], max_degree)
            knot_values = np.column_stack([feature.knot_values for feature in features])
            bases[index] = Basis(inputs[index].basis.knots, knot_values)
            input_indices += [index] * len(features)
            all_features += features
        degrees = [feature.degree for feature in all_features]
        coordinates = [feature.coordinates for feature in all_features]
        return cls(bases, np.array(input_indices), np.array(degrees), np.array(coordinates))

    @property
    def has_logarithms(self) -> bool:
        """Whether the logarithmic coordinates differ from the plain ones."""
        return LOGARITHMIC in self.coordinates

    def select_features(self, is_logarithmic: bool, max_degree: float) -> FeatureSelection:
        """Return the features of the plain or the logarithmic coordinates, up to `max_degree`."""
        is_excluded = self.coordinates == (PLAIN if is_logarithmic else LOGARITHMIC)
        indices = np.flatnonzero(~is_excluded & (self.degree <= max_degree))
        input_index = self.input_index[indices]
        degree = self.degree[indices]
        trend_counts = np.bincount(input_index[degree == 1])
        precision_factor = np.ones(indices.size)
        for index, basis in self.bases.items():
            if basis.knots.size == 2:
                precision_factor[input_index == index] = 4 / np.ptp(basis.knot_values[:, 0]) ** 2
        variance_fraction = 1 / trend_counts[input_index]
        return FeatureSelection(indices, input_index, degree, variance_fraction, precision_factor)

    def __call__(
        self,
        columns: Sequence[np.ndarray],
        evaluate_basis: Callable[[Basis, np.ndarray], np.ndarray] = Basis.__call__,
    ) -> np.ndarray:
        """Return the feature values, of shape (features, rows). `evaluate_basis` may be a cache."""
        blocks = [evaluate_basis(basis, columns[index]) for index, basis in self.bases.items()]
        return np.concatenate(blocks)


def _build_features(surrogate_input: SurrogateInput, max_degree: int) -> list[_Feature]:
    """Return the contrasts of a nominal input, or the trends and eigenfunctions of another."""
    functions = surrogate_input.basis.knot_values.T
    if surrogate_input.basis_kind in ("categorical", "mixed"):
        return [_Feature(contrast, 1, SHARED) for contrast in functions[:MAX_CONTRASTS]]
    if has_logarithm(surrogate_input.distribution):
        trends = _build_trends(surrogate_input, PLAIN) + _build_trends(surrogate_input, LOGARITHMIC)
    else:
        trends = _build_trends(surrogate_input, SHARED)
    eigenfunctions = enumerate(functions[1:max_degree], start=2)
    return trends + [_Feature(values, degree, SHARED) for degree, values in eigenfunctions]


def _build_trends(surrogate_input: SurrogateInput, coordinates: int) -> list[_Feature]:
    """Return the exact trends, which extrapolate, that replace the input's first eigenfunction.

    The trend is the standardized value. If that differs from the logarithm or, in other
    `coordinates`, from the natural scale, there are two instead: that scale, and the difference.
    """
    distribution = surrogate_input.distribution
    linear_scale = distribution.standardize_values(distribution.nodes)
    natural_scale = compute_natural_scale(distribution, coordinates == LOGARITHMIC)
    difference = linear_scale - natural_scale
    trends = {1.0: linear_scale}
    if distribution.mass @ difference**2 > SKEWNESS_THRESHOLD:
        trends = {1.0: natural_scale, SKEWNESS_FEATURE_DEGREE: difference}
    knots = surrogate_input.basis.knots
    return [
        _Feature(np.interp(knots, distribution.nodes, trend), degree, coordinates)
        for degree, trend in trends.items()
    ]
