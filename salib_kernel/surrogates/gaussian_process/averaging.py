"""Bayesian model averaging over a few forms of the process."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from salib_kernel.runtime import map_over_fits
from salib_kernel.surrogates.gaussian_process.cross_validation import (
    OutputErrors,
    compute_output_errors,
)
from salib_kernel.surrogates.gaussian_process.derivatives import QuadraticModel
from salib_kernel.surrogates.gaussian_process.mode_search import (
    build_initial_posterior,
    find_map_estimate,
    restart_search,
)
from salib_kernel.surrogates.gaussian_process.observations import Observations
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.prior import ProcessForm

# Every form is misspecified, so the evidence overstates their differences. On the tuning
# simulators, choosing the best form has 10% more error.
TEMPERING_EXPONENT = 0.15
# The prior log odds of a noisy form. The others can fit noise as fine structure, which the evidence
# does not penalize enough.
NOISY_LOG_ODDS = 2.0
MIN_NOISY_FORM_MSE = 0.01  # if another form has a smaller error, the noisy forms cannot win
MIN_RELATIVE_PROBABILITY = 0.1  # of the most probable form; a rarer one is not worth its time
NOISY_FORMS = (
    ProcessForm(is_noisy=True),
    ProcessForm(is_noisy=True, is_logarithmic=True, direction_count=1),
)
# A link can gain evidence by compressing outliers, which hold the variance that the indices divide.
# So a form is refuted if its held-out MSE on that scale is this multiple of what it expects,
MAX_ERROR_UNDERSTATEMENT = 25.0
# unless that MSE is below this fraction of the best one without a link.
DECISIVE_ERROR_RATIO = 0.5
# The richest form has a direction for each ROWS_PER_WEIGHT rows per input, within these limits.
ROWS_PER_WEIGHT = 10
DIRECTION_COUNT_RANGE = (2, 4)
# The cost of a step is cubic in the rows. So the forms are compared on the first MAX_PILOT_ROWS
# rows, and only the probable ones continue on all rows.
MAX_PILOT_ROWS = 250
PILOT_TRIALS = 25  # half as many raise the error by 4%, and twice as many gain nothing
REFINEMENT_TRIALS = 8
MAX_REFINED_FORMS = 2

type ErrorsByMode = dict[QuadraticModel, OutputErrors]


def find_modes(observations: Observations) -> dict[QuadraticModel, float]:
    """Find the posterior mode of each form, and the form's probability.

    The probability is proportional to ``(prior odds * Laplace evidence) ** TEMPERING_EXPONENT``.

    Returns
    -------
    dict
        Maps the quadratic model at each probable mode to its probability.
    """
    pilot = observations.select_rows(slice(MAX_PILOT_ROWS))
    errors = _fit_forms(pilot, _adapt_forms(_list_low_noise_forms(observations), observations))
    if min(entry.observed for entry in errors.values()) > MIN_NOISY_FORM_MSE:
        errors |= _fit_forms(pilot, _adapt_forms(NOISY_FORMS, observations))
    unlinked_modes = [mode for mode in errors if not _has_link(mode)]
    unlinked_mse = min(errors[mode].observed for mode in unlinked_modes)

    modes = _drop_refuted_modes(errors, unlinked_mse)
    if pilot.y.size < observations.y.size:
        modes = _drop_refuted_modes(_refine_leading_modes(observations, modes), unlinked_mse)
    if not modes:
        modes = list(_refine_leading_modes(observations, unlinked_modes))
    return _compute_probabilities(modes)


def _fit_forms(observations: Observations, forms: Sequence[ProcessForm]) -> ErrorsByMode:
    """Find the mode of each of `forms`. Only the plainest, which suits oscillations, restarts."""

    def fit_form(form: ProcessForm) -> QuadraticModel:
        mode = find_map_estimate(build_initial_posterior(observations, form), PILOT_TRIALS)
        return restart_search(mode, PILOT_TRIALS) if form == ProcessForm() else mode

    modes = map_over_fits(fit_form, forms, "Gaussian processes", observations.y.size)
    return {mode: compute_output_errors(mode) for mode in modes}


def _refine_leading_modes(
    observations: Observations, pilot_modes: Sequence[QuadraticModel]
) -> ErrorsByMode:
    """Continue the searches for the most probable of `pilot_modes`, on all `observations`."""

    def refine_mode(mode: QuadraticModel) -> QuadraticModel:
        start = GPPosterior(mode.posterior.prior, observations, mode.posterior.theta)
        return find_map_estimate(start, REFINEMENT_TRIALS)

    leading_modes = list(_compute_probabilities(pilot_modes))[:MAX_REFINED_FORMS]
    modes = map_over_fits(refine_mode, leading_modes, "Gaussian processes", observations.y.size)
    return {mode: compute_output_errors(mode) for mode in modes}


def _drop_refuted_modes(errors: ErrorsByMode, unlinked_mse: float) -> list[QuadraticModel]:
    """Return the modes that have no link, or whose link hides no error of the output."""
    return [
        mode
        for mode, (observed, expected) in errors.items()
        if not _has_link(mode)
        or observed < max(MAX_ERROR_UNDERSTATEMENT * expected, DECISIVE_ERROR_RATIO * unlinked_mse)
    ]


def _has_link(mode: QuadraticModel) -> bool:
    return mode.posterior.prior.form.link_parameter_count > 0


def _list_low_noise_forms(observations: Observations) -> list[ProcessForm]:
    """Return the forms that forward selection chose on the tuning simulators."""
    rows_per_input = observations.y.size / len(observations.embedding.bases)
    direction_count = int(np.clip(rows_per_input / ROWS_PER_WEIGHT, *DIRECTION_COUNT_RANGE))
    return [
        ProcessForm(is_logarithmic=True, direction_count=1, link_parameter_count=2),
        ProcessForm(is_logarithmic=True, direction_count=0, link_parameter_count=1),
        ProcessForm(is_logarithmic=False, direction_count=1, link_parameter_count=1),
        ProcessForm(is_logarithmic=True, direction_count=direction_count, link_parameter_count=2),
        ProcessForm(is_logarithmic=False, direction_count=1, link_parameter_count=2),
        ProcessForm(is_logarithmic=False, direction_count=0, link_parameter_count=0),
    ]


def _adapt_forms(forms: Sequence[ProcessForm], observations: Observations) -> list[ProcessForm]:
    """Remove the choices that `observations` do not offer, and the duplicates that this leaves."""
    if not observations.embedding.has_logarithms:
        forms = [form._replace(is_logarithmic=False) for form in forms]
    if observations.is_binary:
        forms = [form._replace(link_parameter_count=0) for form in forms]
    return list(dict.fromkeys(forms))


def _compute_probabilities(modes: Sequence[QuadraticModel]) -> dict[QuadraticModel, float]:
    """Return the probable `modes` with their probabilities, in decreasing order of those."""
    is_noisy = np.array([mode.posterior.prior.form.is_noisy for mode in modes])
    log_odds = np.array([mode.log_evidence for mode in modes]) + NOISY_LOG_ODDS * is_noisy
    probabilities = special.softmax(TEMPERING_EXPONENT * log_odds)
    # Soft thresholding keeps the weights continuous in the data.
    probabilities = np.maximum(probabilities - MIN_RELATIVE_PROBABILITY * probabilities.max(), 0)
    probabilities /= probabilities.sum()
    order = np.argsort(-probabilities, kind="stable")
    return {modes[index]: float(probabilities[index]) for index in order if probabilities[index]}
