"""The univariate features phi that a network receives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from salib_kernel.surrogates.basis import (
    LOG_CUTOFF_QUANTILE,
    Basis,
    compute_natural_scale,
    has_logarithm,
)
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.inputs import SurrogateInput

MAX_INPUTS = 40  # the network uses only this many of the most important inputs
MAX_CONNECTED_INPUTS = 12  # this many of them feed the hidden units; the others are only additive
MAX_CONTRASTS = 7  # a categorical input's rarer levels differ only through its main effect
# If a bounded input comes nearer to 0 than this fraction of its median, its logarithm is shifted.
LOG_SHIFT_FRACTION = 0.2

# The families of features.
PRIMARY = 0  # the input's value or its logarithm; for a categorical input, its main effect
ALTERNATE_SCALE = 1  # the other of the value and the logarithm, minus the primary feature
MAIN_EFFECT = 2  # the reference expansion's main effect, orthogonalized against both scales
CONTRAST = 3  # a contrast between the levels of a categorical input
QUADRATIC = 4  # the square of the primary feature, orthogonalized against both scales
# The prior variance of each family. The alternate scale is as probable as the primary one, and
# any other feature is a small correction.
FAMILY_VARIANCES = np.array([1.0, 10.0, 0.02, 0.3, 0.05])


@dataclass(frozen=True, eq=False)
class NetworkFeatures:
    """The features of all selected inputs, in decreasing order of the inputs' importance.

    The hidden units receive one transformation of each connected input: its primary feature plus a
    learned combination of its secondary features.

    Attributes
    ----------
    bases
        The features of each selected input, by input index.
    family
        Shape (features,). The family of each feature.
    primary_indices
        Shape (connected inputs,). The index of each connected input's primary feature.
    secondary_indices
        Shape (secondary features,). The indices of the connected inputs' other features.
    secondary_membership
        Shape (connected inputs, secondary features). 1 where the feature belongs to the input.
    importance
        Shape (connected inputs,). The variance of the reference expansion's terms in each input.
    """

    bases: dict[int, Basis]
    family: np.ndarray
    primary_indices: np.ndarray
    secondary_indices: np.ndarray
    secondary_membership: np.ndarray
    importance: np.ndarray

    @classmethod
    def from_expansion(
        cls, inputs: Sequence[SurrogateInput], expansion: Expansion, is_logarithmic: bool
    ) -> Self:
        """Build the features of the inputs that are most important in `expansion`.

        Parameters
        ----------
        inputs
            All inputs of the surrogate.
        expansion
            Ranks the inputs, and supplies their main effects on its first output.
        is_logarithmic
            Whether the primary feature of an ordered input is its logarithm instead of its value.
        """
        # Rounding keeps the order of equally important inputs from depending on the last digits.
        importance = expansion.compute_input_importance().round(5)
        selected_inputs = np.argsort(-importance, kind="stable")[:MAX_INPUTS]
        bases = {}
        families = []
        for rank, input_index in enumerate(selected_inputs.tolist()):
            basis = inputs[input_index].basis
            coefficients = expansion.terms.get_main_effect_coefficients(
                input_index, expansion.coefficients
            )
            main_effect = basis.knot_values @ coefficients[:, :1]
            knot_values, family = _build_features(inputs[input_index], main_effect, is_logarithmic)
            is_connected_input = rank < MAX_CONNECTED_INPUTS
            is_retained = is_connected_input | np.isin(family, (PRIMARY, MAIN_EFFECT))
            bases[input_index] = Basis(basis.knots, knot_values[:, is_retained])
            families.append(family[is_retained])

        input_ranks = np.repeat(np.arange(selected_inputs.size), list(map(len, families)))
        family = np.concatenate(families)
        is_connected = input_ranks < MAX_CONNECTED_INPUTS
        primary_indices = np.flatnonzero(is_connected & (family == PRIMARY))
        secondary_indices = np.flatnonzero(is_connected & (family != PRIMARY))
        membership = input_ranks[secondary_indices] == input_ranks[primary_indices, None]
        return cls(
            bases=bases,
            family=family,
            primary_indices=primary_indices,
            secondary_indices=secondary_indices,
            secondary_membership=membership.astype(np.float32),
            importance=importance[selected_inputs[:MAX_CONNECTED_INPUTS]],
        )

    def __call__(
        self,
        columns: Sequence[np.ndarray],
        evaluate_basis: Callable[[Basis, np.ndarray], np.ndarray] = Basis.__call__,
    ) -> np.ndarray:
        """Return the feature values, of shape (features, rows). `evaluate_basis` may be a cache."""
        blocks = [evaluate_basis(basis, columns[index]) for index, basis in self.bases.items()]
        return np.concatenate(blocks)


def _build_features(
    surrogate_input: SurrogateInput, main_effect: np.ndarray, is_logarithmic: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Build the features of one input, given its `main_effect` of shape (knots, 1).

    Returns
    -------
    knot_values
        Shape (knots, features).
    family
        Shape (features,).
    """
    knot_mass = surrogate_input.knot_mass
    if surrogate_input.basis_kind in ("categorical", "mixed"):
        blocks = _build_categorical_features(surrogate_input.basis, main_effect, knot_mass)
    else:
        blocks = _build_ordered_features(surrogate_input, main_effect, knot_mass, is_logarithmic)
    column_counts = [block.shape[1] for block in blocks.values()]
    return np.hstack(list(blocks.values())), np.repeat(list(blocks), column_counts)


