"""Detect outcome-dependent selection: rows that were kept or dropped because of their output.

Such selection makes many inputs dependent, each pair too weakly for a test on the inputs alone. It
shows in the surrogate, which maps much of the assumed distribution to outputs that no row has.
"""

import numpy as np

from salib_kernel.surrogates.fit import SurrogateFit

POINT_COUNT = 1024
# A random sample leaves about two rows' worth of probability outside its range. Selection is
# inferred from more than both of these.
MIN_ROWS_OUTSIDE = 12
MIN_FRACTION_OUTSIDE = 0.03
# A prediction may pass the observed range by this many cross-validated RMSEs.
OVERSHOOT_ALLOWANCE = 2.0
# An input with a smaller total index is not affected by the selection.
MIN_TOTAL_INDEX = 0.01


def detect_outcome_selection(fit: SurrogateFit) -> list[str]:
    """Return the columns that selection on the first output of `fit` has made dependent.

    The list is empty if the predicted outputs stay within the observed range. Otherwise it names
    the inputs whose total index, by Jansen's estimator, is over `MIN_TOTAL_INDEX`.
    """
    if fit.ensemble.output_types[0].has_point_mass:
        return []  # a smooth surrogate overshoots a limit without any selection
    minimum = fit.ensemble.y[:, 0].min()
    maximum = fit.ensemble.y[:, 0].max()

    rng = np.random.default_rng(0)
    uniform_samples = rng.random((len(fit.distribution.input_indices), POINT_COUNT))
    columns = fit.distribution.transform_uniform(uniform_samples).columns
    predictions = fit.ensemble.predict(columns)[:, 0]
    margin = OVERSHOOT_ALLOWANCE * np.sqrt(fit.cv_mse[0])
    fraction_outside = np.mean((predictions < minimum - margin) | (predictions > maximum + margin))
    threshold = max(MIN_FRACTION_OUTSIDE, MIN_ROWS_OUTSIDE / fit.design.effective_sample_size)
    if fraction_outside < threshold:
        return []

    column_names = []
    for index, column in enumerate(columns):
        permuted_columns = [*columns[:index], column[::-1], *columns[index + 1 :]]
        changes = fit.ensemble.predict(permuted_columns)[:, 0] - predictions
        if np.mean(changes**2) / 2 > MIN_TOTAL_INDEX * predictions.var():
            column_names.append(fit.target.inputs[index].column.name)
    return column_names
