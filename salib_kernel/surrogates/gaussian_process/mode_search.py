"""The posterior mode of the hyperparameters of one form of the process.

U, the negative log posterior density of theta, is defined in `posterior`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.gaussian_process.derivatives import (
    QuadraticModel,
    differentiate_posterior,
)
from salib_kernel.surrogates.gaussian_process.observations import Observations
from salib_kernel.surrogates.gaussian_process.posterior import MAX_COORDINATE, GPPosterior
from salib_kernel.surrogates.gaussian_process.prior import LINK_PRIOR_SDS, Hyperprior, ProcessForm
from salib_kernel.surrogates.optimization import DampingSchedule, run_damped_iteration

CONVERGENCE_TOLERANCE = 0.03  # for the decrease in U
MAX_COORDINATE_STEP = 1.5  # in prior standard deviations
# The noise coordinate at which a search starts, in prior standard deviations. A search that starts
# by interpolating the data remains there.
INITIAL_NOISE_COORDINATE = 0.8
# The first direction starts along the linear trend, with this standard deviation over the rows. The
# others start with random weights of this size, relative to their prior: 0 is a saddle point.
INITIAL_DIRECTION_SCALE = 0.3
# A restart shrinks theta toward 0 by RESTART_SHRINKAGE, and adds normal noise with the standard
# deviation RESTART_STEP_SIZE. On three oscillating models with 30 to 44 rows, restarts cut the
# prediction error by 7%, 14% and 80%.
RESTART_SHRINKAGE = 0.4
RESTART_STEP_SIZE = 0.8
MAX_RESTARTS = 6
MAX_RESTARTS_TIMES_ROWS = 180


class _AcceptedStep(NamedTuple):
    """The posterior after a step, the step's damping, and the actual and predicted falls in U."""

    posterior: GPPosterior
    damping: float
    decrease: float
    predicted_decrease: float


@dataclass(frozen=True, eq=False)
class _NewtonProblem:
    """The damped Newton steps of one quadratic `model`."""

    model: QuadraticModel

    def try_step(self, damping: float) -> _AcceptedStep | None:
        """Solve ``(hessian + damping * I) step = -gradient``. Return None unless U falls."""
        posterior = self.model.posterior
        gradient = self.model.gradient
        hessian = self.model.hessian
        _, step, status = lapack.dposv(hessian + damping * np.eye(gradient.size), -gradient)
        if status != 0:  # the damping is below the rounding error of the Hessian
            return None
        step *= MAX_COORDINATE_STEP / max(np.abs(step).max(), MAX_COORDINATE_STEP)
        trial = posterior.take_step(step)
        if trial is None:
            return None
        decrease = posterior.negative_log_posterior - trial.negative_log_posterior
        if decrease > 0:
            predicted_decrease = -step @ (gradient + hessian @ step / 2)
            return _AcceptedStep(trial, damping, decrease, predicted_decrease)
        return None


def _update_damping_by_gain_ratio(damping: float, step: _AcceptedStep) -> float:
    """Lower `damping` if U fell by more than half of the prediction, and otherwise raise it."""
    factor = 1 / 3 if step.decrease > step.predicted_decrease / 2 else 2
    return damping * factor


DAMPING_SCHEDULE = DampingSchedule(
    update_after_rejection=lambda damping: 5 * damping + 1,
    update_after_acceptance=_update_damping_by_gain_ratio,
)


def build_initial_posterior(observations: Observations, form: ProcessForm) -> GPPosterior:
    """Return the process of the given `form` at the theta from which its search starts."""
    prior = Hyperprior.from_embedding(observations.embedding, form)
    theta = np.zeros(prior.size)
    if not form.is_noisy:
        theta[prior.blocks["noise"]] = INITIAL_NOISE_COORDINATE
    if form.link_parameter_count and form.direction_count:
        # A start at the trend's estimate would raise the error by 4%: the forms would be too alike.
        theta[prior.blocks["link"].start] = np.tanh(np.mean(observations.y**3)) / 2
    elif form.link_parameter_count:
        theta[prior.blocks["link"].start] = _estimate_skew_coordinate(observations, prior)
    if form.direction_count:
        shape = (form.direction_count, prior.trend_indices.size)
        weights = np.random.default_rng(0).standard_normal(shape)
        weights[0] = _fit_trend_weights(observations, prior, theta)
        theta[prior.blocks["directions"]] = INITIAL_DIRECTION_SCALE * weights.ravel()
    return GPPosterior(prior, observations, theta)


