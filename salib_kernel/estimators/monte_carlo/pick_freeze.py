r"""The pick-freeze estimator of expected conditional variances, under any joint distribution.

Draw a point X. Freeze its inputs in the set u, and redraw the others from their conditional
distribution given those, which gives X'. The two points are independent given :math:`X_u`, so

.. math:: J(u) = E \operatorname{Var}(f(X) \mid X_u) = \tfrac{1}{2} E (f(X') - f(X))^2 .

The sample mean of the right side is Jansen's estimator. `decomposition` turns J into variance
components and Shapley effects.

A main effect is :math:`J(\emptyset) - J(j)`, but the error of that difference involves the fourth
moment of f. If :math:`X_j` is independent of the other inputs, and Z is a second point, the same
evaluations give a far more precise estimate (Azzini, Mara and Rosati, 2021):

.. math:: V_j = \tfrac{1}{2} E [(f(X) - f(Z_j, X_{-j})) \, (f(X_j, Z_{-j}) - f(Z))] .

Sets contain *groups*: the inputs as they are reported, each of which has one or more columns.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution, JointSample
from salib_kernel.estimators.anova.layout import IndexSet
from salib_kernel.surrogates.functions import BLOCK_ROWS, ArrayMap, BasisCache, Evaluator


@dataclass(frozen=True, eq=False)
class Integrand:
    r"""Functions of sampled inputs x, and possibly of other inputs z that are integrated exactly.

    .. math:: f(x, z) = \sum_p \phi_p(z) \, h_p(x)

    Each summand is a *part*. The :math:`\phi_p` are orthonormal and :math:`\phi_0 = 1`, so the
    variances of the parts add, and only the :math:`h_p` are evaluated. The default is one part.

    Attributes
    ----------
    features
        Returns the h, with shape (parts * functions, points), unless `feature_weights` is given.
    cost
        The approximate number of arithmetic operations for each point.
    group_indices
        The group of each column.
    group_count
        The number of groups.
    part_supports
        The groups that each phi depends on.
    feature_weights
        Shape (parts * functions, features). If given, ``h = feature_weights @ features``.
    """

    features: Evaluator
    cost: float
    group_indices: Sequence[int]
    group_count: int
    part_supports: Sequence[IndexSet] = ((),)
    feature_weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class PickFreezeSample:
    r"""One batch of pairs of points, and the estimates of J(u) on it.

    .. math:: \hat J(u) = \sum_k w_k \, s_k \, (h(x_k') - h(x_k))^2

    Under plain sampling w = 1 / points and s = 1/2. Under importance sampling, the first point of
    a pair is drawn preferentially where a function a is large, and

    .. math:: s_k = \frac{a(x_k)}{a(x_k) + a(x_k')} .

    This is unbiased, because X and X' are exchangeable and the s of the two orders add to 1. It
    lets a pair stand for its reverse, to the extent that the reverse is less likely to be drawn.

    Attributes
    ----------
    integrand
        The functions h.
    distribution
        The joint distribution of the sampled inputs.
    uniform_samples
        Shape (2, sampled columns, points). The first set gives the points x, and the second gives
        the redrawn inputs of x'.
    batch_index
        The position of this batch in its sequence. It seeds the permutations for Shapley effects.
    importance_weights
        Shape (points,). The probability mass w that each x stands for, or None for equal weights.
    importance_function
        Maps the features, of shape (features, points), to a, of shape (points,).
    """

    integrand: Integrand
    distribution: JointDistribution
    uniform_samples: np.ndarray
    batch_index: int = 0
    importance_weights: np.ndarray | None = None
    importance_function: ArrayMap | None = None
    _conditional_variances: dict[frozenset[int], np.ndarray] = field(
        default_factory=dict, repr=False, init=False
    )

    @property
    def point_count(self) -> int:
        """The number of pairs."""
        return self.uniform_samples.shape[-1]

    @cached_property
    def groups(self) -> frozenset[int]:
        """The groups that are sampled."""
        group_indices = self.integrand.group_indices
        return frozenset(group_indices[index] for index in self.distribution.input_indices)

    @cached_property
    def sample_a(self) -> JointSample:
        """The first point x of each pair."""
        return self.distribution.transform_uniform(self.uniform_samples[0])

    @cached_property
    def sample_b(self) -> JointSample:
        """An independent sample, which supplies the randomness of the redrawn inputs."""
        return self.distribution.transform_uniform(self.uniform_samples[1])

    @cached_property
    def feature_values(self) -> np.ndarray:
        """Shape (features, points). The features at `sample_a`."""
        return self.integrand.features(self.sample_a.columns, self._basis_cache)

    @cached_property
    def weights(self) -> np.ndarray:
        """Shape (points,). The weights w, in single precision."""
        if self.importance_weights is None:
            return np.full(self.point_count, 1 / self.point_count).astype(np.float32)
        return self.importance_weights.astype(np.float32)

    def estimate_means(self) -> np.ndarray:
        """Return the mean of each h, with shape (parts, functions)."""
        means = self.feature_values @ self.weights.astype(float)
        if self.integrand.feature_weights is not None:
            means = self.integrand.feature_weights @ means
        return means.reshape(len(self.integrand.part_supports), -1)

    def estimate_variance(self) -> np.ndarray:
        """Return Var h, which is J of the empty set, with shape (parts, functions)."""
        return self.estimate_conditional_variance(())

    def estimate_conditional_variance(self, frozen_groups: Collection[int]) -> np.ndarray:
        """Return J(u) = E Var(h | X_u) for u = `frozen_groups`, with shape (parts, functions)."""
        frozen_set = self.groups.intersection(frozen_groups)
        if frozen_set not in self._conditional_variances:
            self.precompute_conditional_variances([frozen_set])
        return self._conditional_variances[frozen_set]

    def estimate_closed_variance(self, groups: Collection[int]) -> np.ndarray:
        """Return Var E(h | X_u) = Var h - J(u) for u = `groups`, with shape (parts, functions)."""
        return self.estimate_variance() - self.estimate_conditional_variance(groups)

    def estimate_total_variance(self, groups: Collection[int]) -> np.ndarray:
        """Return the total effect of `groups`, J of all others, with shape (parts, functions)."""
        return self.estimate_conditional_variance(self.groups.difference(groups))

    def precompute_conditional_variances(self, group_sets: Iterable[Collection[int]]) -> None:
        """Estimate and cache J of all `group_sets`."""
        distinct_sets = dict.fromkeys(self.groups.intersection(groups) for groups in group_sets)
        pending_sets = [
            groups for groups in distinct_sets if groups not in self._conditional_variances
        ]
        for frozen_set, values in zip(
            pending_sets, self._iter_redrawn_values(pending_sets), strict=True
        ):
            self._conditional_variances[frozen_set] = self._apply_jansen_formula(values)

    @cached_property
    def main_effects(self) -> dict[int, np.ndarray]:
        """Var E(h | X_j) for each group j, with shape (parts, functions).

        Its evaluations also give J of each group and of its complement, which are cached.
        """
        groups = sorted(self.groups)
        frozen_sets = [frozenset[int]()]
        for group in groups:
            frozen_sets += [frozenset([group]), self.groups - {group}]
        redrawn_values = self._iter_redrawn_values(frozen_sets)
        values_b = next(redrawn_values)
        variance = self._conditional_variances[frozenset()] = self._apply_jansen_formula(values_b)

        main_effects = {}
        value_pairs = batched(redrawn_values, 2, strict=True)
        for group, (group_frozen, group_redrawn) in zip(groups, value_pairs, strict=True):
            complement_variance = self._apply_jansen_formula(group_frozen)
            total_variance = self._apply_jansen_formula(group_redrawn)
            main_effects[group] = variance - complement_variance
            if self.importance_function is None and self._is_independent(group):
                change_at_a = self.feature_values - group_redrawn
                change_at_b = group_frozen - values_b
                weights = self.weights / 2
                main_effects[group] = self._sum_products(change_at_a, change_at_b, weights)
                total_variance += self._sum_products(change_at_b, change_at_b, weights)
                total_variance /= 2
            self._conditional_variances[frozenset([group])] = complement_variance
            self._conditional_variances[self.groups - {group}] = total_variance
        return main_effects

    def _is_independent(self, group: int) -> bool:
        """Return whether no block joins the inputs of `group` with those of another group."""
        group_indices = self.integrand.group_indices
        groups_by_block = (
            {group_indices[index] for index in block.input_indices}
            for block in self.distribution.blocks
        )
        return all(groups == {group} for groups in groups_by_block if group in groups)

    @cached_property
    def _basis_cache(self) -> BasisCache:
        return BasisCache([*self.sample_a.columns, *self.sample_b.columns])

    @cached_property
    def _importance_at_a(self) -> np.ndarray:
        """Shape (points,). The value of a at `sample_a`, kept above 0."""
        assert self.importance_function is not None
        return self.importance_function(self.feature_values) + np.float32(1e-30)

    def _iter_redrawn_values(self, frozen_sets: Sequence[frozenset[int]]) -> Iterator[np.ndarray]:
        """Yield the features at the points x' of each set. On few points, sets share calls."""
        sets_per_call = max(BLOCK_ROWS // self.point_count, 1)
        for batch in batched(frozen_sets, sets_per_call, strict=False):
            yield from self._evaluate_redrawn_points(batch)

    def _evaluate_redrawn_points(self, frozen_sets: Sequence[frozenset[int]]) -> list[np.ndarray]:
        """Return the features at the points x' of each set, from one call of the integrand."""
        group_indices = self.integrand.group_indices
        input_indices = self.distribution.input_indices
        columns_by_set = []
        for frozen_set in frozen_sets:
            frozen_inputs = {index for index in input_indices if group_indices[index] in frozen_set}
            columns_by_set.append(
                self.distribution.resample_conditional(self.sample_a, self.sample_b, frozen_inputs)
            )
        if len(frozen_sets) == 1:
            columns = columns_by_set[0]  # not copied, so that the basis cache recognizes them
        else:
            columns = list(
                map(self._basis_cache.concatenate_columns, zip(*columns_by_set, strict=True))
            )
        values = self.integrand.features(columns, self._basis_cache)
        self._basis_cache.release_other_columns()
        return list(values.reshape(len(values), len(frozen_sets), -1).swapaxes(0, 1))

    def _apply_jansen_formula(self, redrawn_values: np.ndarray) -> np.ndarray:
        """Return J, of shape (parts, functions), from the features at the points x'."""
        differences = redrawn_values - self.feature_values
        if self.importance_function is None:
            pair_weights = self.weights / 2
        else:
            pair_importance = self._importance_at_a + self.importance_function(redrawn_values)
            pair_weights = self.weights * self._importance_at_a / pair_importance
        return self._sum_products(differences, differences, pair_weights)

    def _sum_products(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum, over the points, of the product of two changes in each h.

        `left` and `right` are changes in the features. The result has shape (parts, functions).
        """
        feature_weights = self.integrand.feature_weights
        if feature_weights is None:
            sums = (left * right) @ weights
        else:
            # The diagonal of W G W^T, where G is the weighted Gram matrix of the changes.
            gram_matrix = (left * weights) @ right.T
            sums = ((feature_weights @ gram_matrix) * feature_weights).sum(axis=1)
        return sums.astype(float).reshape(len(self.integrand.part_supports), -1)
