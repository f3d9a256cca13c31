"""Conditional means of a basis expansion, under any joint distribution.

An expansion is linear in the basis functions of each input. An independent input is therefore
integrated out exactly, by replacing its basis functions with their means. Only dependent inputs
need sampling.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.functions import BasisCache, BasisExpansion


class ExpansionAverager(BasisCache):
    """A `BasisCache` that returns the mean of the basis for each input that is integrated out.

    Attributes
    ----------
    distribution
        The joint distribution of the inputs.
    """

    def __init__(self, distribution: JointDistribution) -> None:
        super().__init__()
        self.distribution = distribution
        self._independent_marginals = distribution.independent_marginals
        # The marginals of the inputs that are being integrated out, by the `id` of their columns.
        self._marginals_by_column_id: dict[int, DiscretizedDistribution] = {}
        self._basis_means: dict[Basis, np.ndarray] = {}

    def __call__(self, basis: Basis, column: np.ndarray, /) -> np.ndarray:
        """Return the values or the means of `basis`, of shape (basis functions, rows)."""
        marginal = self._marginals_by_column_id.get(id(column))
        if marginal is None:
            return basis.evaluate_float32(column)
        if basis not in self._basis_means:
            means = basis(marginal.nodes) @ marginal.mass
            self._basis_means[basis] = means.astype(np.float32)[:, None]
        return self._basis_means[basis].repeat(column.size, axis=1)

    def compute_conditional_mean(
        self, expansion: BasisExpansion, fixed_values: Mapping[int, np.ndarray], point_count: int
    ) -> np.ndarray:
        """Compute the mean of `expansion` given some of the inputs.

        Parameters
        ----------
        expansion
            The functions to average.
        fixed_values
            The values to condition on, of shape (cases,), by input index. If it is empty, there is
            one case.
        point_count
            The number of points over which dependent inputs are averaged.

        Returns
        -------
        ndarray of shape (functions, cases)
        """

        def evaluate_partial_mean(columns: Sequence[np.ndarray], _: BasisCache) -> np.ndarray:
            # Inputs may share one array, so a separate view gives each of them a distinct `id`.
            views = [column[:] for column in columns]
            self._marginals_by_column_id = {
                id(views[index]): marginal
                for index, marginal in self._independent_marginals.items()
                if index not in fixed_values
            }
            return expansion(views, self)

        return compute_conditional_mean(
            evaluate_partial_mean,
            self.distribution,
            fixed_values,
            point_count,
            input_indices=expansion.input_indices - self._independent_marginals.keys(),
            check_support=False,
        )
