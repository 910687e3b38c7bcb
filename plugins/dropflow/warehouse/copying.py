"""Arrow batches into a table, by COPY."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from dropflow.postgres.connection import Connection
from dropflow.warehouse.tables import OWN_COLUMNS, column_list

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
    # A COPY for each batch, because only the end of one waits for the server. Otherwise libpq would buffer
    # the whole file. A COPY that is long about it then means a frozen worker, which `locks` relies on.
    send = partial(_send, connection, table, columns)
    chunks = _as_csv(batches, load_id)
    first = next(chunks, None)
    rows = send(first) if first else 0
    # From here on the server stores one batch while we read the next. A small file starts no thread.
    with ThreadPoolExecutor(max_workers=1) as sender:
        sending = None
        for chunk in chunks:
            rows += sending.result() if sending else 0
            sending = sender.submit(send, chunk)
        return rows + (sending.result() if sending else 0)


def copy_small_files(
    connection: Connection,
    table: sql.Identifier,
    columns: Sequence[str],
    batches_by_load_id: Mapping[int, Iterable[pa.RecordBatch]],
) -> None:
    """The rows of several files that have the same columns, in one COPY."""
    chunks = (chunk for load_id, batches in batches_by_load_id.items() for chunk in _as_csv(batches, load_id))
    _send(connection, table, columns, b"".join(chunks))


def _send(
    connection: Connection, table: sql.Identifier, columns: Sequence[str], csv: bytes | memoryview
) -> int:
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)")
    with connection.cursor() as cursor:
        with cursor.copy(statement.format(table, column_list([*OWN_COLUMNS, *columns]))) as copy:
            copy.write(csv)
        return cursor.rowcount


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
