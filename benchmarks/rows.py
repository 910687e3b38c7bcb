"""The rows that every loader is given, and the check that exactly those arrived."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]

COLUMNS = ("id", "customer", "city", "amount", "ordered_on", "note")
_HEADER = f"{','.join(COLUMNS)}\n".encode()
# A row depends on its id alone, so every side and every run gets the same bytes.
_ROWS = """
    SELECT id, 'customer-' || id * 7919 % 100003 AS customer,
           (ARRAY['Lisbon', 'Oslo', 'Kraków', 'Nairobi', 'Osaka'])[id % 5 + 1] AS city,
           id * 31 % 9973 || '.' || id % 90 + 10 AS amount,
           date '2026-01-01' + (id % 365)::int AS ordered_on,
           'order ' || to_hex(id * 2654435761) AS note
    FROM generate_series({first}::bigint, {last}) AS id
"""


class WrongResult(Exception):
    """The stack did not do the work, so its time means nothing."""


@dataclass(frozen=True)
class Sample:
    """CSV files on disk, with the count and checksum of their rows."""

    paths: list[Path]
    rows: int
    checksum: int

    def check(self, warehouse: Connection, table: str) -> None:
        found = _fingerprint(warehouse, table)
        if found != (self.rows, self.checksum):
            raise WrongResult(f"{table} has (rows, checksum) {found}, not {(self.rows, self.checksum)}")


def write_sample(warehouse: Connection, folder: Path, *, files: int, rows_each: int) -> Sample:
    paths = [folder / f"{number:05}.csv" for number in range(files)]
    for number, path in enumerate(paths):
        query = _ROWS.format(first=number * rows_each + 1, last=(number + 1) * rows_each)
        with (
            path.open("wb") as file,
            warehouse.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy,
        ):
            file.write(_HEADER)
            file.writelines(copy)
    everything = _ROWS.format(first=1, last=files * rows_each)
    return Sample(paths, *_fingerprint(warehouse, f"({everything}) AS expected"))


def create_table(warehouse: Connection, table: str) -> None:
    """All text and no index, as Dropflow makes it."""
    warehouse.execute(f"CREATE TABLE {table} ({', '.join(f'{name} text' for name in COLUMNS)})")


def _fingerprint(warehouse: Connection, source: str) -> tuple[int, int]:
    line = f"concat_ws(',', {', '.join(COLUMNS)})"
    [(rows, checksum)] = warehouse.execute(
        f"SELECT count(*), coalesce(sum(hashtextextended({line}, 0)), 0) FROM {source}"
    )
    return rows, int(checksum)
