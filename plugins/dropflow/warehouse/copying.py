"""Arrow batches into tables, by COPY."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from dropflow.postgres import Connection
from dropflow.warehouse.tables import OWN_COLUMNS, column_list

# Postgres reads its text format faster than CSV. Arrow writes it for cells that need no escape.
_TEXT = "FORMAT text, NULL ''"
# Arrow quotes every string and writes nothing for a null, as Postgres's CSV format expects. So a cell
# that reads \N or \. is data like any other.
_CSV = "FORMAT csv"
_WRITE = {
    _TEXT: pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"),
    _CSV: pyarrow.csv.WriteOptions(include_header=False),
}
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
        self._target: tuple[sql.Identifier, Sequence[str], str] | None = None
        self._gathered: list[bytes] = []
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
        rows, form = 0, self._target[2] if self._target else _TEXT
        for batch in batches:
            form, data = _written(_numbered(batch, load_id, after_row + rows), form)
            if self._target != (table, columns, form):
                self._send_gathered()
                self._target = table, columns, form
            self._gathered.append(data)
            self._gathered_bytes += len(data)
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
            data = b"".join(self._gathered)
            self._gathered, self._gathered_bytes = [], 0
            self._wait()
            self._sending = self._sender.submit(self._copy, *self._target, data)

    def _copy(self, table: sql.Identifier, columns: Sequence[str], form: str, data: bytes) -> None:
        statement = sql.SQL("COPY {} ({}) FROM STDIN ({})").format(
            table, column_list([*OWN_COLUMNS, *columns]), sql.SQL(form)
        )
        with self._connection.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(memoryview(data))


def _numbered(batch: pa.RecordBatch, load_id: int, after_row: int) -> pa.RecordBatch:
    count = batch.num_rows
    own = [pa.repeat(pa.scalar(load_id, pa.int64()), count), pa.arange(after_row + 1, after_row + 1 + count)]
    return pa.record_batch([*own, *batch.columns], [*OWN_COLUMNS, *batch.schema.names])


def _written(batch: pa.RecordBatch, form: str) -> tuple[str, bytes]:
    """In that form if the cells allow it, and otherwise as CSV."""
    sink = pa.BufferOutputStream()
    try:
        pyarrow.csv.write_csv(batch, sink, _WRITE[form])
    except pa.ArrowInvalid:
        if form == _CSV:
            raise
        return _written(batch, _CSV)
    data = sink.getvalue().to_pybytes()
    return _written(batch, _CSV) if form == _TEXT and b"\\" in data else (form, data)
