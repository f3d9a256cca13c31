"""The format of a pickled `Emulator`, which is independent of this package's internal layout.

The pickle is the call ``salib_kernel.restore_emulator(state)``, with an `EmulatorState`.
"""

import os
import pickle
from dataclasses import dataclass
from typing import Any, TypedDict

from salib_kernel.api.legacy_pickle import (
    describe_legacy_emulator,
    find_substitute,
    is_legacy_emulator,
)
from salib_kernel.api.plain_data import decode_value, encode_value
from salib_kernel.api.saved_fits import CODE_FINGERPRINT, deserialize_fits, serialize_fits
from salib_kernel.api.saved_runs import SavedRuns, describe_runs
from salib_kernel.api.store import FitStore
from salib_kernel.errors import InputError

# Increment it when `EmulatorState`, `SavedRuns` or the encoding in `plain_data` changes. Then
# migrate older states in `decode_runs`, and add a pickle of the new format to tests/saved.
FORMAT_VERSION = 1


class EmulatorState(TypedDict):
    """The content of a pickled emulator.

    Attributes
    ----------
    format_version
        The writer's `FORMAT_VERSION`.
    runs
        The `SavedRuns`, encoded as standard-library types. They suffice to fit the emulator again.
    opaque_objects
        The objects that have no such encoding. `runs` and `fits` refer to them by index.
    fits
        The result of `serialize_fits`. None for an emulator of version 0.3.0.
    code_fingerprint
        The writer's `CODE_FINGERPRINT`, or None if there are no `fits`.
    """

    format_version: int
    runs: Any
    opaque_objects: list[Any]
    fits: bytes | None
    code_fingerprint: str | None


def build_state(store: FitStore) -> EmulatorState:
    """Return the state that holds the runs and the fits of `store`."""
    state = _encode_runs(describe_runs(store.runs))
    state["fits"] = serialize_fits(store, state["opaque_objects"])
    state["code_fingerprint"] = CODE_FINGERPRINT
    return state


def require_supported_format(state: EmulatorState) -> None:
    """Raise `InputError` if a later version wrote `state` in a format that this one cannot read."""
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The emulator was saved in format {state['format_version']}, but this version of "
            f"salib_kernel reads only formats up to {FORMAT_VERSION}. Upgrade salib_kernel."
        )


def decode_fits(state: EmulatorState) -> FitStore | None:
    """Return the fits in `state`, or None if other code than the running code wrote them."""
    if state["fits"] is None or state["code_fingerprint"] != CODE_FINGERPRINT:
        return None
    return deserialize_fits(state["fits"], state["opaque_objects"])


def decode_runs(state: EmulatorState) -> SavedRuns:
    """Return the runs in `state`."""
    return decode_value(state["runs"], state["opaque_objects"])


def read_state(path: str | os.PathLike[str]) -> EmulatorState:
    """Return the state of the emulator that any version pickled to the file `path`."""
    subject = f"The file {os.fspath(path)!r}"
    with open(path, "rb") as file:
        try:
            content = _StateUnpickler(file).load()
        except _MissingGlobalError as error:
            raise InputError(
                f"{subject} refers to {error}, which cannot be imported. If that is a "
                "user-defined distribution, define or install it before loading the file."
            ) from error
        except Exception as error:  # invalid data can make pickle raise any exception
            raise InputError(
                f"{subject} is truncated, corrupt or not a pickle of an Emulator "
                f"({type(error).__name__}: {error}). "
                "Pass a complete file that pickle.dump wrote from an Emulator."
            ) from error
    if isinstance(content, _DeferredEmulator):
        return content.state
    if is_legacy_emulator(content):
        return _encode_runs(describe_legacy_emulator(content))
    raise InputError(
        f"{subject} holds an object of type {type(content).__name__}, not an Emulator. Pass a "
        "file that pickle.dump wrote from a single Emulator."
    )


def _encode_runs(saved: SavedRuns) -> EmulatorState:
    """Return the state that holds `saved` and no fits."""
    opaque_objects: list[Any] = []
    return EmulatorState(
        format_version=FORMAT_VERSION,
        runs=encode_value(saved, opaque_objects),
        opaque_objects=opaque_objects,
        fits=None,
        code_fingerprint=None,
    )


@dataclass(frozen=True)
class _DeferredEmulator:
    """Replaces `restore_emulator`, so that an error in a refit is not taken for a corrupt file."""

    state: EmulatorState


class _MissingGlobalError(Exception):
    """A pickle names a class or a function that cannot be imported. The message is its name."""


class _StateUnpickler(pickle.Unpickler):
    """Loads a pickled emulator of any version, without building the emulator."""

    def find_class(self, module_name: str, name: str) -> Any:
        if (module_name, name) == ("salib_kernel", "restore_emulator"):
            return _DeferredEmulator
        if not all(part.isidentifier() for part in module_name.split(".")):
            # Text that starts with "c" reads as the opcode for a global.
            raise pickle.UnpicklingError(f"{module_name!r} is not a module name")
        substitute = find_substitute(module_name, name)
        if substitute is not None:
            return substitute
        try:
            return super().find_class(module_name, name)
        except (ImportError, AttributeError) as error:
            raise _MissingGlobalError(f"{module_name}.{name}") from error
