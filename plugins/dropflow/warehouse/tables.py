"""A table: its name, its shape, and the changes that a file needs made to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from psycopg import errors, sql

from dropflow.errors import SettingsError
from dropflow.postgres import Connection
from dropflow.settings import MAX_NAME_BYTES, FeedSettings, short_hash, with_suffix

OWN_COLUMNS = ("_load_id", "_row")
POSTGRES_TYPES = {
    "text": "text",
    "integer": "bigint",
    "numeric": "numeric",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp with time zone",
    "json": "jsonb",
}
# With the other types that a user's own table may have. Their values are checked, and they stay as they are.
_SETTINGS_TYPES = {postgres: name for name, postgres in POSTGRES_TYPES.items()} | {
    "smallint": "integer",
    "real": "numeric",
    "double precision": "numeric",
    "timestamp without time zone": "timestamp",
    "character varying": "text",
}

# Indexes share their names with tables. No feed's name starts with a dot.
_LOAD_INDEX = ".loads_"
_KEY_INDEX = ".key_"

_DESCRIBE = """
SELECT
    relkind,
    (SELECT json_object_agg(attname, format_type(atttypid, NULL) ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
    ARRAY (SELECT (SELECT relname::text FROM pg_class WHERE oid = indexrelid)
           FROM pg_index WHERE indrelid = t.oid)
FROM pg_class AS t WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s) AND relname = %s
"""


@dataclass(frozen=True)
class Target:
    """Where a feed's rows go. `named` is its `table` setting, as schema.table, or empty."""

    feed: str
    named: str = ""

    def table(self, suffix: str = "") -> "Table":
        """It has the folder's exact name, unless Postgres would cut that short and so confuse two."""
        schema, name = self.named.split(".") if self.named else ("public", self.feed)
        name = f"{name}_{suffix}" if suffix else name
        return Table(
            schema, name if len(name.encode()) <= MAX_NAME_BYTES else with_suffix(name, short_hash(name))
        )


def column_list(columns: Iterable[str], of: str | None = None) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(of, name) if of else sql.Identifier(name) for name in columns)


@dataclass(frozen=True)
class Table:
    """A table as it is: its columns' types, by their names in settings, and the index on its key."""

    schema: str
    name: str
    exists: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    key_index: str | None = None
    has_own_columns: bool = False

    def __str__(self) -> str:
        return self.name if self.schema == "public" else f"{self.schema}.{self.name}"

    @cached_property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    def to_retype(self, settings: FeedSettings) -> dict[str, str]:
        return {name: kind for name, kind in settings.types.items() if self.types.get(name, kind) != kind}

    def has_index_for(self, key: Sequence[str]) -> bool:
        return (self.key_index or "").startswith(_key_index_prefix(key)) if key else not self.key_index

    def suits(self, settings: FeedSettings, columns: Iterable[str]) -> bool:
        return (
            self.has_own_columns
            and all(name in self.types for name in columns)
            and not self.to_retype(settings)
            and self.has_index_for(settings.key or settings.replace_by)
        )


def describe(connection: Connection, target: Target, suffix: str, *, is_ours: bool) -> Table:
    """:param is_ours: whether the feed made this table. One that the settings name may be anyone's."""
    table = target.table(suffix)
    row = connection.execute(_DESCRIBE, (table.schema, table.name)).fetchone()
    if row is None:
        return table
    kind, types, indexes = row[0], row[1] or {}, row[2]
    has_own_columns = all(column in types for column in OWN_COLUMNS)
    if kind != "r" or not ((target.named and not suffix) or (is_ours and has_own_columns)):
        raise _name_is_taken(table)
    return replace(
        table,
        has_own_columns=has_own_columns,
        exists=True,
        types={
            column: _SETTINGS_TYPES.get(kind, kind)
            for column, kind in types.items()
            if column not in OWN_COLUMNS
        },
        key_index=next((index for index in indexes if index.startswith(_KEY_INDEX)), None),
    )


def any_exists(connection: Connection, target: Target, suffixes: Iterable[str]) -> bool:
    query = "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = ANY (%s)"
    names = [target.table(suffix).name for suffix in suffixes]
    return bool(connection.execute(query, (target.table().schema, names)).rowcount)


def add_columns(
    connection: Connection, table: Table, columns: Iterable[str], types: Mapping[str, str], load_id: int
) -> None:
    """Add the columns that the table lacks, creating it if need be."""
    new = [
        sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(POSTGRES_TYPES[types.get(name, "text")]))
        for name in columns
        if name not in table.types
    ]
    if table.exists:
        if not table.has_own_columns:
            # With a default, so that the table's other writers go on working.
            new += [
                sql.SQL("IF NOT EXISTS {} bigint NOT NULL DEFAULT 0").format(sql.Identifier(n))
                for n in OWN_COLUMNS
            ]
        if new:
            statement = sql.SQL("ALTER TABLE {} ADD {}").format(table.identifier, sql.SQL(", ADD ").join(new))
            connection.execute(statement)
        return
    own = [sql.SQL("{} bigint NOT NULL").format(sql.Identifier(name)) for name in OWN_COLUMNS]
    try:
        connection.execute(
            sql.SQL("CREATE TABLE {} ({})").format(table.identifier, sql.SQL(", ").join(new + own))
        )
    except (errors.DuplicateTable, errors.DuplicateObject) as error:
        raise _name_is_taken(table) from error
    except (errors.InvalidSchemaName, errors.InsufficientPrivilege) as error:
        raise SettingsError(f"Table '{table}' cannot be made: {error.diag.message_primary}.") from error
    # A load's rows lie together, which is all that BRIN needs, and unlike a B-tree it costs COPY little.
    connection.execute(
        sql.SQL("CREATE INDEX {} ON {} USING brin (_load_id) WITH (autosummarize = on)").format(
            _index_name(_LOAD_INDEX, table, load_id), table.identifier
        )
    )


def create_like(connection: Connection, new: Table, model: Table) -> None:
    """With its columns, and none of its constraints."""
    statement = sql.SQL("CREATE TABLE {} AS SELECT * FROM {} WITH NO DATA")
    connection.execute(statement.format(new.identifier, model.identifier))


def index_key(connection: Connection, table: Table, key: Sequence[str], load_id: int) -> None:
    """Keep an index on the key, and on no former one.

    It is not unique: rows appended before the feed had a key may repeat one.
    """
    if table.has_index_for(key):
        return
    if table.key_index:
        connection.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier(table.schema, table.key_index)))
    if not key:
        return
    name = _index_name(_key_index_prefix(key), table, load_id)
    try:
        connection.execute(
            sql.SQL("CREATE INDEX {} ON {} ({})").format(name, table.identifier, column_list(key))
        )
    except (errors.ProgramLimitExceeded, errors.TooManyColumns) as error:
        raise SettingsError(
            f"The key of table '{table}' cannot be indexed: {error.diag.message_primary}. "
            "Choose a shorter key."
        ) from error


def _key_index_prefix(key: Sequence[str]) -> str:
    return f"{_KEY_INDEX}{short_hash(' '.join(key))}_"


def _index_name(prefix: str, table: Table, load_id: int) -> sql.Identifier:
    """A table that the user has renamed keeps its indexes, so the table's name alone would not do."""
    return sql.Identifier(f"{prefix}{load_id}_{short_hash(table.name)}")


def _name_is_taken(table: Table) -> SettingsError:
    return SettingsError(
        f"The warehouse already has a '{table}' that this feed did not make. Rename that or the feed's "
        "folder or, to load into a table that exists, name it in the feed's `table` setting."
    )
