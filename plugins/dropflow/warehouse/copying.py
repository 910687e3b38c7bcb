"""Arrow batches into tables, by COPY."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from dropflow.postgres import Connection
from dropflow.warehouse.tables import OWN_COLUMNS, column_list

# Arrow quotes every string and writes nothing for a null, as Postgres's CSV format expects. So a cell
# that reads \N or \. is data like any other.
_CSV = pyarrow.csv.WriteOptions(include_header=False)
_SEND_AT_BYTES = 512 * 1024


class Copier:
    """Gathers rows, so that many small files share one COPY. The server stores some while we read more.

    A COPY has all its data at hand when it starts, and only its end waits for the server. So libpq never
    buffers a whole file, and a COPY that is long about it means a frozen worker, which `locks` relies on.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._sending: Future[None] | None = None
        self._target: tuple[sql.Identifier, Sequence[str]] | None = None
        self._gathered: list[pa.Buffer] = []
        self._gathered_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.shutdown()

    def add(
        self,
        table: sql.Identifier,
        columns: Sequence[str],
        batches: Iterable[pa.RecordBatch],
        load_id: int,
        after_row: int,
    ) -> int:
        """Returns the number of rows. They are in the table only after `flush`."""
        if self._target != (table, columns):
            self._send_gathered()
            self._target = table, columns
        rows = 0
        for batch in batches:
            self._gathered.append(csv := _as_csv(batch, load_id, after_row + rows))
            self._gathered_bytes += csv.size
            rows += batch.num_rows
            if self._gathered_bytes >= _SEND_AT_BYTES:
                self._send_gathered()
        return rows

    def flush(self) -> None:
        self._send_gathered()
        self._wait()

    def _wait(self) -> None:
        sending, self._sending = self._sending, None
        if sending:
            sending.result()

    def _send_gathered(self) -> None:
        if self._gathered and self._target:
            csv = memoryview(self._gathered[0] if len(self._gathered) == 1 else b"".join(self._gathered))
            self._gathered, self._gathered_bytes = [], 0
            self._wait()
            self._sending = self._sender.submit(self._copy, *self._target, csv)

    def _copy(self, table: sql.Identifier, columns: Sequence[str], csv: memoryview) -> None:
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)")
        with (
            self._connection.cursor() as cursor,
            cursor.copy(statement.format(table, column_list([*OWN_COLUMNS, *columns]))) as copy,
        ):
            copy.write(csv)


def _as_csv(batch: pa.RecordBatch, load_id: int, after_row: int) -> pa.Buffer:
    count = batch.num_rows
    own = [pa.repeat(pa.scalar(load_id, pa.int64()), count), pa.arange(after_row + 1, after_row + 1 + count)]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        pa.record_batch([*own, *batch.columns], [*OWN_COLUMNS, *batch.schema.names]), sink, _CSV
    )
    return sink.getvalue()
