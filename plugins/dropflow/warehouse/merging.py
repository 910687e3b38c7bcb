"""Applying a file's rows by their key, in place, so that what refers to a row or was added to it stays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from psycopg import Cursor, sql

from dropflow.errors import BadFile
from dropflow.postgres import Connection
from dropflow.warehouse.stored_rows import of_loads
from dropflow.warehouse.tables import OWN_COLUMNS, Table, column_list

_ROWS_TO_NAME = 5


@dataclass(frozen=True)
class Newer:
    """The loads that come after this file in the order, and the columns that any of them had."""

    load_ids: Sequence[int] = ()
    columns: Collection[str] = ()


@dataclass(frozen=True)
class Stage:
    """A temporary table for a file's rows. The readers have seen to it that each has a key."""

    connection: Connection
    table: Table
    identifier: sql.Identifier
    columns: Sequence[str]
    key: Sequence[str]

    @classmethod
    def create(
        cls, connection: Connection, table: Table, columns: Sequence[str], key: Sequence[str], number: int
    ) -> Self:
        """:param number: differs among the stages that exist at once."""
        stage = cls(connection, table, sql.Identifier("pg_temp", f"incoming_{number}"), columns, key)
        stage._run("CREATE TEMP TABLE {stage} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA")
        return stage

    def check(self) -> None:
        """Call it once the rows are in. Picking one of two rows with the same key would be a guess."""
        values = sql.SQL(", ").join(
            sql.SQL("left({}::text, 100)").format(sql.Identifier(n)) for n in self.key
        )
        query = """
            SELECT (array_agg(_row ORDER BY _row))[:{limit}], {values} FROM {stage}
            GROUP BY {key} HAVING count(*) > 1 ORDER BY min(_row) LIMIT 1
        """
        if fault := self._run(query, limit=_ROWS_TO_NAME, values=values).fetchone():
            rows, *cells = fault
            shown = ", ".join(f"{name} = '{cell}'" for name, cell in zip(self.key, cells, strict=True))
            raise BadFile(
                f"Data rows {', '.join(map(str, rows[:-1]))} and {rows[-1]} have the same key ({shown}). "
                "Keep one of them, or add a column to `key` in the feed's settings."
            )
        self._run("ANALYZE {stage} ({key})")

    def overwritten_by(self, row: int) -> str | None:
        """As JSON, the stored values that this row of the file is about to overwrite."""
        query = """
            SELECT to_json(former.*)::text FROM (
                SELECT {stored} FROM {matched}
                WHERE incoming._row = {row} LIMIT 1
            ) AS former
        """
        found = self._run(
            query, row=row, stored=column_list([*OWN_COLUMNS, *self.columns], of="stored")
        ).fetchone()
        return str(found[0]) if found else None

    def apply(self, newer: Newer, emptied: Sequence[str] = ()) -> int:
        """Update the rows whose key is there, and add the rest. Returns how many kept a newer file's values.

        :param emptied: other columns, which become NULL in the updated rows.
        """
        is_newer = sql.SQL("stored.{}").format(of_loads(newer.load_ids))
        self._keep_one_row_a_key(is_newer)
        # A key's columns are left alone, so that no trigger or foreign key takes them for changed.
        values = [name for name in self.columns if name not in self.key]
        self._update([*OWN_COLUMNS, *values], emptied, sql.SQL("NOT {}").format(is_newer))
        kept = 0
        if newer.load_ids:
            self._update([name for name in values if name not in newer.columns], (), is_newer)
            query = "SELECT count(*) FROM {matched} WHERE {is_newer}"
            [(kept,)] = self._run(query, is_newer=is_newer)
        self._run(
            "INSERT INTO {table} ({columns}) SELECT {columns} FROM {stage} AS incoming "
            "WHERE NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_key}) ORDER BY _load_id, _row"
        )
        self._run("DROP TABLE {stage}")
        return kept

    def delete_keys(self, when: Mapping[str, str], newer: Newer) -> None:
        """Rows with these values delete their key, and leave the stage. Call it before `apply`.

        The keys are noted, so that an older file which loads later does not bring them back.
        """
        digest = sql.SQL("md5(ROW({}, {})::text)").format(
            self.table.name, column_list(self.key, of="incoming")
        )
        is_newer = of_loads(newer.load_ids)
        if newer.load_ids:
            self._run(
                "DELETE FROM {stage} AS incoming WHERE {digest} IN "
                "(SELECT digest FROM dropflow.deleted_keys WHERE load_id = ANY ({ids}::bigint[]))",
                digest=digest,
                ids=list(newer.load_ids),
            )
        if not when:
            return
        equal = sql.SQL("lower(trim(coalesce(incoming.{}::text, ''))) = lower({})")
        matches = sql.SQL(" AND ").join(
            equal.format(sql.Identifier(name), value) for name, value in when.items()
        )
        self._run(
            "INSERT INTO dropflow.deleted_keys SELECT _load_id, {digest} FROM {stage} AS incoming "
            "WHERE {matches} ON CONFLICT DO NOTHING;"
            "DELETE FROM {table} AS stored USING {stage} AS incoming "
            "WHERE {same_key} AND {matches} AND NOT stored.{is_newer};"
            "DELETE FROM {stage} AS incoming WHERE {matches}",
            digest=digest,
            matches=matches,
            is_newer=is_newer,
        )

    def has_stored_groups(self, own: Sequence[int], newer: Newer) -> bool:
        """For `replace_by`: whether there are rows to replace. Groups that newer files wrote leave the stage.

        :param own: the loads of this file and of its earlier pieces.
        """
        if newer.load_ids:
            statement = (
                "DELETE FROM {stage} AS incoming USING {table} AS stored WHERE {same_key} AND stored.{newer}"
            )
            self._run(statement, newer=of_loads(newer.load_ids))
        self._run("ANALYZE {stage} ({key})")
        return bool(
            self._run("SELECT FROM {table} AS stored WHERE {old} LIMIT 1", old=self._in_groups(own)).rowcount
        )

    def replace_groups(self, own: Sequence[int]) -> None:
        self._run(
            "DELETE FROM {table} AS stored WHERE {old};"
            "INSERT INTO {table} ({columns}) SELECT {columns} FROM {stage} ORDER BY _row; DROP TABLE {stage}",
            old=self._in_groups(own),
        )

    def _in_groups(self, own: Sequence[int]) -> sql.Composed:
        return sql.SQL("{} AND NOT stored.{}").format(self._has_key_of_stored(), of_loads(own))

    def _update(self, columns: Sequence[str], emptied: Sequence[str], condition: sql.Composable) -> None:
        changes = [sql.SQL("{0} = incoming.{0}").format(sql.Identifier(name)) for name in columns]
        changes += [sql.SQL("{} = NULL").format(sql.Identifier(name)) for name in emptied]
        if changes:
            self._run(
                "UPDATE {table} AS stored SET {changes} FROM {stage} AS incoming "
                "WHERE {same_key} AND {condition}",
                changes=sql.SQL(", ").join(changes),
                condition=condition,
            )

    def _keep_one_row_a_key(self, is_newer: sql.Composable) -> None:
        """Appended rows may share a key. Of those that the file brings, the last one stays."""
        surplus = """
            SELECT place FROM (
                SELECT stored.ctid AS place, {is_newer} AS is_newer, row_number() OVER (
                    PARTITION BY incoming._load_id, incoming._row
                    ORDER BY {is_newer} DESC, stored._load_id DESC, stored._row DESC
                ) AS rank
                FROM {matched}
            ) AS ranked WHERE rank > 1 AND NOT is_newer
        """
        # Asked first, because a DELETE of no rows still fires the user's statement triggers.
        if self._run(f"{surplus} LIMIT 1", is_newer=is_newer).rowcount:
            self._run(f"DELETE FROM {{table}} WHERE ctid = ANY (ARRAY ({surplus}))", is_newer=is_newer)

    def _has_key_of_stored(self) -> sql.Composed:
        return self._compose("EXISTS (SELECT FROM {stage} AS incoming WHERE {same_key})")

    def _run(self, statement: str, **parts: object) -> Cursor[tuple[Any, ...]]:
        return self.connection.execute(self._compose(statement, **parts), prepare=False)

    def _compose(self, statement: str, **parts: object) -> sql.Composed:
        equal = (sql.SQL("stored.{0} = incoming.{0}").format(sql.Identifier(name)) for name in self.key)
        table, stage, same_key = self.table.identifier, self.identifier, sql.SQL(" AND ").join(equal)
        return sql.SQL(statement).format(
            table=table,
            stage=stage,
            columns=column_list([*OWN_COLUMNS, *self.columns]),
            key=column_list(self.key),
            same_key=same_key,
            matched=sql.SQL("{} AS stored JOIN {} AS incoming ON {}").format(table, stage, same_key),
            **parts,
        )


def delete_other_keys(
    connection: Connection, table: Table, stages: Sequence[Stage], among: Sequence[int] | None = None
) -> None:
    """Delete the rows whose key is in none of these stages: of all rows, or of those of some loads."""
    absent = sql.SQL(" AND ").join(sql.SQL("NOT {}").format(stage._has_key_of_stored()) for stage in stages)
    if among is not None:
        absent = sql.SQL("{} AND stored.{}").format(absent, of_loads(among))
    connection.execute(
        sql.SQL("DELETE FROM {} AS stored WHERE {}").format(table.identifier, absent), prepare=False
    )
