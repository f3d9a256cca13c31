"""The summary of a result, for a terminal or a notebook."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import xarray as xr
from tabulate import tabulate

from salib_kernel.api.store import FitStore
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import (
    assumptions,
    fixing,
    narrative,
    output_statistics,
    tables,
    validation,
)
from salib_kernel.report.formatting import Findings, drop_empty_findings, join_nonempty
from salib_kernel.report.markup import render_template
from salib_kernel.report.methods import describe_estimates
from salib_kernel.report.renderers import Renderer, select_renderer
from salib_kernel.report.scores import load_test_runs, score_sections
from salib_kernel.report.sections import Section, group_by_output
from salib_kernel.results.deserialization import compute_without_warnings

TEXT_WIDTH = 96  # characters
# The findings that are printed above the tables of a section.
_INTRODUCTION_HEADINGS = ("The output", "The limit", "When each input leads")


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Ranked tables and cautions: text when printed, and HTML with findings in a notebook.

    Attributes
    ----------
    dataset
        The computed result.
    """

    dataset: xr.Dataset

    def __repr__(self) -> str:
        sections = self._renderer.list_sections(self.dataset)
        overview = self._build_overview(sections)
        blocks = [_wrap_paragraphs(f"{heading}: {text}" for heading, text in overview.items())]
        blocks += map(to_text, self._renderer.build_tables(self.dataset))
        for level_sections in group_by_output(sections):
            if len(level_sections) > 1:
                blocks.append(to_text(tables.build_level_table(level_sections)))
            for section in level_sections:
                blocks += self._format_section(section, is_only_section=len(sections) == 1)
        legend = self._renderer.build_legend(self.dataset)
        blocks.append(_wrap_paragraphs([legend, *self._list_assumptions()]))
        cautions = tables.list_caution_texts(self.dataset)
        if cautions:
            bullet_points = [_wrap_text(caution, bullet="- ") for caution in cautions]
            blocks.append("\n".join(["Cautions:", *bullet_points]))
        return join_nonempty(blocks, "\n\n")

    def _repr_html_(self) -> str:
        sections = self._renderer.list_sections(self.dataset)
        return render_template(
            "summary.html",
            overview=self._build_overview(sections),
            result_tables=self._renderer.build_tables(self.dataset),
            sections_by_output=group_by_output(sections),
            findings_by_section={
                section: narrative.build_section_findings(section) for section in sections
            },
            assumptions=self._list_assumptions(),
            cautions=tables.list_caution_texts(self.dataset),
        )

    @property
    def _renderer(self) -> Renderer:
        return select_renderer(self.dataset)

    def _build_overview(self, sections: list[Section]) -> Findings:
        """Return the overview, or only the condition `where` if one section would repeat it."""
        if len(sections) != 1:
            return self._renderer.build_overview(self.dataset, sections)
        condition = output_statistics.describe_condition(self.dataset)
        return drop_empty_findings({"The cases that count": condition})

    def _format_section(self, section: Section, is_only_section: bool) -> list[str]:
        """Return the blocks of text for `section`, some of which may be empty."""
        dataset = section.dataset
        findings = narrative.build_section_findings(section)
        title = f"{escape_control_characters(section.title)} ({tables.format_sample_line(dataset)})"
        introduction = _wrap_paragraphs(findings.get(heading) for heading in _INTRODUCTION_HEADINGS)
        closing_paragraphs = [
            # With several sections, the overview names the inputs that are fixable in all.
            fixing.describe_fixable_set(self.dataset) if is_only_section else "",
            tables.format_unexplained_line(dataset),
            findings.get("What more runs would give"),
        ]
        return [
            join_nonempty([_wrap_text(title), introduction], "\n"),
            to_text(tables.build_index_table(dataset, series=section.series)),
            to_text(tables.build_first_order_table(dataset)),
            _wrap_text(tables.describe_missing_kernel_indices(dataset)),
            to_text(tables.build_term_table(dataset)),
            _wrap_paragraphs(closing_paragraphs),
        ]

    def _list_assumptions(self) -> list[str]:
        paragraphs = [
            describe_estimates(self.dataset),
            assumptions.describe_fitted_families(self.dataset),
            assumptions.describe_dependence_blocks(self.dataset),
            assumptions.describe_design(self.dataset),
        ]
        return [paragraph for paragraph in paragraphs if paragraph]


def summarize(result: Any) -> Summary:
    """Summarize a result in tables, with one line for all negligible inputs.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        From `sobol`, `distribution`, `value_of_information` or `analyze`. A lazy result is
        computed.

    Returns
    -------
    Summary
        Print it, or display it in a notebook.

    Examples
    --------
    >>> import numpy as np, salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 4))
    >>> result = sk.sobol(X, X[:, 0] - 2 * X[:, 1], {"bounds": [[0, 1]] * 4})
    >>> print(summarize(result))  # doctest: +ELLIPSIS, +NORMALIZE_WHITESPACE
    Output (100 runs, independent inputs)
    Its mean is -0.50...
    x2  continuous  falls  0.800  [...]  0.800  [...]
    x1  continuous  rises  0.200  [...]  0.200  [...]
    2 more inputs, with no index above 0.00...: "x3" and "x4".
    ...
    S1 uses a surrogate of the model, and S1_kernel does not.
    ...
    """
    return Summary(compute_without_warnings(result))


def summarize_test_runs(dataset: xr.Dataset, store: FitStore, test_runs: tuple[Any, Any]) -> str:
    """Return the scores of the surrogates of `dataset` on `test_runs`, as text for a terminal."""
    test_table = load_test_runs(dataset, store, test_runs)
    scores = score_sections(dataset, store, test_table)
    check = validation.check_test_runs(scores, store.runs, test_table)
    # Not every terminal can encode a superscript.
    table_text = to_text(validation.build_score_table(scores)).replace("R²", "R2")
    return join_nonempty([table_text, _wrap_text(check.detail)], "\n")


def to_text(table: tables.TextTable) -> str:
    """Format `table` and its note for a terminal, or return "" if it has no rows."""
    if not table.rows:
        return ""
    alignments = [
        "left" if index < table.text_column_count else "right"
        for index in range(len(table.headers))
    ]
    text = tabulate(table.rows, table.headers, colalign=alignments, disable_numparse=True)
    return f"{text}\n{_wrap_text(table.note)}".rstrip()


def _wrap_paragraphs(paragraphs: Iterable[str | None]) -> str:
    """Wrap the nonempty `paragraphs`, each starting on a new line."""
    return "\n".join(_wrap_text(paragraph) for paragraph in paragraphs if paragraph)


def _wrap_text(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        text,
        TEXT_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )
