"""Arrow batches into tables, by COPY."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Self

import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from dropflow.errors import BadFile
from dropflow.postgres import Connection
from dropflow.warehouse.copy_queue import PIECE_BYTES, CopyQueue
from dropflow.warehouse.tables import OWN_COLUMNS, column_list

# Postgres reads its text format faster than CSV. Arrow writes it for cells that need no escape.
_TEXT = "FORMAT text, NULL ''"
# Arrow quotes every string and writes nothing for a null, as Postgres's CSV format expects. So a cell
# that reads \N or \. is data like any other.
_CSV = "FORMAT csv"
_ROWS_AT_ONCE = 4096
_WRITE = {
    _TEXT: pyarrow.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="none", batch_size=_ROWS_AT_ONCE
    ),
    _CSV: pyarrow.csv.WriteOptions(include_header=False, batch_size=_ROWS_AT_ONCE),
}


class Copier:
    """Gathers rows, so that many small files are written out together and share one COPY."""

    def __init__(self, connection: Connection) -> None:
        self._queue = CopyQueue(connection)
        self._target: tuple[sql.Identifier, Sequence[str]] | None = None
        self._form = _TEXT
        self._gathered: list[pa.RecordBatch] = []
        self._gathered_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._queue.close()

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
        try:
            for batch in batches:
                self._gathered.append(_numbered(batch, load_id, after_row + rows))
                self._gathered_bytes += self._gathered[-1].get_total_buffer_size()
                rows += batch.num_rows
                if self._gathered_bytes >= PIECE_BYTES:
                    self._send_gathered()
        except BadFile:
            self._queue.wait()  # a fault in the rows before comes first, however far behind the server is
            raise
        return rows

    def flush(self) -> None:
        self._send_gathered()
        self._queue.wait()

    def _send_gathered(self) -> None:
        batches, self._gathered, self._gathered_bytes = self._gathered, [], 0
        if not (batches and self._target):
            return
        table, columns = self._target
        for form, pieces in groupby(self._pieces(batches), key=itemgetter(0)):
            statement = sql.SQL("COPY {} ({}) FROM STDIN ({})").format(
                table, column_list([*OWN_COLUMNS, *columns]), sql.SQL(form)
            )
            self._queue.put(statement, b"".join(piece for _, piece in pieces))

    def _pieces(self, batches: Sequence[pa.RecordBatch]) -> Iterator[tuple[str, bytes]]:
        """As text up to the first batch that does not allow it, and as CSV from there on."""
        if (piece := _written(batches, self._form)) is not None:
            yield self._form, piece
        elif len(batches) > 1:
            for batch in batches:
                yield from self._pieces([batch])
        else:
            self._form = _CSV
            yield from self._pieces(batches)


def _numbered(batch: pa.RecordBatch, load_id: int, after_row: int) -> pa.RecordBatch:
    count = batch.num_rows
    own = [pa.repeat(pa.scalar(load_id, pa.int64()), count), pa.arange(after_row + 1, after_row + 1 + count)]
    return pa.record_batch([*own, *batch.columns], [*OWN_COLUMNS, *batch.schema.names])


def _written(batches: Sequence[pa.RecordBatch], form: str) -> bytes | None:
    """None if a cell needs an escape that the form lacks, or the batches do not go together."""
    sink = pa.BufferOutputStream()
    try:
        rows = pa.concat_batches(batches) if len(batches) > 1 else batches[0]
        pyarrow.csv.write_csv(rows, sink, _WRITE[form])
    except pa.ArrowInvalid:
        if form == _CSV and len(batches) == 1:
            raise
        return None
    data: bytes = sink.getvalue().to_pybytes()
    return None if form == _TEXT and b"\\" in data else data
