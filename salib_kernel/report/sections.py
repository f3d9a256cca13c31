"""The division of a result into sections, each of which is reported as one output."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.aggregate import aggregate
from salib_kernel.data.alignment import DEFAULT_LABELS_ATTRIBUTE
from salib_kernel.report.formatting import join_nonempty
from salib_kernel.results.deserialization import as_dataset
from salib_kernel.results.output_cautions import find_masked_outputs
from salib_kernel.results.ranking import get_level_dim, get_output_dims
from salib_kernel.results.titles import get_output_name, get_title_attribute

# An unnamed matrix with more columns is aggregated as a series. Further sections get no plots.
MAX_SECTIONS = 12


@dataclass(frozen=True, eq=False)
class Section:
    """One output at one level of `by`, or the variance-weighted aggregate of a series or field.

    Attributes
    ----------
    name
        The name of the output, if it has one.
    dataset
        The section's result, which has no output dimension.
    position
        The index of the section along each output dimension that is not aggregated.
    series
        The result before aggregation, or None if the section is a single output.
    """

    name: str | None
    dataset: xr.Dataset
    position: dict[Hashable, int]
    series: xr.Dataset | None = None

    @property
    def level(self) -> Any:
        """The level of the input `by`, or None."""
        level_dim = get_level_dim(self.dataset)
        return None if level_dim is None else self.dataset[level_dim].values.item()

    @property
    def heading(self) -> str:
        """The output's name and the level."""
        output_name = self.name or "Output"
        if self.level is None:
            return output_name
        return f"{output_name}, where {self.dataset.attrs['by']} is {self.level}"

    @property
    def inline_name(self) -> str:
        """The form of the heading that is used within a sentence."""
        if self.level is None:
            return self.name or "the output"
        level_text = f"{self.dataset.attrs['by']} {self.level}"
        return f"{self.name} under {level_text}" if self.name else level_text

    @property
    def aggregation_note(self) -> str:
        """A description of the outputs that are aggregated, or ""."""
        if self.series is None:
            return ""
        dims = ", ".join(map(str, get_output_dims(self.series)))
        noun_phrase = "outputs together" if dims == "output" else f"values along {dims}"
        output_count = np.count_nonzero(~find_masked_outputs(self.series))
        return f"{output_count:,} {noun_phrase}, weighted by variance"

    @property
    def title(self) -> str:
        """The heading, followed by any aggregation note."""
        return join_nonempty([self.heading, self.aggregation_note], ": ")


def split_into_sections(result: Any) -> list[Section]:
    """Return one section for each named output and level of `by`. Aggregate other dimensions."""
    dataset = as_dataset(result).compute()
    output_dims = get_output_dims(dataset)
    level_dims = [dim for dim in output_dims if dim == get_level_dim(dataset)]
    named_dims = [
        dim for dim in output_dims if dim not in level_dims and _has_output_names(dataset[dim])
    ]
    section_dims = named_dims + level_dims
    sections = []
    for indices in np.ndindex(*(dataset.sizes[dim] for dim in section_dims)):
        position = dict(zip(section_dims, indices, strict=True))
        name = ", ".join(str(dataset[dim].values[position[dim]]) for dim in named_dims)
        sections.append(_build_section(dataset, name, position))
    return sections


def group_by_output(sections: Sequence[Section]) -> list[list[Section]]:
    """Group the sections that differ only in the level of `by`."""
    groups: dict[tuple[int, ...], list[Section]] = {}
    for section in sections:
        level_dim = get_level_dim(section.dataset)
        output_indices = tuple(index for dim, index in section.position.items() if dim != level_dim)
        groups.setdefault(output_indices, []).append(section)
    return list(groups.values())


def list_output_indices(section: Section, full_result: xr.Dataset) -> list[int]:
    """Return the flat index of each output of `section`, among those of the runs."""
    # The outputs are found by position, since the result may have renamed or dropped a dimension.
    dims = [dim for dim in get_output_dims(full_result) if dim != get_level_dim(full_result)]
    shape = [full_result.sizes[dim] for dim in dims]
    indices = np.arange(math.prod(shape)).reshape(shape)
    return np.ravel(indices[*(section.position.get(dim, slice(None)) for dim in dims)]).tolist()


def _has_output_names(coordinate: xr.DataArray) -> bool:
    """Return whether `coordinate` lists separate outputs, as opposed to the points of a series.

    Separate outputs may have different units, so weighting them by variance would hide some.
    """
    if coordinate.name == "output" and coordinate.size <= MAX_SECTIONS:
        return True
    if DEFAULT_LABELS_ATTRIBUTE in coordinate.attrs:
        return False
    return all(isinstance(label, str) for label in coordinate.values)


def _build_section(full_result: xr.Dataset, name: str, position: dict[Hashable, int]) -> Section:
    """Select `position` in `full_result`, and aggregate any output dimensions that remain."""
    singleton_dims = [dim for dim in get_output_dims(full_result) if full_result.sizes[dim] == 1]
    position = dict.fromkeys(singleton_dims, 0) | position
    dataset = full_result.isel(position)
    if not name or name == get_output_name(dataset):
        name = get_title_attribute(dataset, "long_name") or get_output_name(dataset) or ""
    if not get_output_dims(dataset):
        return Section(name or None, dataset, position)

    aggregated = aggregate(dataset)
    if "limit" in dataset and dataset["limit"].min() == dataset["limit"].max():
        aggregated = aggregated.assign(limit=dataset["limit"].max())
    return Section(name or None, aggregated, position, series=dataset)
