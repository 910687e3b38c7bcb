"""dropflow.bad_rows: the rows that `max_bad_rows` has set aside."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from dropflow.ledger import rows
from dropflow.postgres import Connection
from dropflow.settings import FeedSettings

# A spreadsheet would run such a cell as a formula, or drop its leading zeros or last digits.
_WOULD_CHANGE = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![\d.,]+\Z)|\+|0\d+\Z|\d{16,}\Z")


@dataclass(frozen=True)
class BadRow:
    """:param text: the row as a line of CSV, under `header`. None where it could hold a private value."""

    load_id: int
    line: int
    reason: str
    text: str | None
    header: str


def add(connection: Connection, bad: Sequence[BadRow]) -> None:
    rows.insert(connection, "dropflow.bad_rows", list(map(vars, bad)))


def of_load(connection: Connection, load_id: int) -> list[BadRow]:
    return rows.select(
        connection, BadRow, "dropflow.bad_rows", "load_id = %(id)s ORDER BY number", id=load_id
    )


def remove(connection: Connection, load_ids: Sequence[int]) -> None:
    rows.run(connection, "DELETE FROM dropflow.bad_rows WHERE load_id = ANY (%(ids)s)", ids=list(load_ids))


def as_file(bad: Sequence[BadRow]) -> bytes:
    """CSV to correct and drop again. A cell that a spreadsheet would change is written as ="text"."""
    file = io.StringIO()
    for line in (bad[0].header, *(row.text for row in bad if row.text and row.header == bad[0].header)):
        cells = next(csv.reader(io.StringIO(line, newline="")))
        guarded = (
            '="{}"'.format(cell.replace('"', '""')) if _WOULD_CHANGE.match(cell) else cell for cell in cells
        )
        csv.writer(file).writerow(guarded)
    return file.getvalue().encode("utf-8-sig")


def file_name(name: str, load_id: int, settings: FeedSettings) -> str:
    """A name of its own, unless the feed takes values from names."""
    own = name.rpartition("/")[2]
    return own if settings.name_columns else f"{own.partition('.')[0]}-rows-{load_id}.csv"
