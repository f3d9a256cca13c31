"""The audit report as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import xarray as xr
from SALib import ProblemSpec

from salib_kernel.api.emulator import Emulator
from salib_kernel.api.store import FitStore
from salib_kernel.errors import InputError
from salib_kernel.io.writers import open_atomic_path
from salib_kernel.report import figures, provenance, regions, validation
from salib_kernel.report.checks import Outcome, list_checks
from salib_kernel.report.formatting import Findings
from salib_kernel.report.images import Image
from salib_kernel.report.inputs import build_input_description_table
from salib_kernel.report.markup import render_template
from salib_kernel.report.methods import describe_estimates
from salib_kernel.report.narrative import build_section_findings
from salib_kernel.report.plot_data import PlotData
from salib_kernel.report.renderers import select_renderer
from salib_kernel.report.runs import load_fit_store
from salib_kernel.report.scores import load_test_runs, score_sections
from salib_kernel.report.sections import MAX_SECTIONS, Section, group_by_output
from salib_kernel.results.cautions import read_cautions
from salib_kernel.results.deserialization import compute_without_warnings
from salib_kernel.results.ranking import get_ranking_measure, has_sobol_terms, select_varied_inputs
from salib_kernel.runtime import show_progress, track_progress

MAX_PLOTTED_OUTPUTS = 16  # with more outputs, none is fitted again for plots of its effects


@dataclass(frozen=True, eq=False)
class SectionContent:
    """The findings and the plots of one section. The template builds its tables.

    Attributes
    ----------
    findings
        The paragraphs, by heading.
    images_before_tables
        The histogram and the bar chart of the indices.
    images_after_tables
        The plots of the effects, the interactions and the convergence.
    """

    findings: Findings
    images_before_tables: Sequence[Image] = ()
    images_after_tables: Sequence[Image] = ()


@show_progress()
def write_report(
    result: Any,
    path: str | Path,
    X: Any = None,
    Y: Any = None,
    problem: Mapping[str, Any] | None = None,
    *,
    title: str = "Sensitivity audit",
    convergence: bool = False,
    notes: Sequence[str] = (),
    record: Mapping[str, str] | None = None,
    test_runs: tuple[Any, Any] | None = None,
) -> Path:
    """Write the findings, plots, tables, method and validation as one HTML page.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        From `sobol`, `distribution`, `value_of_information` or `analyze`. An analyzed
        `ProblemSpec` supplies its runs.
    path : str or Path
        The file, which is written atomically.
    X, Y, problem : optional
        As they were passed to `sobol`. `X` may instead be an `Emulator`, which saves a second fit.
        The page then adds the output's histogram, the effects of the most important inputs, the
        surrogate's weights and parity plot, and for a threshold its `find_regions`. Runs other than
        those of `result` raise `InputError`. `problem` defaults to the one that `result` records.
    title : str
        The heading of the page.
    convergence : bool
        True adds `plots.convergence`, which takes four further analyses of each output.
    notes : sequence of str
        Remarks on the data, to print with the checks.
    record : mapping, optional
        More entries for the section on reproducing the result, such as the model's version.
    test_runs : (X, y), optional
        Runs that were not fitted, on which to score the surrogate as `Emulator.validate_fit` does.

    Returns
    -------
    Path
        The path of the page.

    Examples
    --------
    >>> import tempfile, numpy as np, salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> y = X[:, 0] + 3 * X[:, 1]
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     page = write_report(sk.sobol(X, y), f"{directory}/audit.html", X, y).read_text("utf-8")
    >>> "matters most" in page
    True
    """
    if not isinstance(path, str | Path):
        raise InputError(
            f"path must be a str or a Path, got {type(path).__name__}. It is the second argument: "
            "write_report(result, 'audit.html', X, Y)."
        )
    dataset = compute_without_warnings(result)
    settings = provenance.read_settings(dataset)
    store = load_fit_store(dataset, X, Y, problem, MAX_PLOTTED_OUTPUTS)
    if store is None and isinstance(result, ProblemSpec):
        with suppress(InputError):  # its runs may have been replaced since the analysis
            store = load_fit_store(
                dataset, result.samples, result.results, result, MAX_PLOTTED_OUTPUTS
            )
        if len(result["outputs"]) == 1:
            dataset = dataset.assign_coords(output=str(result["outputs"][0]))
    renderer = select_renderer(dataset)
    sections = renderer.list_sections(dataset)

    record_entries = dict(record or {})
    input_table = None
    if store is not None:
        runs = store.runs
        declared_problem = runs.table.to_problem_dict()
        record_entries |= provenance.build_correlation_entry(list(runs.frame), declared_problem)
        input_table = build_input_description_table(dataset, runs.frame, declared_problem)
    record_entries |= provenance.build_analysis_entries(dataset, settings)

    # Without the weights of the result, its fits cannot be repeated.
    is_weighted = "weights_digest" in dataset.attrs
    fit_store = None if store and is_weighted and store.runs.table.weights is None else store
    # Under a condition, plots of all the runs and of their unconditional effects would mislead.
    region_store = None if settings.get("where") else fit_store
    has_many_outputs = store is not None and store.runs.output_count > MAX_PLOTTED_OUTPUTS
    effect_store = None if has_many_outputs else region_store
    if has_many_outputs and not isinstance(X, Emulator) and test_runs is None:
        fit_store = None
    with_convergence = convergence and has_sobol_terms(dataset) and not is_weighted
    test_table = None if test_runs is None else load_test_runs(dataset, fit_store, test_runs)

    # The file is opened first, so that an invalid path fails before the plots are rendered.
    with open_atomic_path(path) as temporary_path:
        content_by_section = {
            section: _build_section_content(section, dataset, effect_store, with_convergence)
            if index < MAX_SECTIONS
            else SectionContent(build_section_findings(section))
            for index, section in enumerate(track_progress(sections, "Drawing"))
        }
        regions_by_section = regions.build_section_contents(dataset, sections, region_store)
        scores = score_sections(dataset, fit_store, test_table)
        checks = list_checks(dataset)
        overview = renderer.build_overview(dataset, sections)
        if len(sections) == 1:
            _merge_repeated_findings(overview, content_by_section[sections[0]].findings)
        overview["Method"] = describe_estimates(dataset)
        if fit_store is not None and test_table is not None:
            check = validation.check_test_runs(scores, fit_store.runs, test_table)
            checks["Test runs"] = check
            if check.outcome is Outcome.CAUTION:
                overview = {"Failed validation": check.detail} | overview
        page = render_template(
            "page.html",
            title=title,
            timestamp=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            row_count=dataset.attrs["n_rows"],
            overview=overview,
            result_images=renderer.render_images(dataset, store),
            result_heading=renderer.heading,
            result_tables=renderer.build_tables(dataset),
            legend=renderer.build_legend(dataset),
            sections=sections,
            content_by_section=content_by_section,
            regions_by_section=regions_by_section,
            outputs=_group_with_series_images(sections),
            cautions=read_cautions(dataset),
            method=validation.build_method_section(
                dataset, scores, fit_store, bool(regions_by_section)
            ),
            checks=checks,
            notes=notes,
            input_table=input_table,
            record=record_entries,
        )
        temporary_path.write_text(page, encoding="utf-8")
    return Path(path)


def _merge_repeated_findings(overview: Findings, findings: Findings) -> None:
    """Move each of the `findings` that begins with a paragraph of `overview` there, in place."""
    for overview_heading, overview_text in overview.items():
        for heading in [key for key, text in findings.items() if text.startswith(overview_text)]:
            overview[overview_heading] = findings.pop(heading)


def _build_section_content(
    section: Section, full_result: xr.Dataset, store: FitStore | None, with_convergence: bool
) -> SectionContent:
    """Return the findings and the plots of `section`, with its effects if `store` has its runs."""
    dataset = section.dataset
    findings = build_section_findings(section)
    plot_data = None
    if store is not None and section.series is None:
        plot_data = PlotData.from_section(section, full_result, store)
    images_before_tables = [figures.render_histogram(plot_data, section.name)] if plot_data else []
    if select_varied_inputs(dataset)[get_ranking_measure(dataset)].isna().all():
        return SectionContent(findings, images_before_tables)

    images_before_tables.append(figures.render_index_bars(dataset))
    images_after_tables = figures.render_index_details(section)
    if plot_data is not None and plot_data.plotted_inputs:
        images_after_tables = [*figures.render_effect_images(plot_data), *images_after_tables]
        if with_convergence:
            images_after_tables += figures.render_convergence_images(plot_data)
    return SectionContent(findings, images_before_tables, images_after_tables)


def _group_with_series_images(
    sections: Sequence[Section],
) -> list[tuple[list[Section], list[Image]]]:
    """Return for each output its sections, and the plots that show all of its levels together."""
    groups = []
    for level_sections in group_by_output(sections):
        has_plots = level_sections[0] in sections[:MAX_SECTIONS]
        images = figures.render_series_images(level_sections) if has_plots else []
        groups.append((level_sections, images))
    return groups
