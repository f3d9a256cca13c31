"""Functions and paths that several test modules use."""

import json
from pathlib import Path

import numpy as np

from salib_kernel.data.design import Column, Design
from salib_kernel.surrogates.output_type import OutputType

REPOSITORY_ROOT = Path(__file__).parents[1]
SAVED_DIRECTORY = REPOSITORY_ROOT / "tests" / "saved"


def get_caution_codes(result):
    """Return the codes of the cautions that the Dataset `result` carries."""
    return [entry["code"] for entry in json.loads(result.attrs["cautions"])]


def build_output_type(columns, y):
    """Return the type of the output `y`, whose inputs `columns` have shape (inputs, rows)."""
    # The type depends on the values of the inputs, and not on their distribution.
    design_columns = tuple(
        Column(f"x{index}", "continuous", np.asarray(values), None, False, None, None)
        for index, values in enumerate(columns)
    )
    group_indices = tuple(range(len(design_columns)))
    return OutputType(y, Design(len(y), design_columns, group_indices, len(design_columns)))
