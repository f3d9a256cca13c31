"""The hierarchical prior of the hyperparameters.

Every variance in `kernel` is log-linear in independent random effects. Let feature f have degree k,
variance fraction pi_f, precision factor c_f and input j, and let there be d inputs and K
directions::

    log tau_f   = log(pi_f / d) + a + a_j + u_j + e_f - (p + p_j) * log k
    log omega_f = log(c_f * pi_f / d) + l + l_j + 0.8 * u_j + e_f - (p + p_j) * log k
                  + [k > 1] * (q + q_j)
    log v_f     = log(0.17 * c_f * pi_f / (d * K)) + 0.5 * u_j
    log s_m     = s - m * r
    log sigma^2 = n

The additive variance tau and the inverse squared length scale omega share most effects, since an
input with a large main effect probably also interacts, and through a function of the same shape.
The weight w_kf of a trend, which has k < 2, is N(0, v_f). The other weights are 0.

The parameterization is non-centered: each effect, weight and parameter of the link is a function of
one coordinate of the vector theta, whose prior is N(0, I).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.surrogates.gaussian_process.features import (
    MAX_DEGREE,
    Embedding,
    FeatureSelection,
)
from salib_kernel.surrogates.gaussian_process.kernel import GAUSSIAN_COUNT


class PriorEffect(NamedTuple):
    """The distribution of ``median + spread * (1 - exp(-skew * z)) / skew`` for z ~ N(0, 1).

    Attributes
    ----------
    median
        The value at z = 0.
    spread
        The derivative at z = 0.
    skew
        A positive value lengthens the tail toward small variances, so that a component can vanish.
        The default gives an almost normal distribution.
    """

    median: float
    spread: float
    skew: float = 1e-9


# Each distribution is close to that of the effect's posterior modes on the tuning populations.
SHARED_EFFECTS = frozendict(
    additive=PriorEffect(-2.0, 2.0),  # a
    decay=PriorEffect(5.0, 2.0),  # p
    precision=PriorEffect(-1.8, 1.1),  # l
    curvature=PriorEffect(-1.2, 1.3),  # q
    joint=PriorEffect(0.0, 2.0),  # s
    smoothness=PriorEffect(4.0, 1.8),  # r
    noise=PriorEffect(-7.0, 4.0, 0.6),  # n
    importance=PriorEffect(-0.7, 3.0, 0.4),  # u_j; skewed, since many inputs are inactive
    local_precision=PriorEffect(0.0, 1.0),  # l_j
)
# A form without directions also learns the shape of each input's effect.
SHAPE_EFFECTS = frozendict(
    local_additive=PriorEffect(0.0, 1.0),  # a_j
    local_decay=PriorEffect(0.0, 1.0),  # p_j
    local_curvature=PriorEffect(0.0, 1.2),  # q_j
    local_feature=PriorEffect(0.0, 1.2, -0.4),  # e_f; one feature may dominate, as in a wave
)
# In a form with directions, they carry most of the variation, and less is left for the axes.
DIRECTED_EFFECTS = frozendict(
    precision=PriorEffect(-2.5, 1.3),
    smoothness=PriorEffect(3.4, 1.6),
    importance=PriorEffect(-0.7, 2.2, 0.4),
)
# Under strong noise only a simple function is identifiable, and a flexible one would fit the noise.
NOISY_EFFECTS = frozendict(
    noise=PriorEffect(-1.5, 0.9, 0.6),
    decay=PriorEffect(4.5, 1.2),
    joint=PriorEffect(-1.5, 2.0, 0.3),
    importance=PriorEffect(-0.5, 3.0, 0.5),
    local_feature=PriorEffect(0.0, 0.5),
)
# The loadings of u_j are below 1, since an input with a small main effect may still interact.
IMPORTANCE_LOADINGS = frozendict(additive=1.0, precision=0.8, direction=0.5)
DIRECTION_VARIANCE = 0.17  # of all directions together, over the inputs, if each u_j is 0
MAX_DIRECTED_DEGREE = 3  # with directions, rougher features cost a third more time and gain nothing
MAX_FEATURE_EFFECTS = 160  # with more features, e_f costs more time than it gains, and is omitted
LINK_PRIOR_SDS = (2.0, 1.2)  # of the link's skew and of its saturation
MIN_LOG_VARIANCE = -60.0
MAX_LOG_VARIANCE = 12.0


class ProcessForm(NamedTuple):
    """The discrete choices of a model.

    Attributes
    ----------
    is_logarithmic
        Whether an input's trend is its logarithm, where it has one.
    direction_count
        K, the number of directions in the kernel's metric.
    link_parameter_count
        0 for the identity, 1 if the link's skew is estimated, and 2 if its saturation is too.
    is_noisy
        Whether the prior uses `NOISY_EFFECTS`, and the noise variance differs between rows.
    """

    is_logarithmic: bool = False
    direction_count: int = 0
    link_parameter_count: int = 0
    is_noisy: bool = False


class Variances(NamedTuple):
    """The hyperparameters on their natural scale.

    Attributes
    ----------
    additive, precision
        Shape (features,). tau and omega.
    direction
        Shape (trends,). v.
    joint
        Shape (GAUSSIAN_COUNT,). s.
    noise
        Shape (1,). sigma^2.
    """

    additive: np.ndarray
    precision: np.ndarray
    direction: np.ndarray
    joint: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True, eq=False)
class Hyperprior:
    """The map from theta to the variances, which are stacked in the order of `Variances`::

        log variances = median + design @ eta,      eta = (1 - exp(-skew * theta)) / skew

    The coordinates of the effects come first in theta, then those of w, then those of the link.

    Attributes
    ----------
    form, features
        The form of the process, and the features that it uses.
    median
        Shape (variances,). The log variances at theta = 0.
    design
        Shape (variances, effect coordinates). The loadings of each effect, times its spread.
    skew
        Shape (effect coordinates,).
    components
        The slice of the stacked variances for each field of `Variances`.
    blocks
        The slice of theta for each effect, and for "directions" and "link".
    """

    form: ProcessForm
    features: FeatureSelection
    median: np.ndarray
    design: np.ndarray
    skew: np.ndarray
    components: dict[str, slice]
    blocks: dict[str, slice]

    @classmethod
    def from_embedding(cls, embedding: Embedding, form: ProcessForm) -> Self:
        """Build the prior for a process of the given `form` on features of `embedding`."""
        max_degree = MAX_DIRECTED_DEGREE if form.direction_count else MAX_DEGREE
        features = embedding.select_features(form.is_logarithmic, max_degree)
        effects = _select_effects(form, features.indices.size)
        loadings = _build_loadings(features)
        offsets = _compute_offsets(features, form)
        components = _build_slices({name: offset.size for name, offset in offsets.items()})
        sizes = {name: next(iter(loadings[name].values())).shape[1] for name in effects}
        weight_count = form.direction_count * offsets["direction"].size
        blocks = _build_slices(
            sizes | {"directions": weight_count, "link": form.link_parameter_count}
        )

        median = np.concatenate(list(offsets.values()))
        design = np.zeros((median.size, sum(sizes.values())))
        skew = np.ones(design.shape[1])
        for name, effect in effects.items():
            skew[blocks[name]] = effect.skew
            for component, loading in loadings[name].items():
                median[components[component]] += effect.median * loading.sum(axis=1)
                design[components[component], blocks[name]] = effect.spread * loading
        return cls(form, features, median, design, skew, components, blocks)

    @property
    def size(self) -> int:
        """The number of coordinates of theta."""
        return self.blocks["link"].stop

    @cached_property
    def trend_indices(self) -> np.ndarray:
        """The positions among `features` of those that the directions combine."""
        return np.flatnonzero(self.features.degree < 2)

    def compute_variances(self, theta: np.ndarray) -> Variances:
        """Return the variances at `theta`."""
        eta = -np.expm1(-self.skew * theta[: self.skew.size]) / self.skew
        log_variances = self.median + self.design @ eta
        variances = np.exp(log_variances.clip(MIN_LOG_VARIANCE, MAX_LOG_VARIANCE))
        return Variances(**{name: variances[rows] for name, rows in self.components.items()})

    def differentiate_effects(self, theta: np.ndarray) -> np.ndarray:
        """Return d eta / d theta = exp(-skew * theta), for the coordinates of the effects."""
        return np.exp(-self.skew * theta[: self.skew.size])

    def get_standardized_weights(self, theta: np.ndarray) -> np.ndarray:
        """Return w_kf / sqrt(v_f), of shape (directions, trends)."""
        return theta[self.blocks["directions"]].reshape(-1, self.trend_indices.size)

    def compute_link_parameters(self, theta: np.ndarray) -> np.ndarray:
        """Return the link's skew and saturation. One that is not estimated is 0."""
        coordinates = np.zeros(len(LINK_PRIOR_SDS))
        coordinates[: self.form.link_parameter_count] = theta[self.blocks["link"]]
        return coordinates * LINK_PRIOR_SDS


