"""The write step: one file's parts into their tables, in the feed's mode."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa

from dropflow.errors import BadFile, SettingsError
from dropflow.formats import convert_text
from dropflow.formats.shaping import ShapedPart
from dropflow.ledger.bad_rows import BadRow
from dropflow.ledger.entries import Entry
from dropflow.pipeline.feed_tables import FeedTables
from dropflow.pipeline.setting_aside import bad_rows_of
from dropflow.postgres import Connection
from dropflow.warehouse import stored_rows
from dropflow.warehouse.copying import Copier
from dropflow.warehouse.merging import Newer, Stage, delete_other_keys

MERGE_INSTEAD = "Set `mode: merge` and `key` for the feed, so that rows are updated in place."
_SET_A_KEY = "Set `key` for the feed to the columns that identify a row, so that rows are updated in place."


class FileWriter:
    """Fills in the entry's rows, columns and notes as it goes.

    :param replaces: whether the file's rows become the whole table.
    :param newer: the loads whose values the file must not overwrite.
    :param pieces: the loads that brought the file's first rows, if it continues them.
    """

    def __init__(
        self,
        connection: Connection,
        tables: FeedTables,
        copier: Copier,
        entry: Entry,
        *,
        replaces: bool,
        newer: Sequence[Entry],
        pieces: Sequence[int],
    ) -> None:
        self._connection = connection
        self._tables = tables
        self._copier = copier
        self._entry = entry
        self._replaces = replaces
        self._newer = newer
        self._own = [entry.load_id, *pieces]
        self.has_deleted = False  # rows that no key of the file stands for
        self.bad_rows: list[BadRow] = []
        self._rows: Counter[str] = Counter()  # by table; a table that got no rows is there too
        self._columns: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._stages: defaultdict[str, list[Stage]] = defaultdict(list)
        self._headers_alone: list[ShapedPart] = []
        self._notes: list[str] = []

    def write(self, part: ShapedPart, batches: Iterator[pa.RecordBatch]) -> None:
        suffix, entry = part.table_suffix, self._entry
        self._rows[suffix] += 0
        self._columns[suffix].update(dict.fromkeys(part.columns))
        first = next(batches, None)
        if first is None:
            # With no line end, the header itself may be cut short, and must make no column.
            if entry.ends_line is not False and part.columns:
                self._headers_alone.append(part)
            self._note(part)
            return
        if self._replaces and not part.settings.key and not self._rows[suffix]:
            self._clear(suffix)  # before retyping, since values on their way out need not fit a new type
        table = self._tables.make_room(suffix, part.columns, part.settings, entry.load_id)
        stage = self._stage_for(part) if part.settings.key or part.settings.replace_by else None
        filled: set[str] = set()
        rows = self._copier.add(
            stage.identifier if stage else table.identifier,
            part.columns,
            _noting_values(chain([first], batches), part.columns, filled),
            entry.load_id,
            after_row=entry.rows_before + self._rows[suffix],
        )
        self._rows[suffix] += rows
        self._tables.learn(part, filled)
        self._note(part)
        if stage and part.settings.replace_by:
            self._replace_groups(stage, suffix)
        elif stage and not self._replaces:
            self._merge(stage, part)

    def would_empty_a_table(self) -> bool:
        return self._replaces and any(
            not rows and not stored_rows.is_empty(self._connection, self._tables[suffix])
            for suffix, rows in self._rows.items()
        )

    def finish(self) -> None:
        for suffix, rows in self._rows.items():
            if stages := self._stages.get(suffix):
                self._replace_by_key(suffix, stages)
            elif self._replaces and not rows:
                self._clear(suffix, has_key=bool(self._tables[suffix].key_index))
        for part in self._headers_alone:
            self._tables.make_room(part.table_suffix, part.columns, part.settings, self._entry.load_id)
            self._tables.learn(part, filled=())
        self._entry.set_aside = len(self.bad_rows)
        self._entry.rows = self._rows.total()
        self._entry.columns = {suffix: list(columns) for suffix, columns in self._columns.items()}
        self._entry.notes = " ".join(self._notes) or None

    def _note(self, part: ShapedPart) -> None:
        self._notes += part.notes
        self.bad_rows += bad_rows_of(part, self._entry.load_id)

    def _clear(self, suffix: str, *, has_key: bool = False) -> None:
        table = self._tables[suffix]
        if not stored_rows.is_empty(self._connection, table):
            self._tables.need_alone()
            if not has_key:
                stored_rows.refuse_cascades(self._connection, table, _SET_A_KEY)
            self.has_deleted = True
            stored_rows.delete_all(self._connection, table)

    def _stage_for(self, part: ShapedPart) -> Stage:
        stages = self._stages[part.table_suffix]
        if not stages or stages[-1].columns != part.columns:
            self._copier.flush()
            table, number = self._tables[part.table_suffix], sum(map(len, self._stages.values()))
            stages.append(
                Stage.create(
                    self._connection,
                    table,
                    part.columns,
                    part.settings.key or part.settings.replace_by,
                    number,
                )
            )
        return stages[-1]

    def _merge(self, stage: Stage, part: ShapedPart) -> None:
        suffix, entry = part.table_suffix, self._entry
        self._copier.flush()
        stage.check()
        may_end_in_a_cut_key = part.columns[-1] in stage.key or part.settings.allow_short_rows
        if entry.ends_line is False and may_end_in_a_cut_key:
            entry.overwritten_row = stage.overwritten_by(entry.rows_before + self._rows[suffix])
        # A load from ledger version 1 did not note its columns, so it may have had them all.
        columns = {
            name for load in self._newer for name in (load.columns or {suffix: part.columns}).get(suffix, ())
        }
        newer = Newer([load.load_id for load in self._newer], columns)
        stage.delete_keys(_conditions(part), newer)
        if kept := stage.apply(newer):
            self._notes.append(f"In {kept:,} rows, the values of newer files were kept.")
        del self._stages[suffix]

    def _replace_groups(self, stage: Stage, suffix: str) -> None:
        self._copier.flush()
        if stage.has_stored_groups(self._own, Newer([load.load_id for load in self._newer])):
            stored_rows.refuse_cascades(self._connection, stage.table, MERGE_INSTEAD)
            self.has_deleted = True
        stage.replace_groups(self._own)
        del self._stages[suffix]

    def _replace_by_key(self, suffix: str, stages: Sequence[Stage]) -> None:
        self._copier.flush()
        for stage in stages:
            stage.check()
        if self.bad_rows:
            self._notes.append("No key was deleted, because it may be that of a row set aside.")
        else:
            delete_other_keys(self._connection, self._tables[suffix], stages)
        # The user's own columns have no heading, and keep their values.
        from_files = [
            name for name, column in self._tables.columns(suffix).items() if column.heading is not None
        ]
        for stage in stages:
            stage.apply(Newer(), emptied=[name for name in from_files if name not in stage.columns])


def _conditions(part: ShapedPart) -> dict[str, str]:
    """`delete_when`, spelled as the part's typed cells are."""
    settings = part.settings
    try:
        return {
            name: convert_text(pa.array([value]), settings.types.get(name, "text"), settings)[0].as_py() or ""
            for name, value in settings.delete_when.items()
        }
    except BadFile as error:
        raise SettingsError(
            f"A value in the feed's `delete_when` does not fit its column: {error}"
        ) from error


def _noting_values(
    batches: Iterator[pa.RecordBatch], columns: Sequence[str], filled: set[str]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if len(filled) < len(columns):
            cells = zip(columns, batch.columns, strict=True)
            filled.update(name for name, values in cells if values.null_count < batch.num_rows)
        yield batch
