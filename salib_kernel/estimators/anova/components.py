r"""The variances of the ANOVA components of some functions, and the indices that follow from them.

A function of independent inputs is a sum of orthogonal components :math:`g_u`, one for each set u
of inputs, which is called its support. With :math:`V_u = \operatorname{Var} g_u` and the residual
variance :math:`\sigma^2`,

.. math:: \operatorname{Var} Y = \sum_u V_u + \sigma^2, \qquad S_u = V_u / \operatorname{Var} Y

Arrays end in an axis of functions. It runs over the outputs, and within each over its replicates.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.estimators.anova.layout import IndexLayout, IndexSet
from salib_kernel.inference.estimates import ReplicateValues
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.functions import BasisExpansion
from salib_kernel.tolerances import MIN_VARIANCE

# Unlisted variance below this fraction of Var Y is split as if inputs shared it independently.
MAX_APPROXIMATED_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class UnlistedVariance:
    """The variance of the components that were too many to list.

    Attributes
    ----------
    compute_joint_total
        Maps a set of inputs to their joint total: the part of this variance that involves any of
        them, with shape (functions,).
    shapley
        Shape (inputs, functions). The part that belongs to each input's Shapley effect.
    """

    compute_joint_total: Callable[[Collection[int]], np.ndarray]
    shapley: np.ndarray


@dataclass(frozen=True, eq=False)
class VarianceComponents:
    """The variance decomposition of some functions, before it is normalized.

    Attributes
    ----------
    supports
        The reported inputs of each component. The variances of a repeated support add.
    variances
        Shape (supports, functions). V_u.
    mean
        Shape (functions,).
    residual_variance
        A scalar, or shape (functions,). The variance that belongs to no input.
    unlisted
        The variance of any further components.
    """

    supports: list[IndexSet]
    variances: np.ndarray
    mean: np.ndarray
    residual_variance: np.ndarray | float = 0.0
    unlisted: Sequence[UnlistedVariance] = ()

    @classmethod
    def from_expansion(
        cls, training: TrainingData, expansion: BasisExpansion
    ) -> VarianceComponents:
        """Decompose `expansion` under the distribution for which its terms are orthonormal.

        By Parseval's identity, V_u is the sum of the squared coefficients of the terms on u.
        """
        terms = expansion.terms
        coefficients = expansion.coefficients
        return cls(
            supports=[training.to_group_support(inputs) for inputs in terms.supports.input_sets],
            variances=terms.support_sum_matrix @ coefficients**2,
            mean=coefficients[0],
        )

    def pool_components(self) -> VarianceComponents:
        """Return the sum of the listed variances as a single component of the first input."""
        pooled_variance = self.variances.sum(axis=0, keepdims=True)
        return VarianceComponents([(0,)], pooled_variance, self.mean, self.residual_variance)

    def __add__(self, other: VarianceComponents) -> VarianceComponents:
        """Return the decomposition of the sum of two orthogonal sets of functions."""
        return VarianceComponents(
            supports=self.supports + other.supports,
            variances=np.vstack([self.variances, other.variances]),
            mean=self.mean + other.mean,
            residual_variance=self.residual_variance + other.residual_variance,
            unlisted=(*self.unlisted, *other.unlisted),
        )

    def compute_indices(self, layout: IndexLayout, output_count: int) -> ReplicateValues:
        """Sum the components into indices, and divide them by Var Y.

        Parameters
        ----------
        layout
            The indices to compute.
        output_count
            The number of outputs, among which the functions divide evenly.

        Returns
        -------
        dict of numpy.ndarray
            "indices" has shape (`layout.size`, outputs, replicates). "cumulative" has shape
            (inputs, outputs, replicates), and its row k is the joint total index of the k + 1
            inputs whose totals are smallest in the first replicate. "variance" and "mean" have
            shape (outputs, replicates).
        """
        all_inputs = range(layout.input_count)
        residual_variances = self.residual_variance + np.zeros_like(self.mean)
        listed_variances = np.vstack([self.variances, residual_variances])
        index_variances = layout.build_aggregation_matrix(self.supports) @ listed_variances
        total_variance = listed_variances.sum(axis=0)
        for unlisted in self.unlisted:
            index_variances[layout.ST] += [
                unlisted.compute_joint_total([index]) for index in all_inputs
            ]
            index_variances[layout.shapley] += unlisted.shapley
            total_variance += unlisted.compute_joint_total(all_inputs)
        total_variance = np.maximum(total_variance, MIN_VARIANCE)

        replicate_count = self.mean.size // output_count
        first_replicate_totals = index_variances[layout.ST, ::replicate_count]
        ranking = np.argsort(first_replicate_totals, axis=0, kind="stable")
        cumulative = self._accumulate_listed_totals(ranking)
        for unlisted in self.unlisted:
            cumulative += _accumulate_unlisted_totals(unlisted, ranking, total_variance)

        quantities = {
            "indices": index_variances / total_variance,
            "cumulative": cumulative.reshape(layout.input_count, -1) / total_variance,
            "variance": total_variance,
            "mean": self.mean,
        }
        return {
            name: values.reshape(*values.shape[:-1], output_count, -1)
            for name, values in quantities.items()
        }

    def _accumulate_listed_totals(self, ranking: np.ndarray) -> np.ndarray:
        """Return the listed variance that involves any of the first k + 1 inputs of `ranking`.

        A component counts from the lowest rank among its inputs onward.

        Parameters
        ----------
        ranking
            Shape (inputs, outputs). The inputs in order, for each output.

        Returns
        -------
        numpy.ndarray
            Shape (inputs, outputs, replicates), with k along the first axis.
        """
        input_count, output_count = ranking.shape
        replicate_count = self.mean.size // output_count
        if not self.supports:
            return np.zeros((input_count, output_count, replicate_count))
        ranks = np.argsort(ranking, axis=0)
        support_inputs = [index for support in self.supports for index in support]
        support_starts = np.cumsum([0, *map(len, self.supports)])[:-1]
        lowest_ranks = np.minimum.reduceat(ranks[support_inputs], support_starts)

        # Each pair (component, output) is summed into the group (lowest rank, output).
        groups = (lowest_ranks * output_count + np.arange(output_count)).ravel()
        group_sum = build_group_sum_matrix(groups, group_count=input_count * output_count)
        variances_by_rank = group_sum @ self.variances.reshape(groups.size, replicate_count)
        return variances_by_rank.reshape(input_count, output_count, -1).cumsum(axis=0)


def _accumulate_unlisted_totals(
    unlisted: UnlistedVariance, ranking: np.ndarray, total_variance: np.ndarray
) -> np.ndarray:
    r"""Return the `unlisted` variance that involves any of the first k + 1 inputs of `ranking`.

    If the unlisted variance U is small, this is approximated from the totals :math:`U_i` of the
    single inputs, as :math:`U (1 - \prod_i (1 - U_i / U))`.

    `total_variance` has shape (functions,). The other shapes are as in `_accumulate_listed_totals`.
    """
    input_count, output_count = ranking.shape
    shape = (input_count, output_count, total_variance.size // output_count)
    unlisted_variance = unlisted.compute_joint_total(range(input_count))
    if np.max(unlisted_variance / total_variance) < MAX_APPROXIMATED_FRACTION:
        totals = np.array(
            [unlisted.compute_joint_total([index]) for index in range(input_count)]
        ).clip(min=0)
        ranked_totals = np.take_along_axis(totals.reshape(shape), ranking[..., None], axis=0)
        unlisted_variance = np.maximum(unlisted_variance, 1e-300).reshape(output_count, -1)
        fractions = np.minimum(ranked_totals, unlisted_variance) / unlisted_variance
        return unlisted_variance * (1 - np.cumprod(1 - fractions, axis=0))

    joint_totals = np.zeros(shape)
    for rank, output in np.ndindex(input_count, output_count):
        inputs = ranking[: rank + 1, output].tolist()
        joint_totals[rank, output] = unlisted.compute_joint_total(inputs).reshape(output_count, -1)[
            output
        ]
    return joint_totals