def _select_effects(form: ProcessForm, feature_count: int) -> dict[str, PriorEffect]:
    """Return the distribution of each effect that a process of the given `form` has."""
    effects = dict(SHARED_EFFECTS | (DIRECTED_EFFECTS if form.direction_count else SHAPE_EFFECTS))
    if feature_count > MAX_FEATURE_EFFECTS:
        effects.pop("local_feature", None)
    if form.is_noisy:
        return {name: NOISY_EFFECTS.get(name, effect) for name, effect in effects.items()}
    return effects


def _compute_offsets(features: FeatureSelection, form: ProcessForm) -> dict[str, np.ndarray]:
    """Return the constant terms of the formulas in the module's docstring, by component."""
    additive = np.log(features.variance_fraction / np.unique(features.input_index).size)
    precision = additive + np.log(features.precision_factor)
    direction_variance = DIRECTION_VARIANCE / max(form.direction_count, 1)
    return {
        "additive": additive,
        "precision": precision,
        "direction": precision[features.degree < 2] + np.log(direction_variance),
        "joint": np.zeros(GAUSSIAN_COUNT),
        "noise": np.zeros(1),
    }


def _build_loadings(features: FeatureSelection) -> dict[str, dict[str, np.ndarray]]:
    """Return the coefficients of the effects in the formulas of the module's docstring.

    ``loadings[effect][component]`` broadcasts to the shape (variances of that component,
    coordinates of that effect).
    """
    one = np.ones((1, 1))
    identity = np.eye(features.indices.size)
    membership = (features.input_index[:, None] == np.unique(features.input_index)).astype(float)
    decay = -np.log(features.degree)[:, None]
    is_nonlinear = features.degree[:, None] > 1
    importance = {name: loading * membership for name, loading in IMPORTANCE_LOADINGS.items()}
    importance["direction"] = importance["direction"][features.degree < 2]
    return {
        "additive": {"additive": one},
        "decay": {"additive": decay, "precision": decay},
        "precision": {"precision": one},
        "curvature": {"precision": is_nonlinear},
        "joint": {"joint": one},
        "smoothness": {"joint": -np.arange(GAUSSIAN_COUNT)[:, None]},
        "noise": {"noise": one},
        "importance": importance,
        "local_additive": {"additive": membership},
        "local_precision": {"precision": membership},
        "local_decay": {"additive": decay * membership, "precision": decay * membership},
        "local_curvature": {"precision": is_nonlinear * membership},
        "local_feature": {"additive": identity, "precision": identity},
    }


def _build_slices(sizes: dict[str, int]) -> dict[str, slice]:
    """Return consecutive slices with the given `sizes`."""
    stops = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(stop - sizes[name], stop) for name, stop in zip(sizes, stops, strict=True)}
