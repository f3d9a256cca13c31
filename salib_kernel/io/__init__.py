"""Readers for tables of runs and SALib parameter files, and writers for results."""

from salib_kernel.io.formats import read_table
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.parameters import read_parameters
from salib_kernel.io.table import FileTable
from salib_kernel.io.writers import open_atomic_path, save_result, to_csv, to_json

__all__ = [
    "FileTable",
    "ReadOptions",
    "open_atomic_path",
    "read_parameters",
    "read_table",
    "save_result",
    "to_csv",
    "to_json",
]
