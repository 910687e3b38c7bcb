"""One file's way from its bytes to its entry: unpack, read, judge, write."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa

from dropflow.errors import BadFile, Doubt, Question
from dropflow.formats.file_names import name_values, sort_key
from dropflow.formats.shaping import ShapedPart, shaped_parts
from dropflow.ledger import bad_rows, entries, memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.rows import storable
from dropflow.pipeline import doubts
from dropflow.pipeline.blame import discreetly
from dropflow.pipeline.content import Content
from dropflow.pipeline.incoming import Incoming, Reading
from dropflow.pipeline.resuming import joined_if_resumed
from dropflow.pipeline.sampling import Sampler, abridged
from dropflow.pipeline.transaction import Transaction
from dropflow.pipeline.watchdog import watched
from dropflow.pipeline.writing import MERGE_INSTEAD, FileWriter
from dropflow.warehouse import stored_rows

# The other answers need no note: a loaded file teaches the feed its columns and its line end.
_ANSWERS_TO_KEEP: tuple[Question, ...] = ("empty", "resend")


class FileLoad:
    """Works inside the transaction, and leaves it to the caller to record the entry and commit."""

    def __init__(self, transaction: Transaction, incoming: Incoming, stream: BinaryIO) -> None:
        self._within = transaction
        self._connection = transaction.connection
        self._history = transaction.history
        self._tables = transaction.tables
        self._settings = transaction.settings
        self._incoming = incoming
        self._first_bad_row: bad_rows.BadRow | None = None
        self._is_name_known = incoming.entry.name in transaction.names_seen_before
        self._content = self._unpack(stream)
        self._entry = replace(
            incoming.entry, settings=transaction.reading_settings, questions=incoming.claim.accepted
        )
        self._of_name = self._name_values(incoming.entry.name)
        if column := self._settings.order_by:
            self._entry.order_value = sort_key(
                self._of_name[column], column, self._types().get(column, "text")
            )

    def run(self) -> Entry:
        """Raises BadFile, after which the transaction must be rolled back."""
        entry = self._entry
        if original := self._original():
            entry.state, entry.duplicate_of = "duplicate", original.load_id
            entry.reason = f"The same content as {original}."
        else:
            self._load()
            self._within.alike.append(entry)
        entry.sha256 = self._incoming.wait_for_hash()
        self._settle_quarantined_starts()
        answers = [each for each in self._incoming.claim.accepted if each in _ANSWERS_TO_KEEP]
        if answers and not self._within.is_replay:
            memory.stop_asking(self._connection, entry.feed, answers)
        return entry

    # Unpack

    def _unpack(self, stream: BinaryIO) -> Content:
        incoming, draft = self._incoming, self._incoming.entry
        content = Content(draft.name, stream, draft.bytes, self._within.store, self._history)
        if self._is_name_known:
            content = joined_if_resumed(content, self._sampler(), draft, self._is_more_of)
        incoming.previous = content.previous
        draft.began_at = content.previous.began_at if content.previous else draft.seen_at
        draft.bytes_before, draft.ends_line = content.bytes_before, content.ends_line()
        return content

    def _is_more_of(self, previous: Entry) -> bool:
        """It matters only where files replace rows. Otherwise it ends the same as a file of its own."""
        resend = self._settings.resend
        if self._incoming.entry.mode in ("replace", "replace_by") and not resend:
            self._ask({"resend": doubts.about_more_rows(previous)})
        return self._incoming.entry.mode in ("replace", "replace_by") and resend == "append"

    def _sampler(self) -> Sampler:
        return Sampler(self._incoming.entry.name, self._settings, self._tables.known(""))

    def _types(self) -> dict[str, str]:
        return {**self._tables.known("").types, **self._settings.types}

    def _name_values(self, name: str) -> dict[str, str]:
        return name_values(name, self._settings, self._types()) if self._settings.name_columns else {}

    def _has_same_name_values(self, other: Entry) -> bool:
        try:
            return self._name_values(other.name) == self._of_name
        except BadFile:
            return False

    # What the feed has already

    def _original(self) -> Entry | None:
        """The earlier load that did all that loading this file would do."""
        entry = self._entry
        if self._content.previous or "duplicate" in self._incoming.claim.accepted:
            return None
        if not entry.sha256:
            if not self._history.may_have_size(entry.bytes):
                return None  # so its rows need not wait for its hash
            entry.sha256 = self._incoming.wait_for_hash()
        if entry.mode == "append":
            candidates = self._within.alike
        else:
            # Any later load may have changed the rows, and so would another mode or other settings.
            latest = self._history.latest()
            is_as_then = latest and (latest.mode, latest.settings) == (entry.mode, entry.settings)
            candidates = [latest] if latest and is_as_then else []
        for other in candidates:
            if other.bytes_before:
                is_equal = other.bytes_in_all == entry.bytes and self._content.starts_with(other)
            else:
                is_equal = other.sha256 == entry.sha256
            if is_equal and self._has_same_name_values(other):
                return other
        return None

    def _load(self) -> None:
        entry, content = self._entry, self._content
        newer = self._within.newer_than(entry)
        if last_word := [load for load in newer if "replace" in (load.mode, entry.mode)]:
            return self._give_way_to(last_word[-1])

        start = content.previous and self._history.last_loaded_piece(content.previous)
        if start and start.rows_in_all:
            return self._load_after(start, newer)
        is_wanted_again = "duplicate" in self._incoming.claim.accepted
        earlier = (
            self._history.last_with_rows(entry.name) if self._is_name_known and not is_wanted_again else None
        )
        if earlier and content.starts_with(earlier):
            return self._load_after(earlier, newer)
        if earlier and entry.mode == "append":
            return self._load_resent(earlier)
        return self._write(content.whole(), newer)

    def _give_way_to(self, newer: Entry) -> None:
        self._entry.superseded_by = newer.load_id
        self._entry.reason = f"It is older than {newer}, so it changed nothing."

    def _load_after(self, start: Entry, newer: list[Entry]) -> None:
        """The file starts with all the bytes of `start`, whose rows are loaded."""
        entry, content, loaded = self._entry, self._content, start.bytes_in_all
        is_cut = start.ends_line is False and content.read(loaded, loaded + 1) not in b"\r\n"
        is_one_file = start.began_at == entry.began_at
        adds_to_it = (
            self._incoming.reading < Reading.ALL_ROWS
            # In the other modes a file that is sent whole must win over those that came in between.
            and (is_one_file or entry.mode == "append")
            and (start.mode, start.settings) == (entry.mode, entry.settings)
            and start.ends_line is not None
            # Its rows can be counted off only if each row of the file became one row of the table.
            and not (start.set_aside or self._settings.transform)
            and (start.rows > 0 or not is_cut)
        )
        if entry.mode == "append" and not adds_to_it:
            self._take_out(start)
            return self._write(content.whole(), newer)

        # The cut row goes first, so that no constraint finds it twice. With a key, it is updated in place.
        if is_cut and adds_to_it and not self._settings.key:
            self._take_back_last_row(start)
        if adds_to_it:
            entry.continues, entry.rows_before = start.load_id, start.rows_in_all - is_cut
            self._write_new_rows(start, newer, is_cut=is_cut)
        else:
            self._write(content.whole(), newer)
        is_in_place = self._settings.key or (self._settings.replace_by and not adds_to_it)
        if is_cut and is_in_place and start.mode == entry.mode and start.rows and not start.set_aside:
            self._take_back_last_row(start)  # it is still there if the cut fell in its key
        if start.ends_line is False:
            entries.mark_completed(self._connection, start, lost_last_row=is_cut and adds_to_it)
        return None

    def _write_new_rows(self, start: Entry, newer: list[Entry], *, is_cut: bool) -> None:
        incoming, content = self._incoming, self._content
        short = None
        if incoming.reading == Reading.NEW_BYTES:
            short = abridged(content, start.bytes_in_all, self._sampler())
        stream, loaded_rows = short or (content.whole(), start.rows_in_all)
        try:
            self._write(stream, newer, start=start, skip=loaded_rows - is_cut)
        except BadFile as fault:
            if not short or isinstance(fault, Doubt):
                raise
            # A piece that is only cut short is common, and not worth reading all of the file for.
            if not self._entry.ends_line or content.count(b'"', start.bytes_in_all, content.size) % 2:
                raise BadFile(
                    f"{fault} The line numbers leave out most of the lines that are loaded."
                ) from fault
            raise incoming.read_more(Reading.NEW_ROWS) from fault  # for the fault's true line

    def _load_resent(self, earlier: Entry) -> None:
        """An appended file that has the name of `earlier`, and other bytes."""
        entry, resend = self._entry, self._settings.resend
        is_older = entry.began_at < earlier.began_at
        if resend == "replace" or (not resend and "resend" in self._incoming.claim.accepted):
            if is_older:
                return self._give_way_to(earlier)
            self._take_out(earlier)
            self._write(self._content.whole(), [])
            self._refuse_bad_rows()
            return self._ask({} if entry.rows else {"empty": doubts.NO_ROWS})
        self._write(self._content.whole(), [])
        if not resend and (
            cause := doubts.about_repeats(self._rows_shared_with(earlier), entry.rows, earlier)
        ):
            if is_older or "resend" not in self._within.settled_questions:
                raise Doubt({"resend": cause})
            self._refuse_bad_rows()
            self._take_out(earlier)
        return None

    def _rows_shared_with(self, earlier: Entry) -> int:
        self._within.copier.flush()
        load_ids, shared = self._history.with_those_it_continues(earlier.load_id), 0
        for suffix, own in (self._entry.columns or {}).items():
            table, theirs = self._tables[suffix], (earlier.columns or {suffix: own}).get(suffix, ())
            if columns := [name for name in own if name in theirs and name in table.types]:
                shared += stored_rows.count_shared(
                    self._connection, table, columns, self._entry.load_id, load_ids
                )
        return shared

    def _take_out(self, earlier: Entry) -> None:
        self._tables.need_alone()
        load_ids = self._history.with_those_it_continues(earlier.load_id)
        for table in self._tables.existing():
            stored_rows.refuse_cascades(self._connection, table, MERGE_INSTEAD)
            stored_rows.delete_loads(self._connection, table, load_ids)
        entries.supersede(self._connection, load_ids, by=self._entry.load_id)
        bad_rows.remove(self._connection, load_ids)
        self._within.alike[:] = [load for load in self._within.alike if load.load_id not in load_ids]

    def _take_back_last_row(self, start: Entry) -> None:
        self._tables.need_alone()
        row = start.rows_in_all
        stored_rows.take_back_row(
            self._connection, self._tables[""], start.load_id, row, start.overwritten_row
        )

    def _settle_quarantined_starts(self) -> None:
        """A quarantined file that this one starts with needs no retry, which could only double its rows."""
        entry, content = self._entry, self._content
        quarantined = self._history.quarantined(entry.name) if self._is_name_known else []
        self._incoming.settles = [
            each for each in quarantined if each.began_at == entry.began_at or content.starts_with(each)
        ]
        if self._incoming.settles:
            load_ids = [each.load_id for each in self._incoming.settles]
            entries.supersede(self._connection, load_ids, by=entry.duplicate_of or entry.load_id)

    # Read, judge and write

    def _write(
        self, stream: BinaryIO, newer: list[Entry], *, start: Entry | None = None, skip: int = 0
    ) -> None:
        """:param skip: how many of the stream's rows `start` and the loads before it have brought."""
        entry, size = self._entry, self._content.size
        replaces = entry.mode == "replace" and not start
        is_by_group = start and entry.mode == "replace_by"
        pieces = self._history.with_those_it_continues(start.load_id) if start and is_by_group else []
        writer = FileWriter(
            self._connection,
            self._tables,
            self._within.copier,
            entry,
            replaces=replaces,
            newer=newer,
            pieces=pieces,
        )
        with closing(shaped_parts(stream, entry.name, self._settings, self._tables.known)) as parts:
            for part in watched(parts, size):
                if start and part.has_header and start.columns != {"": part.columns}:
                    raise self._incoming.read_more(Reading.ALL_ROWS)  # more bytes have shown another layout
                self._judge(part)
                writer.write(part, _after(skip, watched(part.batches, size)))
        if writer.would_empty_a_table():
            self._ask({"empty": doubts.NO_ROWS})
        writer.finish()
        self._first_bad_row = next(iter(writer.bad_rows), None)
        if writer.has_deleted:
            self._refuse_bad_rows()
        bad_rows.add(self._connection, writer.bad_rows)
        entry.notes = entry.notes and storable(discreetly(entry.notes, self._settings))
        if replaces and not writer.bad_rows:
            entries.supersede_all(self._connection, entry.feed, entry.target, by=entry.load_id)

    def _refuse_bad_rows(self) -> None:
        """For a file that deletes rows. A row that is set aside would take its former self along."""
        if bad := self._first_bad_row:
            raise BadFile(f"{bad.reason} The file replaces other rows, so none of its own can be set aside.")

    def _judge(self, part: ShapedPart) -> None:
        causes: dict[Question, str] = {}
        suffix = part.table_suffix
        is_first = not self._tables.has_had_rows(suffix)
        if cause := doubts.about_columns(part, self._tables.columns(suffix), is_first=is_first):
            causes["columns"] = cause
        if self._entry.ends_line is False:
            if self._history.always_ends_lines():
                causes["line_end"] = doubts.NO_LINE_END
            elif self._settings.may_take_stalled_uploads and not self._history.has_loaded_without_line_end():
                causes["line_end"] = doubts.STALLED_UPLOAD
        self._ask(causes)

    def _ask(self, causes: dict[Question, str]) -> None:
        if causes:
            answered = {*self._incoming.claim.accepted, *self._within.settled_questions}
            if still_open := {
                question: cause for question, cause in causes.items() if question not in answered
            }:
                raise Doubt(still_open)


def _after(rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if rows < batch.num_rows:
            yield batch.slice(rows) if rows else batch
        rows = max(0, rows - batch.num_rows)
