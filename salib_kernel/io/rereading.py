"""Read the columns that a saved result was computed from, in order to verify it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.io.formats import read_table
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.selection import select_runs
from salib_kernel.io.table import FileTable
from salib_kernel.results import digests
from salib_kernel.results.provenance import ProvenanceRecord
from salib_kernel.results.titles import UNNAMED

# The names that an analysis gives to the columns of an unlabeled array.
_DEFAULT_NAME_PATTERN = re.compile(rf"[xy]\d+|{re.escape(UNNAMED)}")


class MissingWeightsError(InputError):
    """The analysis took its weights from an array, which the table does not contain."""


def reread_runs(
    saved: xr.Dataset, record: ProvenanceRecord, options: SelectionOptions
) -> tuple[pd.DataFrame, pd.DataFrame | xr.Dataset]:
    """Read the recorded inputs, weights and outputs of a result.

    Parameters
    ----------
    saved, record
        The result and its provenance.
    options
        The files and their format. Any `output_patterns` override the recorded output names.

    Returns
    -------
    X, Y
        The arguments of the original analysis, with the recorded names.
    """
    finder = _ColumnFinder(saved, record, options)
    input_names = [
        finder.find_name("input", name, record.input_digests[name]) for name in record.input_names
    ]
    output_names = list(record.output_names)
    if not (options.output_patterns or options.output_file):
        output_digests = np.nan_to_num(np.ravel(saved.get("output_digest", ())))
        hex_digests = chain((f"{int(digest):012x}" for digest in output_digests), repeat(""))
        output_names = [
            finder.find_name("output", name, digest)
            for name, digest in zip(output_names, hex_digests, strict=False)
        ]
    x_names = list(record.input_names)
    if "weights" in record.settings:
        x_names.append(record.settings["weights"])
        weight_name = finder.find_name(
            "weights", x_names[-1], saved.attrs.get("weights_digest", "")
        )
        options = replace(options, weights_pattern=weight_name)
    if not options.output_patterns:
        options = replace(
            options, output_patterns=[name for name in output_names if name != UNNAMED]
        )

    text_inputs = {name for name, dtype in record.input_types.items() if dtype != "duration"}
    kinds = ["categorical" if name in text_inputs else None for name in record.input_names]
    runs = select_runs(options, {"names": input_names, "kinds": kinds})
    if runs.X.shape[1] != len(x_names) or len(runs.output_names) != len(output_names):
        raise InputError("The table does not have one column for each input and output.")
    X = runs.X.set_axis(x_names, axis=1)
    if isinstance(runs.Y, xr.Dataset):
        return X, runs.Y.rename(dict(zip(runs.Y, record.output_names, strict=True)))
    return X, runs.Y.set_axis(record.output_names, axis=1)


@dataclass(frozen=True, eq=False)
class _ColumnFinder:
    """Finds the columns of the result `saved` in the table `options.input_file`."""

    saved: xr.Dataset
    record: ProvenanceRecord
    options: SelectionOptions

    def find_name(self, role: Literal["input", "output", "weights"], name: str, digest: str) -> str:
        """Return the table's name for the recorded column `name`.

        The two are the same, except that a column of an unlabeled array is found by its
        hexadecimal `digest`, which is "" if the result lacks it.
        """
        # A pair of files that the command line has read gets the same default names again.
        has_same_defaults = "reading" in self.saved.attrs and self.options.output_file
        if (
            has_same_defaults
            or not _DEFAULT_NAME_PATTERN.fullmatch(name)
            or name in self._table.names
        ):
            return name
        for table_name, table_digest in self._column_digests:
            if digest and table_digest.startswith(digest[: 2 * digests.OUTPUT_BYTES]):
                return table_name
        if role == "weights":
            raise MissingWeightsError(
                "The weights were passed as an array. Add them to the table as a column."
            )
        raise InputError(f"No column holds the values of the {role} {name}.")

    @cached_property
    def _table(self) -> FileTable:
        return read_table(self.options.input_file, self.options.read_options)

    @cached_property
    def _column_digests(self) -> list[tuple[str, str]]:
        """Each column's name with its digest as an input, as an output and as weights."""
        failure_codes = [
            *np.ravel(self.saved.get("failure_code", ())),
            *self.record.settings.get("failure_codes", ()),
        ]
        parser = self._table.parser
        column_digests = []
        for name, cells in self._table.cells.items():
            with suppress(InputError):
                column_digests.append((name, digests.hash_column(parser.parse_input(cells))))
                values = parser.parse_output(cells)
                for column in (values.mask(values.isin(failure_codes)), values / values.max()):
                    column_digests.append((name, digests.hash_column(column)))
        return column_digests
