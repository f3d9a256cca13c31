"""Collect and execute the reference cases.

Every function `run_<name>` in a module `cases_<suffix>.py` is the case `<suffix>.<name>`. A case
takes no arguments, is deterministic, uses only the public API and runs in an empty directory.
"""

import contextlib
import importlib
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

from snapshot import Snapshot, take_snapshot

Case = Callable[[], Any]

CASE_DIRECTORY = Path(__file__).resolve().parent


class CaseRecord(TypedDict):
    """One execution of a case. `traceback` is empty unless the case raised."""

    snapshot: Snapshot
    cpu_seconds: float
    traceback: str


def collect_cases() -> dict[str, Case]:
    """Return every case by id, in order of module name and then of definition."""
    if str(CASE_DIRECTORY) not in sys.path:
        sys.path.insert(0, str(CASE_DIRECTORY))
    cases = {}
    for path in sorted(CASE_DIRECTORY.glob("cases_*.py")):
        module = importlib.import_module(path.stem)
        suffix = path.stem.removeprefix("cases_")
        for name, function in vars(module).items():
            if name.startswith("run_") and getattr(function, "__module__", None) == path.stem:
                cases[f"{suffix}.{name.removeprefix('run_')}"] = function
    return cases


def execute_case(function: Case) -> CaseRecord:
    """Call `function` in a temporary directory, and snapshot its result and its warnings."""
    traceback_text = ""
    start_time = time.process_time()
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.chdir(directory),
        warnings.catch_warnings(record=True) as caught_warnings,
    ):
        warnings.simplefilter("always")
        # The garbage collector decides when a ResourceWarning is emitted.
        warnings.simplefilter("ignore", ResourceWarning)
        try:
            result = function()
        except Exception as error:
            result = error
            traceback_text = traceback.format_exc()
        snapshot = take_snapshot(result, "result")
    for index, warning in enumerate(caught_warnings):
        snapshot[f"warnings[{index}]"] = f"{warning.category.__name__}: {warning.message}"
    cpu_seconds = time.process_time() - start_time
    return CaseRecord(snapshot=snapshot, cpu_seconds=cpu_seconds, traceback=traceback_text)
