"""A validated table of model runs: the value that the first stage of the pipeline returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
import xarray as xr

from salib_kernel.data.kinds import is_identifier
from salib_kernel.errors import Caution
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.table import InputTable


@dataclass(frozen=True, eq=False)
class Runs:
    """Inputs and outputs whose rows are aligned, with failure codes replaced by NaN.

    Attributes
    ----------
    frame
        The inputs, in the user's own types.
    table
        The same inputs encoded as numbers, with their declared distributions.
    response
        The outputs, with the dimension `ROW_DIM` first. If it is lazy, no chunk splits the rows.
    options
        The options with which the table was validated.
    sentinel_values
        The result's variables `failure_code` and `far_value`, each with one value for each output.
    cautions
        The cautions from the validation.
    structurally_missing_columns
        The columns of `frame` whose blanks mean "not applicable", and have been filled.
    titles
        The long names and units that xarray inputs and outputs carried.
    original_table
        After `with_problem`, the table with the distributions under which the fit was made.
    """

    frame: pd.DataFrame
    table: InputTable
    response: xr.DataArray
    options: Options
    sentinel_values: dict[str, Any]
    cautions: list[Caution]
    structurally_missing_columns: list[str]
    titles: dict[str, dict[str, str]]
    original_table: InputTable | None = None

    @property
    def output_count(self) -> int:
        """The number of outputs, over all their dimensions."""
        return self.response.size // len(self.response)

    @cached_property
    def identifier_names(self) -> list[str]:
        """The columns that only label the runs, and on which no prediction depends."""
        return [variable.name for variable in self.table.variables if is_identifier(variable)]

    def with_problem(self, problem: Mapping[str, Any]) -> Self:
        """Return the same runs, with the distributions that `problem` declares for some inputs."""
        table = self.table.with_problem(problem)
        return replace(self, table=table, original_table=self.original_table or self.table)
