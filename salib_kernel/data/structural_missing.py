"""Structurally missing values: an input is blank because another input makes it inapplicable.

The output cannot depend on an input in the rows where it does not apply. Imputing those rows from
the observed values of the column therefore changes no output, and it makes the input independent
of its controller: the input that determines where it is missing.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from salib_kernel.data.variables import (
    MAX_IRREGULAR_LEVELS,
    convert_to_numbers,
    has_identifier_name,
)
from salib_kernel.errors import MAX_NAMES_SHOWN, Caution

# The largest accepted probability that some input predicts randomly missing values exactly.
SIGNIFICANCE_LEVEL = 1e-4
# A column with fewer missing values is not tested.
MIN_MISSING_COUNT = 3
# Before any column is sorted, most candidate controllers are ruled out on this many missing and
# observed rows,
SCREENING_ROW_COUNT = 32
# and on whether they have ties in this many leading rows.
TIE_SCREENING_ROW_COUNT = 2000


def impute_inapplicable_values(
    frame: pd.DataFrame,
    incomplete_names: Sequence[str],
    completed_runs: np.ndarray | slice = slice(None),
) -> tuple[pd.DataFrame, list[Caution]]:
    """Impute the columns whose missing values another input determines exactly.

    Parameters
    ----------
    frame
        The inputs. It is not modified.
    incomplete_names
        The names of the columns that have missing values.
    completed_runs
        The rows on which controllers are detected. Failed runs are no evidence, since they may
        have stopped before recording any input.

    Returns
    -------
    frame : pandas.DataFrame
        The inputs with those columns imputed.
    cautions : list of Caution
        One caution if a column was imputed, and otherwise none.
    """
    controllers = _find_controllers(frame.iloc[completed_runs], incomplete_names)
    if not controllers:
        return frame, []
    imputed_frame = frame.copy(deep=False)
    row_order = _sort_rows_by_content(frame)
    for name in controllers:
        is_missing = frame[name].isna().to_numpy()
        imputed_frame[name] = _impute_quantiles(frame[name], row_order[is_missing[row_order]])

    pairs = [
        f"{name!r} by {controllers[name]!r}" for name in incomplete_names if name in controllers
    ]
    pair_text = ", ".join(pairs[:MAX_NAMES_SHOWN])
    if len(pairs) > MAX_NAMES_SHOWN:
        pair_text += f" and {len(pairs) - MAX_NAMES_SHOWN} more"
    caution = Caution(
        "inapplicable_blanks",
        "Where some inputs are blank is decided exactly by another: "
        f"{pair_text}. The blanks are taken to mean that the input "
        "does not apply, and the rows are kept. Its effect then shows partly as an interaction.",
        "If those runs failed, leave their rows out.",
    )
    return imputed_frame, [caution]


def fill_unset_options(
    frame: pd.DataFrame, is_completed: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """Fill the missing values of a table in which a blank means an unset option, not a failure.

    Columns that have a controller are left to `impute_inapplicable_values`. A column that is not
    numeric or has few levels becomes categorical, with the extra level "None". Any other is
    imputed.

    Parameters
    ----------
    frame
        The inputs. It is not modified.
    is_completed
        Shape (rows,). True for the runs that finished.

    Returns
    -------
    frame : pandas.DataFrame
        A filled copy.
    filled_names : list of str
        The names of the columns that were changed.
    """
    incomplete_names = [name for name in frame if frame[name][is_completed].hasnans]
    controllers = _find_controllers(frame[is_completed], incomplete_names)
    filled_names = [name for name in incomplete_names if name not in controllers]
    frame = frame.copy()
    for name in filled_names:
        column = frame[name]
        has_few_levels = column.nunique() <= min(MAX_IRREGULAR_LEVELS, column.count() / 2)
        if column.dtype.kind not in "iuf" or has_few_levels:
            labels = column.astype(object).where(column.notna(), "None").astype(str)
            frame[name] = labels.str.removesuffix(".0").astype("category")
        else:
            frame[name] = _impute_quantiles(column, np.flatnonzero(column.isna()))
    return frame, filled_names


def _find_controllers(frame: pd.DataFrame, incomplete_names: Sequence[str]) -> dict[str, str]:
    """Return the name of the controller of each of `incomplete_names` that has one.

    A controlled column may control another in turn. So the search repeats with the newly
    explained columns as candidates, and with their missing values as a level.
    """
    controllers: dict[str, str] = {}
    candidate_names = [name for name in frame.columns if not has_identifier_name(name)]
    while candidate_names and incomplete_names:
        candidates = [
            _encode_ordinal(frame[name], missing_as_level=name in controllers)
            for name in candidate_names
        ]
        has_ties = np.array([_has_ties(values[:TIE_SCREENING_ROW_COUNT]) for values in candidates])
        new_controllers = {}
        for name in incomplete_names:
            if name in controllers:
                continue
            is_missing = frame[name].isna().to_numpy()
            for index in _screen_candidates(candidates, has_ties, is_missing):
                if candidate_names[index] == name:
                    continue
                if _determines_missingness(candidates[index], is_missing, frame.shape[1]):
                    new_controllers[name] = candidate_names[index]
                    break
        controllers |= new_controllers
        candidate_names = list(new_controllers)
    return controllers


def _encode_ordinal(column: pd.Series, *, missing_as_level: bool) -> np.ndarray:
    """Return floats that sort as `column` does. Missing is -inf if `missing_as_level`, else NaN."""
    values = convert_to_numbers(column)
    if values is None:
        codes, _ = pd.factorize(column.astype(str), sort=True)
        values = np.where(column.isna(), np.nan, codes)
    return np.where(np.isnan(values), -np.inf, values) if missing_as_level else values


def _has_ties(values: np.ndarray) -> bool:
    """Return whether any value other than NaN occurs twice."""
    return np.unique(values, equal_nan=False).size < values.size


def _screen_candidates(
    candidates: list[np.ndarray], has_ties: np.ndarray, is_missing: np.ndarray
) -> np.ndarray:
    """Find the candidates that separate the first missing rows from the first observed rows.

    The two sets of rows must share no value. A candidate without ties must also separate them at
    a single threshold.

    Parameters
    ----------
    candidates
        Arrays of shape (rows,).
    has_ties
        Shape (candidates,). Whether each candidate has repeated values.
    is_missing
        Shape (rows,). Where the controlled column is missing.

    Returns
    -------
    numpy.ndarray
        Indices into `candidates`.
    """
    missing_rows = np.flatnonzero(is_missing)[:SCREENING_ROW_COUNT]
    observed_rows = np.flatnonzero(~is_missing)[:SCREENING_ROW_COUNT]
    # These broadcast to (candidates, missing rows, observed rows).
    where_missing = np.array([values[missing_rows] for values in candidates])[:, :, None]
    where_observed = np.array([values[observed_rows] for values in candidates])[:, None, :]
    has_shared_value = (where_missing == where_observed).any(axis=(1, 2))
    has_smaller_value = (where_missing < where_observed).any(axis=(1, 2))
    has_larger_value = (where_missing > where_observed).any(axis=(1, 2))
    is_interleaved = has_smaller_value & has_larger_value
    return np.flatnonzero(~has_shared_value & (has_ties | ~is_interleaved))


def _determines_missingness(values: np.ndarray, is_missing: np.ndarray, input_count: int) -> bool:
    """Test whether `is_missing` is a function of `values` that is too simple to be chance.

    The function selects either one side of a threshold (2 rules) or a subset of the m levels
    (2**m rules). If k of n rows are missing at random, the union bound on the probability that
    some input has such a rule is rules * input_count / comb(n, k).

    Parameters
    ----------
    values
        Shape (rows,). The candidate controller. Rows where it is NaN are ignored.
    is_missing
        Shape (rows,). Where the controlled column is missing.
    input_count
        The number of inputs, for the Bonferroni correction.

    Returns
    -------
    bool
    """
    is_known = ~np.isnan(values)
    _, level_codes = np.unique(values[is_known], return_inverse=True)
    is_missing = is_missing[is_known]
    row_count = is_missing.size
    missing_count = int(is_missing.sum())
    if not MIN_MISSING_COUNT <= missing_count < row_count:
        return False
    missing_rates = np.bincount(level_codes, weights=is_missing) / np.bincount(level_codes)
    if (missing_rates % 1).any():  # Some level has both missing and observed rows.
        return False
    level_count = missing_rates.size
    # A threshold on a row counter only marks where a log file was truncated.
    is_row_counter = level_count == row_count and (np.diff(level_codes) > 0).all()
    is_threshold_rule = np.count_nonzero(np.diff(missing_rates)) == 1 and not is_row_counter
    log_rule_count = math.log(2) * (1 if is_threshold_rule else level_count)
    log_pattern_count = (
        math.lgamma(row_count + 1)
        - math.lgamma(missing_count + 1)
        - math.lgamma(row_count - missing_count + 1)
    )
    log_p_value = log_rule_count + math.log(input_count) - log_pattern_count
    return log_p_value < math.log(SIGNIFICANCE_LEVEL)


def _sort_rows_by_content(frame: pd.DataFrame) -> np.ndarray:
    """Return a lexicographic row order, which is invariant to the order of rows and columns."""
    keys = [_encode_ordinal(frame[name], missing_as_level=True) for name in sorted(frame.columns)]
    return np.lexsort(keys)


def _impute_quantiles(column: pd.Series, missing_rows: np.ndarray) -> pd.Series:
    """Return `column` with evenly spaced quantiles of its observed values in `missing_rows`.

    The quantiles are assigned in a random order that is seeded by the column's name.
    """
    observed_rows = np.flatnonzero(column.notna())
    observed_values = _encode_ordinal(column, missing_as_level=False)[observed_rows]
    observed_rows = observed_rows[np.argsort(observed_values, kind="stable")]
    rng = np.random.default_rng(zlib.crc32(str(column.name).encode(errors="replace")))
    probabilities = (rng.permutation(missing_rows.size) + 0.5) / missing_rows.size
    donor_rows = np.arange(len(column))
    donor_rows[missing_rows] = observed_rows[(probabilities * observed_rows.size).astype(int)]
    imputed = column.iloc[donor_rows].set_axis(column.index)
    max_level_count = max(MAX_IRREGULAR_LEVELS, observed_rows.size / 2)
    if column.dtype.kind == "f" and column.nunique() > max_level_count:
        # Interpolate continuous values, since exact copies would be detected as clusters.
        values = imputed.to_numpy(float, copy=True)
        values[missing_rows] = np.quantile(values[observed_rows], probabilities)
        imputed = pd.Series(values, column.index)
    return imputed
