"""dropflow.sources and dropflow.source_files: the looks at a server, and which versions have been taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dropflow.ledger import rows
from dropflow.postgres import Connection

_BY_PATH = "source_id = %(id)s AND md5(path) IN (SELECT md5(unnest(%(paths)s::text[])))"


@dataclass(frozen=True)
class Source:
    """:param problem: why the last look failed."""

    id: int
    first_look_at: datetime
    look_began_at: datetime
    next_look_at: datetime
    problem: str | None


@dataclass(frozen=True)
class SourceFile:
    """One path in a source.

    :param changed_at: when `coming` was first seen, or else when `taken` was claimed.
    :param taken: the latest version that was claimed, under `claim_key`.
    :param coming: a newer version that is not ready yet. It holds `place` in the order.
    """

    path: str
    changed_at: datetime
    taken: str | None = None
    taken_marker: str | None = None
    taken_dated: float | None = None
    claim_key: str | None = None
    coming: str | None = None
    place: datetime | None = None
    has_grown: bool = False


def now(connection: Connection) -> datetime:
    """By Postgres's clock, which all hosts share."""
    moment: datetime = rows.run(connection, "SELECT clock_timestamp()").fetchall()[0][0]
    return moment


def find(connection: Connection, feed: str, url: str) -> Source | None:
    found = rows.select(
        connection, Source, "dropflow.sources", "feed = %(feed)s AND url = %(url)s", feed=feed, url=url
    )
    return next(iter(found), None)


def begin_look(connection: Connection, feed: str, url: str, every_seconds: float) -> Source | None:
    """None unless a look is due. Of several who ask at once, one gets it."""
    statement = """
        INSERT INTO dropflow.sources AS source (feed, url, next_look_at)
        VALUES (%(feed)s, %(url)s, now() + make_interval(secs => %(every)s))
        ON CONFLICT (feed, url) DO UPDATE SET look_began_at = now(), next_look_at = excluded.next_look_at
        WHERE source.next_look_at <= now() OR source.look_began_at > now()
        RETURNING id, first_look_at, look_began_at, next_look_at, problem
    """
    row = rows.run(connection, statement, feed=feed, url=url, every=every_seconds).fetchone()
    return Source(*row) if row else None


def is_latest_look(connection: Connection, look: Source) -> bool:
    """If so, no other can begin until the transaction ends."""
    query = "SELECT FROM dropflow.sources WHERE id = %(id)s AND look_began_at = %(began)s FOR UPDATE"
    return bool(rows.run(connection, query, id=look.id, began=look.look_began_at).rowcount)


def end_look(connection: Connection, look: Source, pause_seconds: float, problem: str | None) -> None:
    statement = """
        UPDATE dropflow.sources
        SET next_look_at = now() + make_interval(secs => %(pause)s), problem = %(problem)s
        WHERE id = %(id)s AND look_began_at = %(began)s
    """
    problem = problem and rows.storable(problem)
    rows.run(
        connection, statement, id=look.id, began=look.look_began_at, pause=pause_seconds, problem=problem
    )


def taken_versions(connection: Connection, source: Source) -> dict[str, str | None]:
    """By path. Two columns only, because this is read at every look and grows with every file."""
    query = "SELECT path, taken FROM dropflow.source_files WHERE source_id = %(id)s"
    return dict(rows.run(connection, query, id=source.id).fetchall())


def files(connection: Connection, source: Source, paths: Sequence[str]) -> list[SourceFile]:
    return _select(connection, _BY_PATH, id=source.id, paths=list(paths))


def coming(connection: Connection, source: Source) -> list[SourceFile]:
    return _select(connection, "source_id = %(id)s AND coming IS NOT NULL", id=source.id)


def taken_before(connection: Connection, source: Source, moment: datetime) -> list[SourceFile]:
    where = """
        source_id = %(id)s AND taken IS NOT NULL AND coming IS NULL AND changed_at <= %(moment)s
        ORDER BY claim_key
    """
    return _select(connection, where, id=source.id, moment=moment)


def save(connection: Connection, source: Source, changed: Sequence[SourceFile]) -> None:
    forget(connection, source, [file.path for file in changed])
    kept = [{"source_id": source.id, **vars(file)} for file in changed if file.claim_key or file.coming]
    rows.insert(connection, "dropflow.source_files", kept)


def forget(connection: Connection, source: Source, paths: Sequence[str]) -> None:
    if paths:
        rows.run(
            connection, f"DELETE FROM dropflow.source_files WHERE {_BY_PATH}", id=source.id, paths=list(paths)
        )


def untake(connection: Connection, keys: Sequence[str]) -> None:
    """For claims that are given up. Whatever is at their paths is then taken anew."""
    statement = (
        "UPDATE dropflow.source_files SET taken = NULL, taken_marker = NULL WHERE claim_key = ANY (%(keys)s)"
    )
    if keys:
        rows.run(connection, statement, keys=list(keys))


def _select(connection: Connection, where: str, **values: object) -> list[SourceFile]:
    return rows.select(connection, SourceFile, "dropflow.source_files", where, **values)
