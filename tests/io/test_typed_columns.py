"""Reading Arrow files and streams."""

import pyarrow as pa
import pytest

from salib_kernel.io import read_table
from tests.io.helpers import MIXED_TABLE, assert_is_mixed_table


@pytest.mark.parametrize("open_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_read_table_reads_arrow_files_and_streams(tmp_path, open_writer):
    table = pa.Table.from_pandas(MIXED_TABLE)
    with open_writer(str(tmp_path / "runs.arrow"), table.schema) as file:
        file.write_table(table, max_chunksize=25)

    assert_is_mixed_table(read_table(tmp_path / "runs.arrow"))
