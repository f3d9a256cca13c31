r"""Variance components and Shapley effects from one pick-freeze sample.

With :math:`J(u) = E \operatorname{Var}(h \mid X_u)`, the closed variance of a set u of groups is
:math:`J(\emptyset) - J(u)`. The variance components are its Moebius inverse:

.. math:: V_u = J(\emptyset) - J(u) - \sum_{\emptyset \ne v \subsetneq u} V_v .

For independent inputs these are the variances of the ANOVA terms. For dependent inputs some can be
negative. In both cases the total effect of a group is the sum of the components that contain it,
and its Shapley effect is the sum of :math:`V_u / |u|` over them.

With few groups every component is listed. With more, the variance of the components that are not
listed is attributed to the groups directly. See `pick_freeze.Integrand` for h and its parts.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from salib_kernel.estimators.anova.components import UnlistedVariance, VarianceComponents
from salib_kernel.estimators.anova.layout import IndexSet, list_subsets
from salib_kernel.estimators.monte_carlo.pick_freeze import PickFreezeSample

# Up to this many groups, all subsets are evaluated. With more, Shapley effects come from random
# permutations.
MAX_ENUMERATED_GROUPS = 5
# The permutations in one batch. Each is used with its reverse, on its own share of the points.
PERMUTATION_COUNT = 2
# A group whose first-order and total indices are both smaller is in no component that matters.
MIN_LEADING_INDEX = 1e-4
# This keeps 1 - rho**2 away from 0, where it is a divisor.
MAX_RANK_CORRELATION = 0.999


def estimate_mean_and_variance(sample: PickFreezeSample) -> VarianceComponents:
    """Return the mean, and the whole variance as a single component of group 0."""
    means = sample.estimate_means()
    variance = sample.estimate_variance().sum(axis=0) + (means[1:] ** 2).sum(axis=0)
    return VarianceComponents([(0,)], variance[None], means[0])


def estimate_total_effects(sample: PickFreezeSample) -> VarianceComponents:
    """Return all variance of an integrand with one part as unlisted, with its total effects."""
    sample.precompute_conditional_variances(
        [(), *(sample.groups - {group} for group in sample.groups)]
    )
    constant = np.zeros_like(sample.estimate_variance())
    unlisted = _attribute_unlisted_variance(sample, {(): constant}, shapley=False)
    return VarianceComponents([], constant[:0], sample.estimate_means()[0], 0.0, [unlisted])


def select_leading_groups(
    sample: PickFreezeSample, output_variance: np.ndarray, tolerance: float, max_count: int
) -> list[int]:
    """Select the groups among which interactions are worth sampling.

    Groups are ranked by the larger of their first-order and total index, over all functions.

    Parameters
    ----------
    sample
        A pilot sample.
    output_variance
        Shape (functions,). The denominator of the indices.
    tolerance
        An error in an index that is negligible.
    max_count
        The limit on the number of groups.

    Returns
    -------
    list of int
        The groups, in increasing order.
    """
    max_indices = {}
    for group, first_order in sample.main_effects.items():
        total = sample.estimate_total_variance([group])
        max_indices[group] = np.max(np.maximum(first_order, total).sum(axis=0) / output_variance)
    ranking = sorted(max_indices, key=lambda group: -max_indices[group])
    # A group's interactions divide among the others about in proportion to their indices.
    largest_share = max_indices[ranking[0]] / (sum(max_indices.values()) + 1e-300)
    min_index = max(MIN_LEADING_INDEX, tolerance / (largest_share + 1e-300))
    return sorted(group for group in ranking[:max_count] if max_indices[group] > min_index)


def estimate_components(
    sample: PickFreezeSample, max_order: int, leading_groups: Sequence[int], *, shapley: bool
) -> VarianceComponents:
    """Estimate the variance components of the integrand of `sample`.

    The component V_u of a part belongs to the union of u and the support of that part. The squared
    mean of each part but the first belongs to its support alone.

    Parameters
    ----------
    sample
        The pairs of points.
    max_order, leading_groups
        With more than `MAX_ENUMERATED_GROUPS` groups, the sampled components are those of single
        groups, and of subsets of at most `max_order` of the `leading_groups`.
    shapley
        Whether the Shapley effects of the unlisted variance are sampled, or only approximated.
    """
    groups = sorted(sample.groups)
    means = sample.estimate_means()
    is_enumerated = len(groups) <= MAX_ENUMERATED_GROUPS
    if is_enumerated:
        main_effects: dict[IndexSet, np.ndarray] = {}
        subsets = list_subsets(groups)
    else:
        main_effects = {(group,): variance for group, variance in sample.main_effects.items()}
        subsets = list(main_effects)
        subsets += [subset for subset in list_subsets(leading_groups, max_order) if len(subset) > 1]
    sample.precompute_conditional_variances([(), *subsets])

    # Moebius inversion. Each subset comes after its proper subsets.
    components: dict[IndexSet, np.ndarray] = {}
    for subset in subsets:
        lower_order_variance = sum(components[proper] for proper in list_subsets(subset)[:-1])
        components[subset] = sample.estimate_closed_variance(subset) - lower_order_variance
    # These are more precise. They enter only now, since the errors of the others partly cancel.
    components |= main_effects

    unlisted = []
    if not is_enumerated:
        if max_order > 1:
            components |= _approximate_dependent_pairs(sample, components, leading_groups)
        unlisted.append(_attribute_unlisted_variance(sample, components, shapley=shapley))

    part_supports = sample.integrand.part_supports
    supports = [tuple(sorted({*part, *subset})) for subset in components for part in part_supports]
    supports += part_supports[1:]
    variances = np.vstack([*components.values(), means[1:] ** 2])
    return VarianceComponents(supports, variances, means[0], 0.0, unlisted)


def _approximate_dependent_pairs(
    sample: PickFreezeSample,
    components: Mapping[IndexSet, np.ndarray],
    leading_groups: Collection[int],
) -> dict[IndexSet, np.ndarray]:
    r"""Approximate the components of the pairs within a block that were too many to sample.

    Let :math:`a \le b` be the square roots of the two first-order variances, and :math:`\rho` the
    absolute Spearman correlation of the inputs. If both effects are linear, and the weaker has the
    sign that the stronger would induce through the correlation, then

    .. math:: V_{ij} = \frac{(a - \rho b)^2}{1 - \rho^2} - a^2 .

    The result is capped at 0. Each component has shape (parts, functions).
    """
    pair_components: dict[IndexSet, np.ndarray] = {}
    for block in sample.distribution.blocks:
        groups = [sample.integrand.group_indices[index] for index in block.input_indices]
        if len(groups) < 2 or set(groups) <= set(leading_groups):
            continue
        columns = np.array([sample.sample_a.columns[index] for index in block.input_indices])
        ranks = columns.argsort(axis=1).argsort(axis=1)
        correlations = np.abs(np.corrcoef(ranks)).clip(max=MAX_RANK_CORRELATION)
        for i, j in combinations(range(len(groups)), 2):
            pair = tuple(sorted({groups[i], groups[j]}))
            if len(pair) == 1 or set(pair) <= set(leading_groups):
                continue
            first_order = np.maximum([components[(group,)] for group in pair], 0)
            a, b = np.sort(first_order**0.5, axis=0)
            rho = correlations[i, j]
            added_variance = (a - rho * b) ** 2 / (1 - rho**2)
            pair_components[pair] = np.minimum(added_variance, a**2) - a**2
    return pair_components


def _attribute_unlisted_variance(
    sample: PickFreezeSample, components: Mapping[IndexSet, np.ndarray], *, shapley: bool
) -> UnlistedVariance:
    """Return what the variance outside `components` adds to the total and Shapley effects.

    Each addition is a direct estimate of the effect, minus what `components` contribute to it.
    Without `shapley`, the unlisted variance is shared in proportion to the unlisted total effects,
    which is accurate enough for a small remainder.
    """
    part_supports = sample.integrand.part_supports
    group_count = sample.integrand.group_count
    listed_variances = np.array(list(components.values()))  # (components, parts, functions)
    unlisted_variance = sample.estimate_variance() - listed_variances.sum(axis=0)
    membership = np.zeros((group_count, len(components)))
    for component_index, subset in enumerate(components):
        membership[subset, component_index] = 1

    def compute_unlisted_total(groups: Collection[int]) -> np.ndarray:
        """Return the unlisted variance that involves any of `groups`, with shape (functions,)."""
        involves_groups = membership[list(groups)].max(axis=0)
        listed_total = np.tensordot(involves_groups, listed_variances, axes=1)
        unlisted_total = sample.estimate_total_variance(groups) - listed_total
        # If the support of a part has one of the groups, so does every component of that part.
        is_part_involved = np.array([not set(part).isdisjoint(groups) for part in part_supports])
        return np.where(is_part_involved[:, None], unlisted_variance, unlisted_total).sum(axis=0)

    # Either way, `effects_by_part` has shape (groups, parts, functions).
    if shapley:
        part_sizes = np.array([len(part) for part in part_supports])[:, None]
        support_sizes = membership.sum(axis=0)[:, None, None] + part_sizes
        listed_effects = np.tensordot(membership, listed_variances / support_sizes, axes=1)
        effects_by_part = _estimate_shapley_effects(sample, part_sizes) - listed_effects
    else:
        totals = np.array([compute_unlisted_total([group]) for group in range(group_count)])
        totals = totals.clip(min=0) + 1e-300
        effects_by_part = (totals / totals.sum(axis=0))[:, None] * unlisted_variance

    # What remains of each part is shared equally by the groups in its support.
    shapley_effects = effects_by_part.sum(axis=1)
    remainders = unlisted_variance - effects_by_part.sum(axis=0)
    for part, remainder in zip(part_supports[1:], remainders[1:], strict=True):
        shapley_effects[list(part)] += remainder / len(part)
    return UnlistedVariance(compute_unlisted_total, shapley_effects)


def _estimate_shapley_effects(sample: PickFreezeSample, part_sizes: np.ndarray) -> np.ndarray:
    r"""Estimate the Shapley effects of the sampled groups from random permutations.

    With :math:`P_j` the set of groups that precede j in a uniformly random permutation,

    .. math:: \mathrm{Sh}_j = E [ J(P_j) - J(P_j \cup \{j\}) ] .

    Each permutation is averaged with its reverse (antithetic sampling), which is exact for
    components of one or two groups.

    A part contributes to the increment only if the s groups of its support also precede j. They are
    not permuted. Instead, the increment at position k of n is multiplied by the probability of that
    event, which is the ratio of rising factorials :math:`k^{(s)} / (n + 1)^{(s)}`.

    Parameters
    ----------
    sample
        The pairs of points.
    part_sizes
        Shape (parts, 1). The size s of each part's support.

    Returns
    -------
    ndarray of shape (groups, parts, functions)
        Variances, not fractions. They are 0 for a group that is not sampled.
    """
    groups = sorted(sample.groups)
    positions = np.arange(1, len(groups) + 1)[:, None, None]
    probabilities = special.poch(positions, part_sizes) / special.poch(len(groups) + 1, part_sizes)
    position_weights = probabilities / (2 * PERMUTATION_COUNT)

    rng = np.random.default_rng(sample.batch_index)
    effects = np.zeros((sample.integrand.group_count, *sample.estimate_variance().shape))
    for point_indices in np.array_split(np.arange(sample.point_count), PERMUTATION_COUNT):
        permutation = rng.permutation(groups).tolist()
        if not point_indices.size:
            continue
        subsample = replace(
            sample,
            uniform_samples=sample.uniform_samples[..., point_indices],
            importance_weights=sample.weights[point_indices] * PERMUTATION_COUNT,
        )
        orders = (permutation, permutation[::-1])
        lengths = range(len(groups) + 1)
        subsample.precompute_conditional_variances(
            order[:length] for order in orders for length in lengths
        )
        for order in orders:
            variances = [
                subsample.estimate_conditional_variance(order[:length]) for length in lengths
            ]
            for k, group in enumerate(order):
                effects[group] += position_weights[k] * (variances[k] - variances[k + 1])
    return effects
