"""Storage of a result's cautions in its attributes, and their emission as warnings."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import asdict

import xarray as xr

from salib_kernel.errors import Caution, SensitivityWarning

# A warning is attributed to the first caller outside these modules. Decorators that are made from
# context managers put frames of `contextlib` on the stack.
INTERNAL_PATH_PREFIXES = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    contextlib.__file__,
)

_are_warnings_suppressed = ContextVar("are_warnings_suppressed", default=False)


def read_cautions(result: xr.Dataset) -> list[Caution]:
    """Parse the JSON attribute `cautions` of `result`."""
    return [Caution(**entry) for entry in json.loads(result.attrs.get("cautions", "[]"))]


def serialize_cautions(cautions: Iterable[Caution]) -> dict[str, str]:
    """Return the attributes `notes` (text) and `cautions` (JSON), without duplicate cautions."""
    distinct_cautions = list(dict.fromkeys(cautions))
    entries = [asdict(caution) for caution in distinct_cautions]
    return {
        "notes": "\n".join(map(str, distinct_cautions)),
        "cautions": json.dumps(entries, ensure_ascii=False),
    }


def add_cautions(result: xr.Dataset, cautions: Iterable[Caution]) -> xr.Dataset:
    """Record and warn of the `cautions` whose codes are new to `result`. Modify it in place."""
    recorded_cautions = read_cautions(result)
    recorded_codes = {caution.code for caution in recorded_cautions}
    new_cautions = [
        caution for caution in dict.fromkeys(cautions) if caution.code not in recorded_codes
    ]
    if not _are_warnings_suppressed.get():
        for caution in new_cautions:
            warnings.warn(
                str(caution), SensitivityWarning, skip_file_prefixes=INTERNAL_PATH_PREFIXES
            )
    result.attrs = result.attrs | serialize_cautions(recorded_cautions + new_cautions)
    return result


@contextlib.contextmanager
def suppress_warnings() -> Iterator[None]:
    """Record cautions without warning. Unlike a warnings filter, this affects no other thread."""
    token = _are_warnings_suppressed.set(True)
    try:
        yield
    finally:
        _are_warnings_suppressed.reset(token)
