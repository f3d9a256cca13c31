"""The network's optimizer, against the closed form for a linear model."""

import numpy as np
from numpy.testing import assert_allclose

from salib_kernel.surrogates.network import levenberg_marquardt
from salib_kernel.surrogates.network.evidence import ParameterPrior
from salib_kernel.surrogates.network.levenberg_marquardt import (
    OptimizerState,
    minimize_levenberg_marquardt,
)
from salib_kernel.surrogates.network.regression import NetworkRegression


def test_minimize_levenberg_marquardt_matches_ridge_solution_and_loo_mse(rng, monkeypatch):
    row_count = 200
    design = rng.normal(size=(8, row_count))
    y = design[:3].sum(axis=0) + rng.normal(size=row_count)
    # The last three variances are so small that those parameters become inactive.
    variances = np.r_[np.ones(5), np.full(3, 1e-5)]
    prior = ParameterPrior(variances, groups=np.zeros(8, int))
    start = OptimizerState(np.zeros(8), prior, variances, noise_variance=1.0)
    regression = NetworkRegression(
        lambda theta: (theta @ design, lambda: design), y, is_logistic=False, design_effect=1.0
    )
    # Postpone the evidence updates, so that the prior variances stay fixed.
    monkeypatch.setattr(levenberg_marquardt, "WARM_UP_STEPS", 100)

    def solve_ridge(rows):
        hessian = design[:, rows] @ design[:, rows].T + np.diag(1 / variances)
        return np.linalg.solve(hessian, design[:, rows] @ y[rows])

    result = minimize_levenberg_marquardt(regression, start, min_steps=12)

    loo_residuals = [
        y[row] - solve_ridge(np.arange(row_count) != row) @ design[:, row]
        for row in range(row_count)
    ]
    assert_allclose(result.parameters, solve_ridge(slice(None)), atol=1e-6)
    assert_allclose(result.linearized_fit.loo_mse, np.mean(np.square(loo_residuals)), rtol=1e-4)
