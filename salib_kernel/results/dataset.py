"""The schema of a result, and the construction of its Dataset from packed vectors.

During estimation, all the variables of one output are concatenated in one float vector, so that a
Dask task returns a single array.
"""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_info

from salib_kernel.estimators.estimand import Estimand
from salib_kernel.estimators.variables import SURROGATE_NAMES, VariableSpec
from salib_kernel.results.labels import build_labeled_dataset
from salib_kernel.results.migration import FORMAT_VERSION

PACKED_DIM = "_packed"


@dataclass(frozen=True, eq=False)
class ResultSchema:
    """The position of each variable of a result in the packed vector of an output.

    Attributes
    ----------
    estimand
        It specifies the variables and their dimensions.
    input_names
        The labels of the dimension `input`.
    """

    estimand: Estimand
    input_names: Sequence[str]

    @cached_property
    def coordinates(self) -> dict[str, Any]:
        """The coordinates of the dimensions other than those of the outputs."""
        return self.estimand.build_coordinates(self.input_names) | {"input": self.input_names}

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The slice of the packed vector for each variable, and for each of its bounds."""
        slices = {}
        start = 0
        for spec in self.estimand.variables:
            length = 1 if spec.dim is None else len(self.coordinates[spec.dim])
            for name in spec.names:
                slices[name] = slice(start, start + length)
                start += length
        return slices

    @property
    def size(self) -> int:
        """The length of the packed vector."""
        return max(variable_slice.stop for variable_slice in self.slices.values())

    def write_values(
        self, packed: np.ndarray, output_indices: np.ndarray, values: Mapping[str, Any]
    ) -> None:
        """Write `values` into the rows `output_indices` of `packed`, in place.

        Parameters
        ----------
        packed
            Shape (all outputs, `size`).
        output_indices
            Shape (outputs,).
        values
            By variable name, an array whose last axis broadcasts to the outputs, or a scalar.
        """
        for name, value in values.items():
            packed[output_indices, self.slices[name]] = np.atleast_2d(value).T


def build_dataset(
    packed: xr.DataArray,
    schema: ResultSchema,
    extra_variables: Mapping[str, Any],
    coordinates: Mapping[str, Any],
    attrs: Mapping[str, Any],
) -> xr.Dataset:
    """Unpack the variables of a result, and label them.

    Parameters
    ----------
    packed
        The dimensions of the outputs, and then `PACKED_DIM`. It may be lazy.
    schema
        The layout of `PACKED_DIM`.
    extra_variables
        The values of the variables of `schema` that were computed outside `packed`.
    coordinates, attrs
        Added to those that `schema` defines.
    """
    variables = {}
    for spec in schema.estimand.variables:
        for name in spec.names:
            variables[name] = _unpack_variable(
                packed, spec, schema.slices[name], extra_variables.get(name)
            )
        variables[spec.name].attrs["long_name"] = spec.long_name
    variables["surrogate"].attrs["flag_meanings"] = " ".join(SURROGATE_NAMES)
    variables |= schema.estimand.derive_variables(variables, schema.input_names)

    attrs = {
        "question": schema.estimand.name,
        **attrs,
        "notes": "",
        "salib_kernel_version": _get_package_version(),
        "format_version": FORMAT_VERSION,
        "environment": describe_environment(),
    }
    coordinates = schema.coordinates | dict(coordinates)
    return build_labeled_dataset(variables, coordinates, packed.coords, attrs)


def _unpack_variable(
    packed: xr.DataArray, spec: VariableSpec, variable_slice: slice, replacement: Any
) -> xr.Variable:
    """Return a slice of `packed`, or a `replacement` that is not None, as `spec` describes it."""
    dims = packed.dims[:-1]
    if spec.dim is None:
        values = packed.data[..., variable_slice.start]
    else:
        dims = (spec.dim, *dims)
        values = np.moveaxis(packed.data[..., variable_slice], -1, 0)
    if replacement is not None:
        # The addition broadcasts the replacement, and makes it lazy if `packed` is.
        values = replacement + np.zeros_like(values)
    if spec.integer_fill is not None:
        values = np.where(np.isnan(values), spec.integer_fill, values).astype(np.int32)
    return xr.Variable(dims, values)


@cache
def _get_package_version() -> str:
    """Read the version of this package from its installed metadata."""
    return version("salib_kernel")


@cache
def describe_environment() -> str:
    """Name what determines floating-point rounding: the platform, the BLAS kernel and libraries."""
    blas_kernels = {
        f"{library['internal_api']} {library.get('architecture', library['version'])}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy")]
    return ", ".join(
        [f"{platform.system()} {platform.machine()}", *sorted(blas_kernels), *libraries]
    )
