"""Choose a reader by the file extension, and report every read failure with the path."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from salib_kernel.errors import InputError
from salib_kernel.io.arrays import read_mat, read_npy, read_npz
from salib_kernel.io.delimited import read_delimited
from salib_kernel.io.netcdf import read_netcdf
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable
from salib_kernel.io.typed_columns import read_arrow, read_parquet
from salib_kernel.io.workbook import read_workbook

_READERS_BY_SUFFIX: Mapping[str, Callable[[Path, ReadOptions], FileTable]] = frozendict(
    {
        **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
        **dict.fromkeys([".parquet", ".pq"], read_parquet),
        **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], read_arrow),
        **dict.fromkeys([".nc", ".nc4", ".netcdf", ".cdf"], read_netcdf),
        ".npy": read_npy,
        ".npz": read_npz,
        ".mat": read_mat,
    }
)
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".7z")


class UnreadableFileError(InputError):
    """The file cannot be read at all, whichever columns are selected."""


def read_table(path: str | Path, options: ReadOptions | None = None) -> FileTable:
    """Read a table of runs. A file with an unknown extension is read as delimited text."""
    path = Path(path)
    with wrap_read_errors(path):
        if path.name.lower().endswith(_ARCHIVE_SUFFIXES):
            raise InputError(
                "The file is an archive. Extract it, and pass the table that it contains. For the "
                "results of EMA Workbench, pass -X experiments.csv -Y OUTCOME.cls."
            )
        read_format = _READERS_BY_SUFFIX.get(path.suffix.lower(), read_delimited)
        return read_format(path, options or ReadOptions())


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert any failure to read `path` into an `UnreadableFileError` that names it."""
    try:
        if path.is_file() and not path.stat().st_size:
            raise InputError("The file is empty.")
        path.stat()  # Raises FileNotFoundError, which not every reader does.
        yield
    except InputError as error:
        raise UnreadableFileError(f"Cannot read {path}. {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UnreadableFileError(f"Cannot read {path}: {error.strerror or error}.") from None
    except MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        # Each library has its own exception types, and a Rust panic is not an `Exception`.
        raise UnreadableFileError(
            f"Cannot read {path}. The file is damaged, or its format does not match its "
            f"extension: {error}"
        ) from error
