"""The fits of an emulator as a pickle of internal objects, which only the same code can read."""

import dataclasses
import hashlib
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from salib_kernel.api.store import FitStore

PACKAGE_DIRECTORY = Path(__file__).parents[1]


def compute_code_fingerprint() -> str:
    """Return the SHA-256 of this package's source and the versions of the libraries in a fit.

    The package's version number would not do, since many commits share one.
    """
    versions = [sys.version_info[:2], *(library.__version__ for library in (np, scipy, pd, xr))]
    digest = hashlib.sha256(repr(versions).encode())
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.relative_to(PACKAGE_DIRECTORY).as_posix().encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()


# Computed on import, since the files may be upgraded while this process still runs the old code.
CODE_FINGERPRINT = compute_code_fingerprint()


def serialize_fits(store: FitStore, opaque_objects: Sequence[Any]) -> bytes:
    """Pickle `store` without its caches, and with only references to `opaque_objects`.

    The caller's pickler stores those, so that cloudpickle can still handle a local class.
    """
    buffer = io.BytesIO()
    _FitPickler(buffer, opaque_objects).dump(store)
    return buffer.getvalue()


def deserialize_fits(data: bytes, opaque_objects: Sequence[Any]) -> FitStore:
    """Reverse `serialize_fits`. The writer of `data` must have had the same `CODE_FINGERPRINT`."""
    unpickler = pickle.Unpickler(io.BytesIO(data))
    unpickler.persistent_load = opaque_objects.__getitem__  # type: ignore[method-assign]
    return unpickler.load()


class _CacheAttributes(NamedTuple):
    """The attributes of a class that are recomputed on demand.

    Attributes
    ----------
    property_names
        Its cached properties.
    factories
        The `default_factory` of each private dataclass field that has one. By this package's
        convention, such a field is a memoization cache.
    """

    property_names: frozenset[str]
    factories: dict[str, Callable[[], Any]]


@cache
def _find_cache_attributes(cls: type) -> _CacheAttributes | None:
    """Return the caches of `cls`, or None if it has none or belongs to another package."""
    if not cls.__module__.startswith("salib_kernel."):
        return None
    property_names = frozenset(
        name for name in dir(cls) if isinstance(getattr(cls, name, None), cached_property)
    )
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    factories = {
        field.name: field.default_factory
        for field in fields
        if field.name.startswith("_") and field.default_factory is not dataclasses.MISSING
    }
    return _CacheAttributes(property_names, factories) if property_names or factories else None


class _FitPickler(pickle.Pickler):
    """Omits caches, and replaces each of `opaque_objects` by its index."""

    def __init__(self, file: io.BytesIO, opaque_objects: Sequence[Any]) -> None:
        super().__init__(file)
        self._indices_by_id = {id(value): index for index, value in enumerate(opaque_objects)}

    def persistent_id(self, value: Any) -> int | None:
        return self._indices_by_id.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        cls: type = type(value)
        caches = _find_cache_attributes(cls)
        if caches is None:
            return NotImplemented
        # The copy is atomic, whereas another thread may fill a cache during an iteration.
        state = vars(value).copy()
        for name in caches.property_names:
            state.pop(name, None)
        for name, create_empty_cache in caches.factories.items():
            state[name] = create_empty_cache()
        return object.__new__, (cls,), state
