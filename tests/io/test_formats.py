"""`read_table` reads every format, and reports a damaged file as an `InputError`."""

import contextlib
import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from salib_kernel.io import read_table
from tests.io.helpers import MIXED_CSV, MIXED_TABLE, assert_is_mixed_table, read_content

# Each test has an explicit seed, since `derandomize` draws new examples when its source changes.
quick_settings = settings(max_examples=25, deadline=None, database=None)
COLUMN_NAMES = [
    "load",
    "wall depth",
    "T (K)",
    "é",
    "cost, net",
    "温度",
    'size 5"',
    "rate_2",
    "yield %",
]
LEVELS = ["oak", "béton armé", "a,b", "x;y", 'say "hi"', "bay #2", "two\nlines", "C#"]
SUFFIXES = ["csv", "csv.gz", "xlsx", "parquet", "nc", "npy"]


@st.composite
def generate_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    row_count = draw(st.integers(16, 40))
    samplers = {
        "real": lambda: rng.normal(size=row_count) * 10.0 ** rng.integers(-8, 9),
        "integer": lambda: rng.integers(-5, 5000, row_count),
        "missing": lambda: np.where(rng.random(row_count) < 0.2, np.nan, rng.random(row_count)),
        "categorical": lambda: rng.choice(LEVELS, row_count),
    }
    names = draw(st.lists(st.sampled_from(COLUMN_NAMES), min_size=1, max_size=5, unique=True))
    columns = {name: samplers[draw(st.sampled_from(list(samplers)))]() for name in names}
    return pd.DataFrame(columns).assign(y=rng.random(row_count))


@st.composite
def generate_dialects(draw):
    delimiter = draw(st.sampled_from(",;\t| "))
    missing_tokens = ["NaN", "#N/A", "NA"]
    if delimiter != " ":
        missing_tokens.append("")
    return {
        "sep": delimiter,
        "decimal": draw(st.sampled_from(".,")),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n"])),
        "na_rep": draw(st.sampled_from(missing_tokens)),
        "encoding": draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])),
        "preamble": draw(
            st.sampled_from(["", "# a study\n", "% one\n% two, three\n", "Title\n\n"])
        ),
    }


def write_table(table, suffix, dialect, directory):
    path = directory / f"runs.{suffix}"
    if suffix == "xlsx":
        table.to_excel(path, index=False)
    elif suffix == "parquet":
        table.to_parquet(path)
    elif suffix == "nc":
        table.to_xarray().to_netcdf(path)
    elif suffix == "npy":
        np.save(
            path, np.rec.fromarrays([table[name].tolist() for name in table], names=list(table))
        )
    else:
        csv_options = dict(dialect)
        preamble = csv_options.pop("preamble")
        encoding = csv_options.pop("encoding")
        data = (preamble + table.to_csv(index=False, **csv_options)).encode(encoding)
        path.write_bytes(gzip.compress(data) if suffix.endswith("gz") else data)
    return path


def parse_all_columns(path):
    table = read_table(path)
    return table.parse_inputs(list(table.cells))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("suffix", SUFFIXES)
@seed(0)
@quick_settings
@given(generate_tables(), generate_dialects())
def test_read_table_round_trips_random_tables(tmp_path_factory, suffix, table, dialect):
    path = write_table(table, suffix, dialect, tmp_path_factory.mktemp("table"))

    result = parse_all_columns(path)

    assert list(result) == list(table)
    for name, column in table.items():
        if column.dtype.kind in "if":
            assert_allclose(result[name], column, rtol=1e-14)
        else:
            assert list(result[name]) == [" ".join(level.split()) for level in column]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("suffix", SUFFIXES)
@seed(0)
@quick_settings
@given(
    generate_tables(),
    generate_dialects(),
    st.floats(0, 1),
    st.integers(0, 200),
    st.binary(max_size=8),
)
def test_read_table_raises_only_input_error_for_corrupted_bytes(
    tmp_path_factory, suffix, table, dialect, relative_offset, deleted_count, inserted_bytes
):
    path = write_table(table, suffix, dialect, tmp_path_factory.mktemp("table"))
    data = path.read_bytes()
    start = int(relative_offset * len(data))
    # Half of the examples overwrite bytes, and so preserve the length of the file.
    stop = start + (deleted_count if deleted_count % 2 else len(inserted_bytes))
    path.write_bytes(data[:start] + inserted_bytes + data[stop:])

    with contextlib.suppress(InputError):
        assert len(parse_all_columns(path))


def test_read_table_selects_reader_by_extension(tmp_path):
    assert_is_mixed_table(read_content(gzip.compress(MIXED_CSV.encode()), "runs.csv.gz"))

    MIXED_TABLE.set_index("load").to_parquet(tmp_path / "runs.PARQUET")
    assert_is_mixed_table(read_table(tmp_path / "runs.PARQUET"))

    MIXED_TABLE.rename_axis("run").to_xarray().to_netcdf(tmp_path / "runs.nc")
    assert_is_mixed_table(read_table(tmp_path / "runs.nc"))

    np.save(tmp_path / "X.npy", MIXED_TABLE[["load", "cost"]])
    assert_allclose(read_table(tmp_path / "X.npy").parse_inputs(["x2"]).x2, MIXED_TABLE.cost)


@pytest.mark.parametrize(
    "suffix", [".xlsx", ".xls", ".parquet", ".nc", ".npy", ".npz", ".mat", ".arrow", ".csv.gz"]
)
def test_read_table_names_file_with_wrong_extension(suffix):
    with pytest.raises(InputError, match=f"runs{suffix}"):
        read_content(MIXED_CSV, f"runs{suffix}")


def test_parse_inputs_raises_input_error_for_invalid_unicode_in_npy():
    text = np.array([0x61, 0x62, 0x61, 0x200000], np.uint32).view("U2")
    np.save("runs.npy", np.rec.fromarrays([text, [1.5, 2.5]], names=["level", "y"]))

    with pytest.raises(InputError):
        parse_all_columns("runs.npy")
