"""Training of a network: Levenberg-Marquardt steps, alternated with evidence updates.

See `regression` for the objective and its derivatives, and `evidence` for the updates of the prior
variances and the noise variance.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.linalg import lapack

from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.network.evidence import (
    MIN_NOISE_VARIANCE,
    ParameterPrior,
    compute_determined_fractions,
    estimate_noise_variance,
    update_prior_variances,
)
from salib_kernel.surrogates.network.regression import (
    Iterate,
    Linearization,
    LinearizedFit,
    NetworkRegression,
)
from salib_kernel.surrogates.optimization import DampingSchedule, run_damped_iteration

WARM_UP_STEPS = 6  # steps before the first evidence update; with 1 the error is 8% larger
# With one Jacobian. The later solves correct for nonlinearity, which cuts the error by 15%.
SOLVES_PER_TRIAL = 3
MAX_TRIALS_PER_STEP = 8  # values of the damping that one step tries
# While two steps reduce the MSE to this fraction or less, training continues for up to
# MAX_STEP_MULTIPLIER times the requested number of steps.
FAST_PROGRESS_RATIO = 0.92
MAX_STEP_MULTIPLIER = 4
DAMPING_UNIT = 1e-3  # a damping of 1 adds this fraction of the Gram matrix's mean diagonal
MIN_DAMPING = 1e-5
MAX_DAMPING = 1e6
DAMPING_SCHEDULE: DampingSchedule[Iterate] = DampingSchedule(
    update_after_rejection=lambda damping: min(damping * 4, MAX_DAMPING),
    update_after_acceptance=lambda damping, _: max(damping / 3, MIN_DAMPING),
)


@dataclass(frozen=True, eq=False)
class OptimizerState:
    """The state from which training can resume.

    Attributes
    ----------
    parameters
        Shape (parameters,). theta.
    prior
        The base variances and the groups of the parameters.
    prior_variances
        Shape (parameters,). The current ARD variances v.
    noise_variance
        sigma^2.
    step_count
        The steps taken since the last new unit.
    damping
        The Levenberg-Marquardt damping parameter.
    effective_dof
        The effective number of parameters, the sum of gamma.
    linearized_fit
        The linearization at `parameters`, or None before training.
    """

    parameters: np.ndarray
    prior: ParameterPrior
    prior_variances: np.ndarray
    noise_variance: float
    step_count: int = 0
    damping: float = 1.0
    effective_dof: float = 0.0
    linearized_fit: LinearizedFit | None = None


def minimize_levenberg_marquardt(
    regression: NetworkRegression, start: OptimizerState, min_steps: int
) -> OptimizerState:
    """Minimize the penalized deviance, and estimate the penalties along the way.

    Each step linearizes the model in the active parameters, updates the prior variances and the
    noise variance after the warm-up, and runs one damped Gauss-Newton iteration.

    Parameters
    ----------
    regression
        The model and the data.
    start
        The initial state.
    min_steps
        The number of steps. More are taken while the MSE falls quickly.

    Returns
    -------
    OptimizerState
        The final state, with its `linearized_fit`.
    """
    iterate = regression.evaluate(start.parameters)
    variances = start.prior_variances
    noise_variance = start.noise_variance
    damping = start.damping
    gamma = np.ones(iterate.theta.size)
    mse_history: list[float] = []

    for step in count(start.step_count):
        raise_if_cancelled()
        residuals = regression.compute_residuals(iterate.output)
        mse_history.append(float(residuals @ residuals) / residuals.size + MIN_NOISE_VARIANCE)
        is_last = _should_stop(mse_history, min_steps)
        linearization = regression.linearize(iterate)
        active = linearization.active

        if is_last or step >= WARM_UP_STEPS:
            information = linearization.gram / (noise_variance * regression.design_effect)
            covariance_factor = _factorize_posterior_covariance(information, variances[active])
            gamma[active] = compute_determined_fractions(covariance_factor, variances[active])
            if is_last:
                break
            variances = update_prior_variances(start.prior, iterate.theta, gamma, variances)
            if not regression.is_logistic:
                noise_variance = estimate_noise_variance(residuals, gamma, regression.design_effect)

        objective = regression.compute_objective(iterate, variances, noise_variance)
        problem = _GaussNewtonProblem(
            regression, iterate, objective, linearization, variances, noise_variance
        )
        result = run_damped_iteration(problem, DAMPING_SCHEDULE, damping, MAX_TRIALS_PER_STEP)
        damping = result.next_damping
        if result.accepted is not None:
            iterate = result.accepted

    fit = regression.summarize_fit(iterate, linearization, covariance_factor, noise_variance)
    return OptimizerState(
        parameters=iterate.theta,
        prior=start.prior,
        prior_variances=variances,
        noise_variance=noise_variance,
        step_count=step,
        damping=damping,
        effective_dof=gamma.sum(),
        linearized_fit=fit,
    )


@dataclass(frozen=True, eq=False)
class _GaussNewtonProblem:
    """The quadratic model of the objective at `start`.

    Attributes
    ----------
    regression
        The model and the data.
    start, start_objective, linearization
        The current point, and the objective L and the linearization there.
    variances, noise_variance
        v and sigma^2.
    """

    regression: NetworkRegression
    start: Iterate
    start_objective: float
    linearization: Linearization
    variances: np.ndarray
    noise_variance: float

    def try_step(self, damping: float) -> Iterate | None:
        """Return the best of `SOLVES_PER_TRIAL` iterates, or None if none improves on `start`.

        With theta_0 the start, alpha = kappa * sigma^2 and lambda the scaled `damping`, each solve
        updates the active parameters by::

            (J W J' + alpha * diag(1 / v) + lambda * I) step
                = J (y - mu(theta)) - alpha * theta / v - lambda * (theta - theta_0)

        J and W remain those at theta_0, so one factorization serves all solves. The first solve is
        the usual Levenberg-Marquardt step.
        """
        regression = self.regression
        active = self.linearization.active
        alpha = self.noise_variance * regression.design_effect
        scaled_damping = damping * DAMPING_UNIT * self.linearization.gram.diagonal().mean()
        diagonal = scaled_damping + alpha / self.variances[active]
        cholesky_factor, has_failed = _factorize_with_diagonal(self.linearization.gram, diagonal)
        if has_failed:
            return None

        best_iterate = None
        best_objective = self.start_objective
        iterate = self.start
        # A step may overflow. Its objective is then infinite or NaN, and it is rejected.
        with np.errstate(all="ignore"):
            for _ in range(SOLVES_PER_TRIAL):
                score = self.linearization.jacobian @ regression.compute_residuals(iterate.output)
                prior_gradient = alpha * iterate.theta / self.variances
                damping_gradient = scaled_damping * (iterate.theta - self.start.theta)
                negative_gradient = score - (prior_gradient + damping_gradient)[active]
                theta = iterate.theta.copy()
                theta[active] += lapack.dpotrs(cholesky_factor, negative_gradient, lower=1)[0]
                iterate = regression.evaluate(theta)
                objective = regression.compute_objective(
                    iterate, self.variances, self.noise_variance
                )
                if objective < best_objective:
                    best_iterate = iterate
                    best_objective = objective
        return best_iterate


def _should_stop(mse_history: list[float], min_steps: int) -> bool:
    """Decide whether training ends, given the MSE at the start and after each step."""
    steps_taken = len(mse_history) - 1
    if steps_taken < min_steps:
        return False
    has_slowed = steps_taken >= 2 and mse_history[-1] > FAST_PROGRESS_RATIO * mse_history[-3]
    return has_slowed or steps_taken >= MAX_STEP_MULTIPLIER * min_steps


def _factorize_with_diagonal(matrix: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the lower Cholesky factor of ``matrix + diag(diagonal)``, and whether it failed."""
    system = matrix.copy()
    system.flat[:: len(system) + 1] += diagonal
    cholesky_factor, status = lapack.dpotrf(system.T, lower=1, overwrite_a=1)
    return cholesky_factor, status != 0


def _factorize_posterior_covariance(information: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the upper triangular R with ``R R' = (information + diag(1 / variances))^-1``.

    The diagonal of `information` is inflated by a relative jitter, which grows on each failure.
    """
    jitter = 1e-6  # bounds the condition number of a nearly collinear Jacobian
    while True:
        diagonal = 1 / variances + jitter * information.diagonal()
        cholesky_factor, has_failed = _factorize_with_diagonal(information, diagonal)
        if not has_failed or jitter > 1:
            return lapack.dtrtri(cholesky_factor, lower=1, overwrite_c=1)[0].T
        jitter *= 10
