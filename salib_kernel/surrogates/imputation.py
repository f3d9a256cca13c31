"""Regression imputation of scattered missing outputs, so that many outputs can share one fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.standardization import sort_outputs
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.ridge import BayesianRidge
from salib_kernel.surrogates.functions import BasisExpansion, FunctionBatch
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.network.multi_start import MAX_NOISE_KURTOSIS

# Up to this fraction of the rows, imputed values add under 3% to the error of an index.
MAX_IMPUTED_FRACTION = 0.06
# The number of times that the terms are selected and the missing values imputed.
IMPUTATION_ROUNDS = 3
# An output with this fraction of tied values is discrete or censored, which imputation would hide.
MAX_TIED_FRACTION = 0.5
# A fit with this leave-one-out MSE counts as exact. Its product with the imputed fraction is far
# below what changes an index.
MAX_NEGLIGIBLE_MSE = 3e-4


class Imputation(NamedTuple):
    """The result of `impute_missing_outputs`.

    Attributes
    ----------
    Y
        Shape (rows, outputs). The outputs, with all missing values imputed.
    is_reliable
        Shape (outputs,). Whether the imputed values may be used: the output has few ties, and its
        fit is exact or leaves only noise.
    """

    Y: np.ndarray
    is_reliable: np.ndarray


def impute_missing_outputs(design: Design, Y: np.ndarray) -> Imputation:
    """Impute the missing values of all outputs from one shared expansion.

    The missing values start at the mean. Selecting the terms then alternates with replacing those
    values by predictions. For a noisy output, normal noise is added to the predictions (stochastic
    regression imputation), since its noise variance would otherwise be underestimated.

    Parameters
    ----------
    design
        The inputs.
    Y
        Shape (rows, outputs). A value that is not finite is missing.

    Returns
    -------
    Imputation
    """
    is_missing = ~np.isfinite(Y)
    Y = np.where(is_missing, np.nan, Y)
    means = np.nanmean(Y, axis=0)
    standard_deviations = np.nanstd(Y, axis=0)
    divisors = np.where(standard_deviations > 0, standard_deviations, 1)
    y = np.where(is_missing, 0, (Y - means) / divisors)

    training = TrainingData.from_design(design.fitting_design, y)
    train_rows = training.train_indices
    columns = get_input_values(training.inputs, train_rows)
    output_order = sort_outputs(y)
    for _ in range(IMPUTATION_ROUNDS):
        sorted_y = y[np.ix_(train_rows, output_order)]
        expansion = Expansion.fit(training.inputs, columns, sorted_y, training.clusters)
        y[train_rows] = _impute_training_rows(
            expansion.ridge, y[train_rows], is_missing[train_rows]
        )
    expansion = replace(expansion, coefficients=expansion.ridge.solve_coefficients(y[train_rows]))

    other_rows = np.setdiff1d(np.flatnonzero(is_missing.any(axis=1)), train_rows)
    if other_rows.size:
        functions = FunctionBatch(BasisExpansion(expansion.terms, expansion.coefficients))
        predictions = functions.evaluate(get_input_values(training.inputs, other_rows)).T
        y[other_rows] = np.where(is_missing[other_rows], predictions, y[other_rows])

    loo_residuals = expansion.compute_residuals(y[train_rows]).leave_one_out
    loo_mse = np.mean(loo_residuals**2, axis=0)
    is_exact = loo_mse <= MAX_NEGLIGIBLE_MSE
    has_light_tails = np.mean(loo_residuals**4, axis=0) < MAX_NOISE_KURTOSIS * loo_mse**2
    is_noisy = ~is_exact & has_light_tails

    # The draws are assigned in canonical order, so that the order of the rows does not matter.
    normal_draws = np.empty(len(y))
    normal_draws[training.ordering.row_order] = np.random.default_rng(0).normal(size=len(y))
    y += np.where(is_missing & is_noisy, np.outer(normal_draws, np.sqrt(loo_mse)), 0)

    tied_fractions = (np.diff(np.sort(Y, axis=0), axis=0) == 0).mean(axis=0)
    is_reliable = (tied_fractions < MAX_TIED_FRACTION) & (is_noisy | is_exact)
    return Imputation(np.where(is_missing, means + standard_deviations * y, Y), is_reliable)


def _impute_training_rows(
    ridge: BayesianRidge, y: np.ndarray, is_missing: np.ndarray
) -> np.ndarray:
    """Predict the missing values of each output from a regression on its observed rows.

    Omitting the missing rows m is equivalent to filling them with their own predictions. So with
    the hat matrix H and the observed rows o, they solve ``(I - H[m, m]) y[m] = H[m, o] y[o]``, and
    no output needs a factorization of its own Gram matrix.

    Parameters
    ----------
    ridge
        The regression on all training rows.
    y, is_missing
        Shape (training rows, outputs).

    Returns
    -------
    numpy.ndarray
        A copy of `y` with the missing values replaced.
    """
    imputed = y.copy()
    hat_factor = ridge.covariance_factor @ ridge.features  # H is hat_factor.T @ hat_factor.
    for output in np.flatnonzero(is_missing.any(axis=0)):
        is_missing_row = is_missing[:, output]
        missing_factor = hat_factor[:, is_missing_row]
        observed_moments = hat_factor @ np.where(is_missing_row, 0, y[:, output])
        identity = np.eye(missing_factor.shape[1])
        system = identity * (1 + 1e-9) - missing_factor.T @ missing_factor
        imputed[is_missing_row, output] = np.linalg.solve(
            system, missing_factor.T @ observed_moments
        )
    return imputed
