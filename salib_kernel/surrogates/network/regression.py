"""The penalized regression that trains a network, and its linearization.

For an output g(theta), prior variances v and a design effect kappa, the objective is twice the
negative log posterior, up to a constant::

    L(theta) = D(theta) / kappa + sum_p theta_p^2 / v_p

                    Gaussian                    logistic
    mean mu         g                           expit(g)
    deviance D      sum (y - g)^2 / sigma^2     2 * sum log(1 + exp((1 - 2 y) * g))
    weights W       1                           mu * (1 - mu)

The noise variance sigma^2 is 1 in the logistic case. With J the Jacobian of g, of shape
(parameters, rows), the gradient and the Gauss-Newton Hessian of ``kappa * sigma^2 * L / 2`` are::

    gradient = -J (y - mu) + kappa * sigma^2 * theta / v
    Hessian  = J W J' + kappa * sigma^2 * diag(1 / v)
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

MAX_LEVERAGE = 0.98  # keeps the leave-one-out residuals finite
MAX_PEARSON_RESIDUAL = 10  # in magnitude

# Maps theta to the output g, and to a function that computes the Jacobian J.
type ForwardFunction = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], np.ndarray]]]


class Iterate(NamedTuple):
    """A parameter vector with its output, of shape (rows,), and its deferred Jacobian."""

    theta: np.ndarray
    output: np.ndarray
    compute_jacobian: Callable[[], np.ndarray]


class Linearization(NamedTuple):
    """The model's linearization in the active parameters.

    Attributes
    ----------
    active
        Shape (active,). The indices of the parameters that may change.
    jacobian
        Shape (active, rows). J.
    root_weights
        Shape (rows,), or the scalar 1. The square root of W.
    weighted_jacobian
        Shape (active, rows). J W^(1/2).
    gram
        Shape (active, active). J W J'.
    """

    active: np.ndarray
    jacobian: np.ndarray
    root_weights: np.ndarray | float
    weighted_jacobian: np.ndarray
    gram: np.ndarray


@dataclass(frozen=True, eq=False)
class LinearizedFit:
    """A fitted network, approximated by a weighted ridge regression on its Jacobian.

    Attributes
    ----------
    root_weights
        Shape (rows,), or the scalar 1. The square root of W.
    pearson_residuals
        Shape (rows,). ``(y - mu) / root_weights``, clipped.
    inverse_hessian_factor
        Shape (parameters, active). R such that R R' inverts the Hessian. Inactive rows are 0.
    hat_factor
        Shape (active, rows). Q = R' J W^(1/2), so that the hat matrix is Q' Q.
    adjusted_residuals
        Shape (rows,). The Pearson residuals times ``sqrt(kappa / (1 - leverage))``.
    loo_mse
        The mean squared leave-one-out residual.
    """

    root_weights: np.ndarray | float
    pearson_residuals: np.ndarray
    inverse_hessian_factor: np.ndarray
    hat_factor: np.ndarray
    adjusted_residuals: np.ndarray
    loo_mse: float

    def sample_wild_bootstrap(self, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Refit the linear model to e, the adjusted residuals with Rademacher signs.

        Returns
        -------
        perturbation
            Shape (parameters,). The change in theta, R Q e.
        squared_norm
            ``|Q e|^2``, which bounds the weighted sum of squares of the linear change in output.
        """
        signs = rng.choice([-1, 1], self.adjusted_residuals.size)
        projection = self.hat_factor @ (self.adjusted_residuals * signs)
        return self.inverse_hessian_factor @ projection, float(projection @ projection)


@dataclass(frozen=True, eq=False)
class NetworkRegression:
    """A nonlinear model with its data and likelihood.

    Attributes
    ----------
    forward
        The model.
    y
        Shape (rows,). The responses, which are 0 or 1 if `is_logistic`.
    is_logistic
        Whether the model's output is the log odds that `y` is 1.
    design_effect
        kappa, the number of clustered rows that carry the information of one independent row.
    """

    forward: ForwardFunction
    y: np.ndarray
    is_logistic: bool
    design_effect: float

    def evaluate(self, theta: np.ndarray) -> Iterate:
        """Run the model at `theta`."""
        return Iterate(theta, *self.forward(theta))

    def compute_residuals(self, output: np.ndarray) -> np.ndarray:
        """Return ``y - mu`` for the model's `output`."""
        if self.is_logistic:
            return self.y - special.expit(output)
        return self.y - output

    def compute_objective(
        self, iterate: Iterate, variances: np.ndarray, noise_variance: float
    ) -> float:
        """Return L at `iterate`, for the prior `variances` v."""
        if self.is_logistic:
            deviance = 2 * np.logaddexp(0, iterate.output * (1 - 2 * self.y)).sum()
        else:
            deviance = np.square(self.y - iterate.output).sum() / noise_variance
        penalty = iterate.theta**2 @ (1 / variances)
        return float(deviance / self.design_effect + penalty)

    def linearize(self, iterate: Iterate) -> Linearization:
        """Linearize the model at `iterate`, in the parameters that affect its output."""
        output = iterate.output
        jacobian = iterate.compute_jacobian()
        # The prior alone would reset a parameter that has no effect yet, as in a new unit.
        active = np.flatnonzero(jacobian.any(axis=1))
        if active.size < len(jacobian):
            jacobian = jacobian[active]
        if self.is_logistic:
            root_weights = np.sqrt(special.expit(output) * special.expit(-output)) + 1e-6
            weighted_jacobian = jacobian * root_weights
        else:
            root_weights = 1.0
            weighted_jacobian = jacobian
        gram = weighted_jacobian @ weighted_jacobian.T
        return Linearization(active, jacobian, root_weights, weighted_jacobian, gram)

    def summarize_fit(
        self,
        iterate: Iterate,
        linearization: Linearization,
        covariance_factor: np.ndarray,
        noise_variance: float,
    ) -> LinearizedFit:
        """Compute the leverages and the approximate leave-one-out error at the optimum.

        With r = y - mu and the leverage h, the leave-one-out residual is ``r / (1 - h)`` in the
        Gaussian case. In the logistic case it is ``y - expit(g - r * h / ((1 - h) * W))``, which
        takes one Newton step without the row.

        Parameters
        ----------
        iterate, linearization
            The optimum, and the linearization there.
        covariance_factor
            Shape (active, active). Its product with its transpose is the posterior covariance.
        noise_variance
            sigma^2.
        """
        root_weights = linearization.root_weights
        residuals = self.compute_residuals(iterate.output)
        active_factor = covariance_factor / np.sqrt(noise_variance * self.design_effect)
        hat_factor = active_factor.T @ linearization.weighted_jacobian
        leverage = np.minimum(np.einsum("ij,ij->j", hat_factor, hat_factor), MAX_LEVERAGE)
        if self.is_logistic:
            loo_output = iterate.output - residuals * leverage / (1 - leverage) / root_weights**2
            loo_residuals = self.compute_residuals(loo_output)
        else:
            loo_residuals = residuals / (1 - leverage)

        pearson = np.clip(residuals / root_weights, -MAX_PEARSON_RESIDUAL, MAX_PEARSON_RESIDUAL)
        inverse_hessian_factor = np.zeros((iterate.theta.size, linearization.active.size))
        inverse_hessian_factor[linearization.active] = active_factor
        return LinearizedFit(
            root_weights=root_weights,
            pearson_residuals=pearson,
            inverse_hessian_factor=inverse_hessian_factor,
            hat_factor=hat_factor,
            adjusted_residuals=pearson * np.sqrt(self.design_effect / (1 - leverage)),
            loo_mse=float(np.nan_to_num(np.mean(loo_residuals**2), nan=np.inf)),
        )
