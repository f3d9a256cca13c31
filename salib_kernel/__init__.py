"""Sobol' indices with intervals from any table of model runs.

The SALib adapter is imported eagerly, because it registers `ProblemSpec.analyze_kernel`. All other
modules load on first use, which keeps ``import salib_kernel`` and ``salib-kernel --help`` fast.
"""

from salib_kernel.api.adapter import analyze, to_xarray
from salib_kernel.errors import InputError, SensitivityWarning
lazy from salib_kernel import integral as integral
lazy from salib_kernel import kernels as kernels
lazy from salib_kernel import plots
lazy from salib_kernel import report as report
lazy from salib_kernel import smoothing as smoothing
lazy from salib_kernel.api.aggregate import aggregate
lazy from salib_kernel.api.distribution import distribution
lazy from salib_kernel.api.emulator import Emulator, emulate, load_emulator, restore_emulator
lazy from salib_kernel.api.next_runs import next_runs
lazy from salib_kernel.api.regions import find_regions
lazy from salib_kernel.api.sobol import sobol
lazy from salib_kernel.api.value_of_information import value_of_information
lazy from salib_kernel.integral import integrate
lazy from salib_kernel.report import summarize, write_report
lazy from salib_kernel.results.dataframe import to_dataframe
lazy from salib_kernel.results.deserialization import check

__all__ = [
    "Emulator",
    "InputError",
    "SensitivityWarning",
    "aggregate",
    "analyze",
    "check",
    "distribution",
    "emulate",
    "find_regions",
    "integrate",
    "load_emulator",
    "next_runs",
    "plots",
    "restore_emulator",
    "sobol",
    "summarize",
    "to_dataframe",
    "to_xarray",
    "value_of_information",
    "write_report",
]
