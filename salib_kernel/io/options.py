"""Options for reading one file, and for selecting the runs from one or two files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """Format settings of a file. A setting that is None is inferred from the content.

    Attributes
    ----------
    delimiter
        Field separator of a text file. A space stands for any run of whitespace.
    decimal
        Decimal mark, "." or ",".
    encoding
        Character encoding of a text file.
    sheet
        Sheet of a workbook, or group of a netCDF file.
    header_row
        Row number of the header, counted from 1, or 0 if there is no header.
    missing
        Additional cell values that mark a missing value.
    """

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    """The files that hold the runs, and the role of each column.

    A pattern is any string that `names.find_names` accepts.

    Attributes
    ----------
    input_file
        Table of the inputs. It also holds the outputs if `output_file` is None.
    output_file
        Separate table of the outputs.
    parameter_file
        SALib parameter file, or a problem in JSON.
    read_options
        Format settings, shared by all the files.
    input_patterns, output_patterns, exclude_patterns
        Columns to use as inputs, to use as outputs, and to omit.
    output_index
        Index of the output in `output_file`, as an alternative to `output_patterns`.
    selects_all_outputs
        Whether every output in `output_file` is the default, and not only the first.
    step_pattern
        Column of steps, in a table with one row per run and step.
    by_pattern
        Input at whose levels the analysis is repeated.
    weights_pattern
        Column of row weights.
    kinds, groups, correlations
        Declarations of the forms ``NAME=KIND``, ``GROUP=NAME,NAME`` and ``A,B=R``.
    """

    input_file: Path
    output_file: Path | None = None
    parameter_file: Path | None = None
    read_options: ReadOptions = ReadOptions()
    input_patterns: Sequence[str] = ()
    output_patterns: Sequence[str] = ()
    exclude_patterns: Sequence[str] = ()
    output_index: int | None = None
    selects_all_outputs: bool = False
    step_pattern: str | None = None
    by_pattern: str | None = None
    weights_pattern: str | None = None
    kinds: Sequence[str] = ()
    groups: Sequence[str] = ()
    correlations: Sequence[str] = ()

    @property
    def source_files(self) -> list[Path]:
        """The files that are read: inputs, outputs and parameters, in that order."""
        paths = (self.input_file, self.output_file, self.parameter_file)
        return [path for path in paths if path is not None]

    @property
    def has_explicit_inputs(self) -> bool:
        """Whether `input_patterns` or `parameter_file` is given."""
        return bool(self.input_patterns or self.parameter_file)

    @property
    def declaration_source(self) -> str:
        """The origin of the declared input names, as the subject of an error message."""
        return str(self.parameter_file or "The result")
