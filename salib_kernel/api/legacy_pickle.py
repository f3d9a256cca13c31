"""Migration of the emulators that version 0.3.0 pickled, as a graph of its internal objects.

Those classes no longer exist. Each is loaded as a `LegacyObject`, and the table, the problem and
the options are read from its attributes. The fits are discarded.
"""

import datetime
from collections.abc import Callable
from functools import cache
from typing import Any, Self
from zoneinfo import ZoneInfo

from salib_kernel.api.saved_runs import (
    SavedRuns,
    describe_options,
    describe_override,
    describe_problem,
)
from salib_kernel.data.declaration import Declaration
from salib_kernel.distributions.declared import LevelProbabilities

LEGACY_EMULATOR_NAME = "salib_kernel.api.emulation.Emulator"
# pandas 2 pickled time zones as these functions of pytz, which pandas 3 does not install.
PYTZ_SUBSTITUTES: frozendict[str, Callable[..., datetime.tzinfo]] = frozendict(
    _UTC=lambda: datetime.UTC,
    _p=lambda zone_name, *offsets: ZoneInfo(zone_name),
    FixedOffset=lambda minutes: datetime.timezone(datetime.timedelta(minutes=minutes)),
)


class LegacyObject:
    """A stub for an instance of a class of version 0.3.0, or for the result of its functions.

    It accepts any constructor arguments, and `pickle` sets its attributes.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return super().__new__(cls)

    def __getattr__(self, name: str) -> Any:
        """Return a callable stub, since a pickle loads a bound method with `getattr`."""
        if name.startswith("__"):
            raise AttributeError(name)
        return LegacyObject


def find_substitute(module_name: str, name: str) -> Any:
    """Return what replaces the global `name` of a pickle of version 0.3.0, or None to import it."""
    if module_name.startswith("salib_kernel."):
        return _create_stub_class(f"{module_name}.{name}")
    if module_name == "pytz":
        return PYTZ_SUBSTITUTES.get(name)
    return None


def is_legacy_emulator(value: Any) -> bool:
    """Return whether `value` is the stub of an `Emulator` of version 0.3.0."""
    return isinstance(value, _create_stub_class(LEGACY_EMULATOR_NAME))


def describe_legacy_emulator(emulator: LegacyObject) -> SavedRuns:
    """Return the runs of `emulator`. All attribute names here are those of version 0.3.0."""
    study = emulator._study
    runs = study.runs
    table = runs.table
    overrides: list[dict[str, Any]] = []
    while table._base is not None:
        base_table, changed_names, has_new_correlations = table._base
        correlations = table.corr if has_new_correlations else None
        override = describe_override(_convert_declarations(table), changed_names, correlations)
        overrides.insert(0, override)
        table = base_table
    return SavedRuns(
        inputs=runs.frame,
        outputs=runs.response,
        weights=table.weights,
        problem=describe_problem(_convert_declarations(table), table.corr),
        overrides=overrides,
        options=describe_options(study.options),
        cautions=[vars(caution) for caution in runs.cautions],
        sentinel_values=runs.marks,
        structurally_missing_columns=runs.inapplicable,
        titles=runs.titles,
    )


@cache
def _create_stub_class(qualified_name: str) -> type:
    """Return the subclass of `LegacyObject` for the class or function `qualified_name`."""
    return type(qualified_name, (LegacyObject,), {})


def _convert_declarations(table: LegacyObject) -> list[Declaration]:
    """Return the declarations of the stub `table` as current objects."""
    declarations = []
    for legacy in table.declarations:
        dist = legacy.dist
        if isinstance(dist, LegacyObject):
            dist = LevelProbabilities(dist.chances)
        declarations.append(
            Declaration(legacy.name, legacy.group, legacy.kind, dist, legacy.bounds)
        )
    return declarations
