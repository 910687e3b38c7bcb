"""A feed's tables as they are, together with what the feed has learned of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from dropflow.formats import KnownColumns, Part
from dropflow.ledger import memory
from dropflow.ledger.memory import ColumnMemory, Spelling, TableMemory
from dropflow.pipeline.spellings import respell, spelling_of
from dropflow.postgres import Connection
from dropflow.settings import TYPES, FeedSettings, column_name
from dropflow.warehouse import stored_rows, tables
from dropflow.warehouse.copying import Copier
from dropflow.warehouse.retyping import retype_column
from dropflow.warehouse.tables import Table, Target


class NeedsFeedAlone(Exception):
    """Upgrading a shared lock could deadlock, so the transaction starts again with the feed to itself."""


class FeedTables:
    """Lasts for one transaction. A table is known by the suffix of its name, empty for the feed's own."""

    def __init__(self, connection: Connection, target: Target, copier: Copier, *, is_alone: bool) -> None:
        self._connection = connection
        self._target = target
        self._copier = copier
        self._is_alone = is_alone
        self._memories = memory.of_tables(connection, target.feed, target.named)
        self._tables: dict[str, Table] = {}
        self._learned: object = None  # the last lesson, since most files teach what the one before did

    def __getitem__(self, suffix: str) -> Table:
        if suffix not in self._tables:
            is_ours = suffix in self._memories
            self._tables[suffix] = tables.describe(self._connection, self._target, suffix, is_ours=is_ours)
        return self._tables[suffix]

    def suffixes(self) -> list[str]:
        """Of the tables that the feed has loaded into, and that still exist."""
        return [suffix for suffix in list(self._memories) if self[suffix].exists]

    def existing(self) -> list[Table]:
        return [self[suffix] for suffix in self.suffixes()]

    def memory_of(self, suffix: str) -> TableMemory:
        # A table of the user's own that the settings name is judged by its columns from the start.
        return self._memories.get(suffix, TableMemory(has_had_rows=True))

    def copy_shapes_to(self, scratch: Target) -> None:
        """Make empty tables with the same columns, whose headings are known and of which nothing else is."""
        for suffix in self.suffixes():
            tables.create_like(self._connection, scratch.table(suffix), self[suffix])
            columns = {name: ColumnMemory(column.heading) for name, column in self.columns(suffix).items()}
            memory.save_table(
                self._connection, scratch.feed, scratch.named, suffix, TableMemory(False, columns)
            )

    def are_empty(self) -> bool:
        return all(stored_rows.is_empty(self._connection, table) for table in self.existing())

    def need_alone(self) -> None:
        """Call it before anything but adding rows. The rows gathered so far are in their tables after it."""
        if not self._is_alone:
            raise NeedsFeedAlone
        self._copier.flush()

    def has_had_rows(self, suffix: str) -> bool:
        return self[suffix].exists and self.memory_of(suffix).has_had_rows

    def columns(self, suffix: str) -> dict[str, ColumnMemory]:
        """Of those that the table has now. A column that the user has dropped is forgotten."""
        remembered = self.memory_of(suffix).columns or {}
        return {name: remembered.get(name) or ColumnMemory() for name in self[suffix].types}

    def known(self, suffix: str) -> KnownColumns:
        # A column keeps its type when the settings stop declaring it, so its values are still checked.
        types = {name: kind for name, kind in self[suffix].types.items() if kind in TYPES and kind != "text"}
        headings = {
            # A column that the user has called "Amount" takes the heading Amount.
            name: column.heading or (name if column_name(name) != name else None)
            for name, column in self.columns(suffix).items()
        }
        return KnownColumns(headings, types)

    def make_room(self, suffix: str, needed: Sequence[str], settings: FeedSettings, load_id: int) -> Table:
        """Give the table these columns, and the types and index that the settings ask for."""
        table = self[suffix]
        if table.suits(settings, needed) and suffix in self._memories:
            return table
        self.need_alone()
        columns, had_rows = self.columns(suffix), self.has_had_rows(suffix)
        for name, kind in table.to_retype(settings).items():
            spellings = columns[name].spellings if table.types[name] == "text" else [None]
            read = partial(respell, kind=kind, spellings=spellings, settings=settings)
            retype_column(self._connection, table, name, kind, read)
            columns[name] = replace(columns[name], spellings=[None] if kind == "text" else [])
        tables.add_columns(self._connection, table, needed, settings.types, load_id)
        tables.index_key(self._connection, table, settings.key or settings.replace_by, load_id)
        self.remember(suffix, TableMemory(had_rows, columns))
        del self._tables[suffix]
        return self[suffix]

    def learn(self, part: Part, filled: Collection[str]) -> None:
        """:param filled: the columns in which the part had a value; none if it had no rows."""
        suffix = part.table_suffix
        headings, native = dict(zip(part.columns, part.headings, strict=True)), part.native_columns()
        lesson = self[suffix], headings, native, filled
        if lesson == self._learned:
            return
        self._learned = lesson
        before, had_rows = self.columns(suffix), self.has_had_rows(suffix)
        written, types = spelling_of(part.settings), self[suffix].types
        after = {}
        for name, column in before.items():
            spelling: Spelling = None if name in native else written
            is_new_spelling = name in filled and types[name] == "text" and spelling not in column.spellings
            in_this_file = name in headings or not filled
            after[name] = ColumnMemory(
                heading=headings.get(name) if column.heading is None else column.heading,
                in_every_file=in_this_file and (column.in_every_file or not had_rows),
                spellings=[*column.spellings, spelling] if is_new_spelling else column.spellings,
            )
        if after != before or (filled and not had_rows):
            self.need_alone()
            self.remember(suffix, TableMemory(had_rows or bool(filled), after))

    def remember(self, suffix: str, learned: TableMemory) -> None:
        memory.save_table(self._connection, self._target.feed, self._target.named, suffix, learned)
        self._memories[suffix] = learned
