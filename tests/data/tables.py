"""Builders of the small tables that several test modules of this package use."""

import numpy as np
import pandas as pd

from salib_kernel.input_model.table import InputTable


def build_linear_table(row_count, input_names):
    """Return uniform random inputs and the output Series ``y = a + 2 * b``."""
    values = np.random.default_rng(0).random((row_count, len(input_names)))
    inputs = pd.DataFrame(values, columns=input_names)
    return inputs, (inputs.a + 2 * inputs.b).rename("y")


def build_failure_mask(row_count):
    """Return a mask that marks every tenth run as failed."""
    return np.arange(row_count) % 10 == 3


def build_design(frame):
    """Return the `Design` of `frame`, with no declared distributions."""
    table = InputTable.from_frame(frame.rename(columns=str), None, "auto", None)
    return table.resolve_distribution(table.complete_rows).design
