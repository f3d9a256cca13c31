"""Column conventions in the exports of Dakota, EMA Workbench, NetLogo, Optuna and PEST++."""

import re
from collections.abc import Collection

import pandas as pd

from salib_kernel.io.table import FileTable

# PEST++ renumbers the runs of a sweep, and gives their original identifiers in this column.
PEST_RUN_COLUMN = "input_run_id"
_PEST_FAILURE_COLUMN = "failed_flag"
_NETLOGO_RUN_COLUMN = "[run number]"
_NETLOGO_STEP_COLUMN = "[step]"
_OPTUNA_INPUT_PREFIX = "params_"
# Dakota's default names for responses.
_DAKOTA_RESPONSE_PATTERN = re.compile(
    r"obj_fn(_\d+)?|(response_fn|least_sq_term|nln_(in)?eq_con)_\d+"
)
# The last columns of EMA Workbench's table of experiments.
_EMA_COLUMNS = ("scenario", "policy", "model")


def find_output_columns(table: FileTable, selected_outputs: Collection[str]) -> list[str]:
    """Return the columns that the format identifies as outputs, which follow the inputs."""
    names = list(table.cells.columns)
    if _NETLOGO_RUN_COLUMN in names and _NETLOGO_STEP_COLUMN in names:
        step_index = names.index(_NETLOGO_STEP_COLUMN)
        if table.cells[_NETLOGO_RUN_COLUMN].is_unique:
            # With one row per run, the step is an output: the one at which the run ended.
            return names[step_index:]
        return names[step_index + 1 :]

    ema_column_count = _count_ema_columns(table)
    if ema_column_count:
        return names[ema_column_count:]

    dakota_responses = selected_outputs if _is_dakota(table) else ()
    for index, name in enumerate(names):
        if name in dakota_responses or _DAKOTA_RESPONSE_PATTERN.fullmatch(name):
            return [*table.known_outputs, *names[index:]]
    return list(table.known_outputs)


def find_metadata_columns(table: FileTable) -> list[str]:
    """Return the columns that record how the runs were made, and are not inputs."""
    cells = table.cells
    names = list(cells.columns)
    if is_optuna(table):
        return [name for name in names if not name.startswith(_OPTUNA_INPUT_PREFIX)]
    if _is_pest_sweep(table):
        return [_PEST_FAILURE_COLUMN, PEST_RUN_COLUMN]
    ema_column_count = _count_ema_columns(table)
    if not ema_column_count:
        return []

    constant_names = [name for name in ("policy", "model") if cells[name].nunique() < 2]
    metadata_names = ["scenario", *constant_names]
    # A lever varies only between policies, and so makes the policy column redundant.
    input_names = names[: ema_column_count - len(_EMA_COLUMNS)]
    is_constant_within_policy = (cells.groupby("policy")[input_names].nunique() <= 1).all()
    is_lever = is_constant_within_policy & (cells[input_names].nunique() > 1)
    if is_lever.any():
        metadata_names.append("policy")
    return metadata_names


def find_failed_rows(table: FileTable) -> pd.Series:
    """Return a mask of the rows that the table marks as failed, whatever their outputs are."""
    cells = table.cells
    if is_optuna(table):  # A pruned trial contains its last intermediate value.
        return ~cells["state"].astype(str).str.strip().str.endswith("COMPLETE")
    if _is_pest_sweep(table):
        return table.parser.parse_output(cells[_PEST_FAILURE_COLUMN]) > 0
    return pd.Series(False, cells.index)


def is_optuna(table: FileTable) -> bool:
    """Return whether `table` is an export of Optuna trials."""
    names = table.cells.columns
    if not {"number", "state"} <= set(names):
        return False
    return any(name.startswith(_OPTUNA_INPUT_PREFIX) for name in names)


def has_custom_dakota_responses(table: FileTable) -> bool:
    """Return whether Dakota's responses have custom names, so that any column may be one."""
    return _is_dakota(table) and not any(map(_DAKOTA_RESPONSE_PATTERN.fullmatch, table.names))


def _is_dakota(table: FileTable) -> bool:
    """Return whether `table` is a Dakota tabular data file."""
    if table.names[:1] != ["eval_id"]:
        return False
    return table.has_tentative_names or "interface" in table.names


def _is_pest_sweep(table: FileTable) -> bool:
    """Return whether `table` is the output of a PEST++ sweep."""
    return _PEST_FAILURE_COLUMN in table.cells and PEST_RUN_COLUMN in table.cells


def _count_ema_columns(table: FileTable) -> int:
    """Count the leading columns that are EMA Workbench's experiments. Outcomes may follow them."""
    names = tuple(table.cells.columns)
    start = names.index("scenario") if "scenario" in names else 0
    stop = start + len(_EMA_COLUMNS)
    if names[start:stop] != _EMA_COLUMNS:
        return 0
    # Other tables use these three names too, but as their first inputs.
    has_scenario_numbers = start > 1 and str(table.cells["scenario"].iloc[0]).strip().isdigit()
    return stop if stop == len(names) or has_scenario_numbers else 0
