"""One renderer for each estimand. It selects the content of the summary and of the report."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import xarray as xr

from salib_kernel.api.store import FitStore
from salib_kernel.report import (
    decision,
    decision_tables,
    figures,
    narrative,
    overview,
    regions,
    tables,
)
from salib_kernel.report.formatting import Findings
from salib_kernel.report.images import Image
from salib_kernel.report.sections import Section, split_into_sections
from salib_kernel.results.deserialization import as_dataset
from salib_kernel.results.ranking import (
    is_aggregated,
    is_decision_result,
)
from salib_kernel.results.regions import is_region_result


class Renderer(NamedTuple):
    """The functions that give the content for one estimand. Each takes the result.

    Attributes
    ----------
    build_findings, build_legend
        The findings for one output or decision, and the explanation of the tables' columns.
    heading
        If it is "", each output and level gets a section on its indices. Otherwise the result has
        one section with this heading.
    build_tables, render_images
        The content of that one section. `render_images` also takes the runs, if there are any.
    """

    build_findings: Callable[[xr.Dataset], Findings]
    build_legend: Callable[[xr.Dataset], str]
    heading: str = ""
    build_tables: Callable[[xr.Dataset], list[tables.TextTable]] = lambda dataset: []
    render_images: Callable[[xr.Dataset, FitStore | None], list[Image]] = lambda dataset, store: []

    def list_sections(self, dataset: xr.Dataset) -> list[Section]:
        """Return the sections on the indices, which follow the overview."""
        return [] if self.heading else split_into_sections(dataset)

    def build_overview(self, dataset: xr.Dataset, sections: Sequence[Section]) -> Findings:
        """Return the findings across all `sections` of `dataset`."""
        if self.heading:
            return self.build_findings(dataset)
        return overview.build_overview(dataset, sections)


def select_renderer(dataset: xr.Dataset) -> Renderer:
    """Return the renderer for the estimand of `dataset`."""
    if is_decision_result(dataset):
        return Renderer(
            decision.build_findings,
            decision_tables.build_legend,
            "The options, and the value of information",
            decision_tables.build_tables,
            lambda dataset, _: figures.render_decision_images(dataset),
        )
    if is_region_result(dataset):
        return Renderer(
            regions.build_findings,
            lambda dataset: regions.LEGEND if dataset.sizes["region"] else "",
            "Failure regions",
            regions.build_tables,
            regions.render_images,
        )
    with_trend = not is_aggregated(dataset)
    return Renderer(narrative.build_findings, partial(tables.build_legend, with_trend=with_trend))


def findings(result: Any) -> dict[str, str]:
    """Interpret a result in sentences.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        From `value_of_information`, or for one output of `sobol`, `distribution` or `analyze`.

    Returns
    -------
    dict
        The paragraphs, by heading.

    Examples
    --------
    >>> import numpy as np, salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> print(findings(sk.sobol(X, X[:, 0] - 2 * X[:, 1]))["Which way they push"])
    On average, the output rises with "x1"; it falls with "x2".
    """
    dataset = as_dataset(result)
    return select_renderer(dataset).build_findings(dataset)
