"""What a feed's earlier entries say about a new file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dropflow.ledger import entries, rows
from dropflow.ledger.entries import IN_EFFECT, IN_EFFECT_IN_TABLE, Entry
from dropflow.postgres import Connection

_OURS = "feed = %(feed)s AND target = %(target)s"
# The index holds a hash, because a path can be longer than an index allows.
_OF_NAME = "hashtext(name) = hashtext(%(name)s) AND name = %(name)s"
# A retried file has a newer entry that stands for it.
_NOT_RETRIED = "(retried_at IS NULL OR superseded_by IS NOT NULL)"
_FILES_TO_LEARN_FROM = 3
_SIZES_TO_COMPARE = 5_000


@dataclass(frozen=True)
class History:
    """:param target: the `table` setting. Loads into another table are no part of this one's history."""

    connection: Connection
    feed: str
    target: str

    # By name

    def names_seen_before(self, names: Sequence[str]) -> set[str]:
        # The order picks the index by name. For a feed with no statistics, any would seem as good.
        query = """
            SELECT new.name FROM unnest(%(names)s::text[]) AS new (name), LATERAL (
                SELECT FROM dropflow.files AS old
                WHERE feed = %(feed)s AND hashtext(old.name) = hashtext(new.name) AND old.name = new.name
                ORDER BY old.seen_at LIMIT 1
            ) AS found
        """
        return {name for (name,) in rows.run(self.connection, query, feed=self.feed, names=list(names))}

    def previous(self, name: str, before: datetime) -> Entry | None:
        """The last file of this name before that place, whatever became of it."""
        where = f"{_OF_NAME} AND seen_at < %(before)s AND {_NOT_RETRIED} ORDER BY seen_at DESC, load_id DESC"
        return self._first(where, name=name, before=before)

    def last_with_rows(self, name: str) -> Entry | None:
        """The latest load of this name whose rows are in the table."""
        # The bound is true of them all. It ends the search where the table was last replaced.
        where = f"""
            {_OF_NAME} AND {IN_EFFECT} AND rows_before + rows > 0
            AND seen_at >= (SELECT min(began_at) FROM dropflow.files WHERE {IN_EFFECT_IN_TABLE})
            ORDER BY seen_at DESC
        """
        return self._first(where, name=name)

    def quarantined(self, name: str) -> list[Entry]:
        return self._select(f"{_OF_NAME} AND state = 'quarantined' AND retried_at IS NULL", name=name)

    def settled_by(self, entry: Entry) -> list[Entry]:
        """The quarantined files whose bytes this one started with."""
        where = f"{_OF_NAME} AND state = 'quarantined' AND superseded_by = %(id)s"
        return self._select(where, name=entry.name, id=entry.duplicate_of or entry.load_id)

    # A file that came in pieces, or grew

    def pieces(self, last: Entry, start: int, end: int) -> list[Entry]:
        """Of the file that `last` is a piece of, the pieces that hold the bytes from `start` to `end`."""
        if not last.bytes_before:
            return [last]
        same_file = f"began_at = %(began_at)s AND name = %(name)s AND {_NOT_RETRIED}"
        where = f"""
            {same_file} AND bytes_before < %(end)s AND bytes_before >= (
                SELECT max(bytes_before) FROM dropflow.files
                WHERE feed = %(feed)s AND {same_file} AND bytes_before <= %(start)s
            ) ORDER BY bytes_before, load_id
        """
        found = self._select(where, began_at=last.began_at, name=last.name, start=start, end=end)
        return list({piece.bytes_before: piece for piece in found}.values())

    def last_loaded_piece(self, last: Entry) -> Entry | None:
        where = "began_at = %(began_at)s AND name = %(name)s AND state = 'loaded' ORDER BY bytes_before DESC"
        return self._first(where, began_at=last.began_at, name=last.name)

    def with_those_it_continues(self, load_id: int) -> list[int]:
        return self._chain(load_id, "next.load_id = chain.continues")

    def with_those_that_continue_it(self, load_id: int) -> list[int]:
        return self._chain(load_id, "next.continues = chain.load_id")

    # By content and order

    def like(self, hashes: Sequence[str], sizes: Sequence[int]) -> list[Entry]:
        """The loads in effect with one of these hashes, and resumed ones of one of these sizes."""
        whole = self._select(f"{IN_EFFECT} AND sha256 = ANY (%(hashes)s) AND bytes_before = 0", hashes=hashes)
        where = f"{IN_EFFECT} AND bytes_before > 0 AND bytes_before + bytes = ANY (%(sizes)s::bigint[])"
        return whole + self._select(where, sizes=sizes)

    def may_have_size(self, size: int) -> bool:
        """False only if no load in effect is of this size. No index tells, so only so many are looked at."""
        query = f"""
            SELECT FROM (
                SELECT bytes_before + bytes AS size FROM dropflow.files
                WHERE {IN_EFFECT_IN_TABLE} LIMIT %(limit)s
            ) AS loads HAVING count(*) = %(limit)s OR bool_or(size = %(size)s)
        """
        ours = {"feed": self.feed, "target": self.target}
        return bool(rows.run(self.connection, query, size=size, limit=_SIZES_TO_COMPARE, **ours).rowcount)

    def latest(self) -> Entry | None:
        return self._latest_in_effect("true")

    def newer_than(self, place: datetime, *, replacing_only: bool) -> list[tuple[datetime, Entry]]:
        """The loads in effect that come later in the order, with their places.

        In `replace` and `merge`, a duplicate says again what its original said, so that takes its place.
        """
        mode = "mode = 'replace' AND" if replacing_only else ""
        later = f"{mode} began_at > %(place)s AND ({IN_EFFECT} OR (state = 'duplicate' AND mode <> 'append'))"
        found = self._select(later, place=place)
        places = {entry.duplicate_of: entry.began_at for entry in sorted(found, key=lambda e: e.began_at)}
        originals = list(filter(None, places))
        repeated = (
            self._select(f"{IN_EFFECT} AND load_id = ANY (%(ids)s)", ids=originals) if originals else []
        )
        loaded = [(entry.began_at, entry) for entry in found if entry.state == "loaded"]
        return loaded + [(places[entry.load_id], entry) for entry in repeated]

    def later_by_name(self, order_value: str, place: datetime) -> list[Entry]:
        """As `newer_than`, under `order_by`."""
        later = "order_value >= %(value)s AND (order_value, began_at) > (%(value)s, %(place)s)"
        return self._select(
            f"{IN_EFFECT} AND {later} ORDER BY order_value, began_at", value=order_value, place=place
        )

    def all_taken(self) -> list[Entry]:
        """Every load and duplicate in order, but for what was unloaded."""
        original = "(SELECT state FROM dropflow.files AS first WHERE first.load_id = files.duplicate_of)"
        is_duplicate = f"state = 'duplicate' AND retried_at IS NULL AND {original} = 'loaded'"
        where = f"(state = 'loaded' OR ({is_duplicate}))"
        return self._select(f"{where} ORDER BY seen_at, load_id")

    def has_rows_in_effect(self) -> bool:
        return self._latest_in_effect("rows > 0") is not None

    def has_loaded_without_line_end(self) -> bool:
        return self._first("state = 'loaded' AND NOT ends_line") is not None

    def always_ends_lines(self) -> bool:
        """Whether enough text files have loaded to tell, and each had a final line end."""
        if self.has_loaded_without_line_end():
            return False
        ended = self._select(f"state = 'loaded' AND ends_line LIMIT {_FILES_TO_LEARN_FROM}")
        return len(ended) == _FILES_TO_LEARN_FROM

    def _chain(self, load_id: int, link: str) -> list[int]:
        query = f"""
            WITH RECURSIVE chain (load_id, continues) AS (
                SELECT load_id, continues FROM dropflow.files WHERE load_id = %(id)s
                UNION ALL
                SELECT next.load_id, next.continues FROM chain JOIN dropflow.files AS next ON {link}
                WHERE {IN_EFFECT}
            ) SELECT load_id FROM chain
        """
        return [each for (each,) in rows.run(self.connection, query, id=load_id)]

    def _latest_in_effect(self, condition: str) -> Entry | None:
        order = "began_at DESC, bytes_before DESC, load_id DESC"
        return self._first(f"{condition} ORDER BY {order}", among=IN_EFFECT_IN_TABLE)

    def _first(self, where: str, among: str = _OURS, **values: object) -> Entry | None:
        return next(iter(self._select(f"{where} LIMIT 1", among, **values)), None)

    def _select(self, where: str, among: str = _OURS, **values: object) -> list[Entry]:
        return entries.select(
            self.connection, f"{among} AND {where}", feed=self.feed, target=self.target, **values
        )
