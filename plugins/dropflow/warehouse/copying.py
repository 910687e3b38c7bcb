"""Arrow batches into a table, by COPY."""

import time
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from dropflow.warehouse.connection import Connection
from dropflow.warehouse.tables import OWN_COLUMNS, column_list

# Ending a COPY waits for the server. That keeps libpq from buffering a whole file when the server is the
# slower side, and it is the sign of life that `locks` looks for.
_COPY_BYTES = 8 * 2**20
_COPY_SECONDS = 5

# Arrow quotes every string and writes nothing for a null, as Postgres's CSV format expects. So a cell
# that reads \N or \. is data like any other.
_CSV = pyarrow.csv.WriteOptions(include_header=False)


def copy_rows(
    connection: Connection,
    table: sql.Identifier,
    columns: Sequence[str],
    batches: Iterable[pa.RecordBatch],
    load_id: int,
) -> int:
    """Returns the number of rows."""
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
        table, column_list([*OWN_COLUMNS, *columns])
    )
    chunks = _as_csv(batches, load_id)
    chunk = next(chunks, None)
    rows = 0
    with connection.cursor() as cursor:
        while chunk is not None:
            sent, deadline = 0, time.monotonic() + _COPY_SECONDS
            with cursor.copy(statement) as copy:
                while chunk is not None and sent < _COPY_BYTES and (not sent or time.monotonic() < deadline):
                    copy.write(chunk)
                    sent += len(chunk)
                    chunk = next(chunks, None)
            rows += cursor.rowcount
    return rows


def _as_csv(batches: Iterable[pa.RecordBatch], load_id: int) -> Iterator[memoryview]:
    first_row = 1
    for batch in batches:
        count = batch.num_rows
        row_numbers = pa.arange(first_row, first_row + count)
        load_ids = pa.repeat(pa.scalar(load_id, pa.int64()), count)
        numbered = pa.record_batch(
            [load_ids, row_numbers, *batch.columns], [*OWN_COLUMNS, *batch.schema.names]
        )
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(numbered, sink, _CSV)
        first_row += count
        yield memoryview(sink.getvalue())