def _build_categorical_features(
    basis: Basis, main_effect: np.ndarray, knot_mass: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the knot values of a categorical or mixed input's features, by family."""
    contrasts = basis.knot_values
    standardized_effect = _orthogonalize(main_effect, contrasts[:, :0], knot_mass)
    # If the main effect is 0, the first contrast is the primary feature.
    primary = np.c_[standardized_effect, contrasts][:, :1]
    contrast_count = MAX_CONTRASTS if basis.knots.size > 2 else 0
    return {PRIMARY: primary, CONTRAST: contrasts[:, :contrast_count]}


def _build_ordered_features(
    surrogate_input: SurrogateInput,
    main_effect: np.ndarray,
    knot_mass: np.ndarray,
    is_logarithmic: bool,
) -> dict[int, np.ndarray]:
    """Return the knot values of an ordered input's features, by family.

    A family has no column if its feature is almost a linear combination of the earlier ones.
    """
    distribution = surrogate_input.distribution
    knots = surrogate_input.basis.knots
    linear_scale = distribution.standardize_values(distribution.nodes)
    linear_scale = np.interp(knots, distribution.nodes, linear_scale)[:, None]
    log_scale = np.interp(knots, distribution.nodes, _compute_log_scale(surrogate_input))[:, None]
    if is_logarithmic:
        primary = log_scale
        difference = linear_scale - log_scale
    else:
        primary = linear_scale
        difference = log_scale - linear_scale
    scales_differ = knot_mass @ difference**2 > 1e-3
    alternate = difference[:, scales_differ]

    sample_min, sample_max = surrogate_input.column.value_range
    is_in_range = (sample_min <= knots) & (knots <= sample_max)
    if is_in_range.sum() < 2:
        is_in_range[:] = True

    def build_correction(knot_values: np.ndarray) -> np.ndarray:
        # Extrapolate linearly, since the expansion is unreliable outside the sample range.
        extrapolated = Basis(knots[is_in_range], knot_values[is_in_range])(knots).T
        return _orthogonalize(extrapolated, np.c_[primary, alternate], knot_mass)

    return {
        PRIMARY: primary,
        ALTERNATE_SCALE: alternate,
        QUADRATIC: build_correction(primary**2),
        MAIN_EFFECT: build_correction(main_effect),
    }


def _orthogonalize(feature: np.ndarray, regressors: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return the standardized residual of `feature` after weighted least squares.

    Parameters
    ----------
    feature
        Shape (knots, 1).
    regressors
        Shape (knots, regressors). An intercept is added.
    mass
        Shape (knots,). The probability of each knot, which is its weight.

    Returns
    -------
    np.ndarray
        Shape (knots, 1), or (knots, 0) if the residual is negligible.
    """
    design = np.c_[np.ones(mass.size), regressors]
    weighted_design = design.T * mass
    coefficients = np.linalg.lstsq(weighted_design @ design, weighted_design @ feature)[0]
    residual = feature - design @ coefficients
    variance = mass @ residual**2
    is_retained = variance > 1e-4 * (mass @ feature**2) + 1e-10
    return (residual / np.sqrt(variance + 1e-300))[:, is_retained]


def _compute_log_scale(surrogate_input: SurrogateInput) -> np.ndarray:
    """Return the standardized logarithm of the input at the nodes of its distribution.

    The logarithm of a bounded input that approaches 0 is shifted. An input without a logarithm gets
    the scale on which its distribution is symmetric.
    """
    distribution = surrogate_input.distribution
    lower, median = distribution.compute_quantiles(np.array([LOG_CUTOFF_QUANTILE, 0.5]))
    shift = LOG_SHIFT_FRACTION * median
    approaches_zero = 0 <= lower < shift
    if not approaches_zero or (lower > 0 and distribution.has_long_tail):
        return compute_natural_scale(distribution, has_logarithm(distribution))
    return distribution.standardize_values(np.log(distribution.nodes.clip(lower) - lower + shift))
