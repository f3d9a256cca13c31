"""The provenance attributes of a result: their parsing and validation.

`recording` writes them, and `replay` repeats the call. A record is JSON. It can name an
estimand of this package and distributions of SciPy, and no other executable code.
"""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

import xarray as xr

from salib_kernel.errors import InputError, format_names
from salib_kernel.estimators.registry import ESTIMANDS
from salib_kernel.input_model.problem import parse_declarations
from salib_kernel.results.column_types import ColumnType


@dataclass(frozen=True)
class ProvenanceRecord:
    """The parsed provenance of a result. Each field but the first is the attribute of its name.

    Attributes
    ----------
    function_name
        The public function that computed the result.
    settings
        Its keyword arguments.
    problem
        The declared input distribution to which the result refers.
    outputs
        The names of the outputs, or one name if `Y` had no dimension of named outputs.
    input_types
        The type of each input column that a file may not preserve.
    input_digests
        The digest of each input column, in the order of the table.
    fitted_under
        The problem of the fit, if `Emulator.under` then changed it.
    """

    function_name: str
    settings: dict[str, Any]
    problem: dict[str, Any]
    outputs: str | list[str]
    input_types: dict[str, ColumnType]
    input_digests: dict[str, str]
    fitted_under: dict[str, Any] | None = None

    @classmethod
    def from_result(cls, result: xr.Dataset) -> Self:
        """Parse the attributes of `result`. Raise `InputError` if its call cannot be repeated."""
        attrs = result.attrs
        if "problem" not in attrs:
            raise InputError(
                f"The result was saved by salib_kernel {attrs.get('salib_kernel_version')}, and "
                "does not record its input distribution or its data. Run the analysis again, and "
                "save that result."
            )
        names = [field.name for field in fields(cls)[1:] if field.name in attrs]
        try:
            values = {name: json.loads(attrs[name]) for name in names}
            record = cls(ESTIMANDS[attrs["question"]].function_name, **values)
            record._validate_names()
            record._validate_problems()
        except InputError:  # a subclass of ValueError, with a more specific message
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The result's provenance record is damaged ({error!r}). Use the original file."
            ) from None
        return record

    @property
    def input_names(self) -> list[str]:
        """The names of the input columns."""
        return list(self.input_digests)

    @property
    def output_names(self) -> list[str]:
        """`outputs`, always as a list."""
        return [self.outputs] if isinstance(self.outputs, str) else self.outputs

    def find_problem_changes(self) -> dict[str, Any]:
        """Return the argument of `Emulator.under` that changes `fitted_under` to `problem`."""
        old = self.fitted_under or {}
        new = self.problem
        marginal_keys = ("bounds", "dists")
        changed_names = {
            name
            for key in marginal_keys
            for name, declaration in new.get(key, {}).items()
            if old.get(key, {}).get(name) != declaration
        }
        changes: dict[str, Any] = {
            key: {name: value for name, value in new.get(key, {}).items() if name in changed_names}
            for key in marginal_keys
        }
        if old.get("corr") != new.get("corr"):
            changes["corr"] = new["corr"]
        return changes

    def _validate_names(self) -> None:
        """Raise `ValueError` if a name or a digest is not a string, or an input is unknown."""
        texts = [*self.input_digests.values(), *self.output_names, self.settings.get("weights", "")]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("input_digests, outputs and weights must hold strings")
        if self.input_types.keys() - self.input_names:
            raise ValueError("input_types names a column that is not in input_digests")

    def _validate_problems(self) -> None:
        """Raise `InputError` if a distribution was not recorded, or its declaration is invalid."""
        problems = [self.problem]
        if self.fitted_under:
            problems.append(self.fitted_under)
        for problem in problems:
            unrecorded_names = [
                name
                for name, declaration in problem.get("dists", {}).items()
                if isinstance(declaration, dict) and "unrecorded" in declaration
            ]
            if unrecorded_names:
                raise InputError(
                    f"The distribution of {format_names(unrecorded_names)} was defined by code, "
                    "which a result does not store. Run that code again to check the result."
                )
            parse_declarations(problem, self.input_names)
