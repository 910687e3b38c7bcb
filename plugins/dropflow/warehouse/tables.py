"""A table: its name, its shape, and the changes that a file needs made to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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
_SETTINGS_TYPES = {postgres: name for name, postgres in POSTGRES_TYPES.items()}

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
FROM pg_class AS t WHERE relnamespace = 'public'::regnamespace AND relname = %s
"""


def table_name(feed: str, suffix: str = "") -> str:
    """The folder's exact name, unless Postgres would cut it short and so confuse it with another."""
    name = f"{feed}_{suffix}" if suffix else feed
    return name if len(name.encode()) <= MAX_NAME_BYTES else with_suffix(name, short_hash(name))


def column_list(columns: Iterable[str], of: str | None = None) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(of, name) if of else sql.Identifier(name) for name in columns)


@dataclass(frozen=True)
class Table:
    """A table as it is: its columns' types, by their names in settings, and the index on its key."""

    name: str
    exists: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    key_index: str | None = None

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier("public", self.name)

    def to_retype(self, settings: FeedSettings) -> dict[str, str]:
        return {name: kind for name, kind in settings.types.items() if self.types.get(name, kind) != kind}

    def has_index_for(self, key: Sequence[str]) -> bool:
        return (self.key_index or "").startswith(_key_index_prefix(key)) if key else not self.key_index

    def suits(self, settings: FeedSettings, columns: Iterable[str]) -> bool:
        return (
            self.exists
            and all(name in self.types for name in columns)
            and not self.to_retype(settings)
            and self.has_index_for(settings.key)
        )


def describe(connection: Connection, name: str, *, is_ours: bool) -> Table:
    """:param is_ours: whether the feed has ever made a table of this name."""
    row = connection.execute(_DESCRIBE, (name,)).fetchone()
    if row is None:
        return Table(name)
    kind, types, indexes = row
    if not (is_ours and kind == "r" and all(column in (types or ()) for column in OWN_COLUMNS)):
        raise _name_is_taken(name)
    return Table(
        name,
        exists=True,
        types={
            column: _SETTINGS_TYPES.get(kind, kind)
            for column, kind in types.items()
            if column not in OWN_COLUMNS
        },
        key_index=next((index for index in indexes if index.startswith(_KEY_INDEX)), None),
    )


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
        raise _name_is_taken(table.name) from error
    # A load's rows lie together, which is all that BRIN needs, and unlike a B-tree it costs COPY little.
    connection.execute(
        sql.SQL("CREATE INDEX {} ON {} USING brin (_load_id) WITH (autosummarize = on)").format(
            _index_name(_LOAD_INDEX, table, load_id), table.identifier
        )
    )


def index_key(connection: Connection, table: Table, key: Sequence[str], load_id: int) -> None:
    """Keep an index on the key, and on no former one.

    It is not unique: rows appended before the feed had a key may repeat one.
    """
    if table.has_index_for(key):
        return
    if table.key_index:
        connection.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier("public", table.key_index)))
    if not key:
        return
    name = _index_name(_key_index_prefix(key), table, load_id)
    try:
        connection.execute(
            sql.SQL("CREATE INDEX {} ON {} ({})").format(name, table.identifier, column_list(key))
        )
    except (errors.ProgramLimitExceeded, errors.TooManyColumns) as error:
        raise SettingsError(
            f"The key of table '{table.name}' cannot be indexed: {error.diag.message_primary}. "
            "Choose a shorter key."
        ) from error


def _key_index_prefix(key: Sequence[str]) -> str:
    return f"{_KEY_INDEX}{short_hash(' '.join(key))}_"


def _index_name(prefix: str, table: Table, load_id: int) -> sql.Identifier:
    """A table that the user has renamed keeps its indexes, so the table's name alone would not do."""
    return sql.Identifier(f"{prefix}{load_id}_{short_hash(table.name)}")


def _name_is_taken(name: str) -> SettingsError:
    return SettingsError(
        f"The warehouse already has a '{name}' that this feed did not make. "
        "Rename that, or rename the feed's folder."
    )