def _estimate_skew_coordinate(observations: Observations, prior: Hyperprior) -> float:
    """Return the link's skew coordinate that Box and Cox's method gives for a linear trend.

    A power law is such a trend in logarithms, with a mode too sharp for the search to find.
    """
    features = prior.features
    trends = observations.feature_values[features.indices[features.degree == 1]]
    trends = trends - trends.mean(axis=1, keepdims=True)
    row_count = observations.y.size
    if len(trends) > row_count / 2:
        return 0.0
    trend_basis = np.linalg.qr(trends.T).Q

    def compute_objective(coordinate: float) -> float:
        link_parameters = np.array([coordinate * LINK_PRIOR_SDS[0], 0.0])
        _, latent, log_jacobian = observations.transform_output(link_parameters, 0.0)
        residuals = latent - trend_basis @ (latent @ trend_basis)
        deviance = row_count * np.log(residuals @ residuals + 1e-6) - 2 * log_jacobian.sum()
        return float(deviance + coordinate**2)

    bounds = (1 - MAX_COORDINATE, MAX_COORDINATE - 1)
    return optimize.minimize_scalar(compute_objective, bounds=bounds, options={"xatol": 1e-3}).x


def _fit_trend_weights(
    observations: Observations, prior: Hyperprior, theta: np.ndarray
) -> np.ndarray:
    """Return the standardized weights of a ridge regression on the trends, with variance 1."""
    trends = observations.feature_values[prior.features.indices[prior.trend_indices]]
    regressors = np.sqrt(prior.compute_variances(theta).direction)[:, None] * trends
    regressors -= regressors.mean(axis=1, keepdims=True)
    gram = regressors @ regressors.T
    penalty = gram.trace() / observations.y.size / 4 + 1e-12
    weights = np.linalg.solve(gram + penalty * np.eye(len(gram)), regressors @ observations.y)
    return weights / (np.std(weights @ regressors) + 1e-12)


def find_map_estimate(start: GPPosterior, max_trials: int) -> QuadraticModel:
    """Minimize U from `start` by Levenberg-Marquardt steps on the average information.

    The search ends after `max_trials` steps, accepted or not, or when a step with a damping below 1
    reduces U by less than `CONVERGENCE_TOLERANCE`.
    """
    model = differentiate_posterior(start)
    damping = 1.0
    remaining_trials = max_trials
    while remaining_trials > 0:
        raise_if_cancelled()
        problem = _NewtonProblem(model)
        result = run_damped_iteration(problem, DAMPING_SCHEDULE, damping, remaining_trials)
        step = result.accepted
        if step is None:
            break
        model = differentiate_posterior(step.posterior)
        if step.decrease < CONVERGENCE_TOLERANCE and step.damping < 1:
            break
        damping = result.next_damping
        remaining_trials -= result.trial_count
    return model


def restart_search(mode: QuadraticModel, max_trials: int) -> QuadraticModel:
    """Restart from perturbations of the best mode so far, as a few rows allow several modes."""
    rng = np.random.default_rng(0)
    noise_block = mode.posterior.prior.blocks["noise"]
    restart_count = min(MAX_RESTARTS, MAX_RESTARTS_TIMES_ROWS // mode.posterior.latent.size)
    for _ in range(restart_count):
        theta = mode.posterior.theta
        step = RESTART_STEP_SIZE * rng.standard_normal(theta.size) - RESTART_SHRINKAGE * theta
        step[noise_block] = INITIAL_NOISE_COORDINATE - theta[noise_block]
        start = mode.posterior.take_step(step)
        if start is not None:
            candidates = (mode, find_map_estimate(start, max_trials))
            mode = min(candidates, key=lambda model: model.posterior.negative_log_posterior)
    return mode
