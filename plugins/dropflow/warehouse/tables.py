"""A feed's table: its name, its shape, and the changes that a file needs made to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from psycopg import errors, sql

from dropflow.errors import SettingsError
from dropflow.postgres.connection import Connection
from dropflow.settings import MAX_NAME_BYTES, FeedSettings, short_hash, with_suffix
from dropflow.warehouse import ledger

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


def table_name(feed: str) -> str:
    """The folder's exact name, unless Postgres would cut it short and so confuse it with another."""
    return feed if len(feed.encode()) <= MAX_NAME_BYTES else with_suffix(feed, short_hash(feed))


def table_of(feed: str) -> sql.Identifier:
    return sql.Identifier("public", table_name(feed))


def column_list(columns: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, columns))


@dataclass(frozen=True)
class Target:
    """A feed, and the settings that say what its table should be."""

    feed: str
    settings: FeedSettings

    @property
    def key(self) -> Sequence[str]:
        return self.settings.key

    @property
    def key_index_prefix(self) -> str | None:
        return f"{_KEY_INDEX}{short_hash(' '.join(self.key))}_" if self.key else None


@dataclass(frozen=True)
class Shape:
    """A table as it is: its columns' types, by their names in settings, and the index for merging."""

    exists: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    key_index: str | None = None

    def to_retype(self, target: Target) -> dict[str, str]:
        return {
            name: kind for name, kind in target.settings.types.items() if self.types.get(name, kind) != kind
        }

    def has_index_for(self, target: Target) -> bool:
        if self.key_index and target.key_index_prefix:
            return self.key_index.startswith(target.key_index_prefix)
        return self.key_index == target.key_index_prefix

    def suits(self, target: Target, columns: Iterable[str]) -> bool:
        return (
            self.exists
            and all(name in self.types for name in columns)
            and not self.to_retype(target)
            and self.has_index_for(target)
        )


def describe(connection: Connection, feed: str, *, known_to_be_ours: bool = False) -> Shape:
    row = connection.execute(_DESCRIBE, (table_name(feed),)).fetchone()
    if row is None:
        return Shape()
    kind, types, indexes = row
    looks_like_ours = kind == "r" and all(name in (types or ()) for name in OWN_COLUMNS)
    if not (looks_like_ours and (known_to_be_ours or ledger.has_loaded(connection, feed))):
        raise _name_is_taken(feed)
    return Shape(
        exists=True,
        types={
            name: _SETTINGS_TYPES.get(kind, kind) for name, kind in types.items() if name not in OWN_COLUMNS
        },
        key_index=next((name for name in indexes if name.startswith(_KEY_INDEX)), None),
    )


def add_columns(
    connection: Connection, target: Target, shape: Shape, columns: Iterable[str], load_id: int
) -> None:
    """Add the columns that the table lacks, creating it if need be."""
    table = table_of(target.feed)
    new = [
        sql.SQL("{} {}").format(
            sql.Identifier(name), sql.SQL(POSTGRES_TYPES[target.settings.types.get(name, "text")])
        )
        for name in columns
        if name not in shape.types
    ]
    if shape.exists:
        if new:
            connection.execute(sql.SQL("ALTER TABLE {} ADD {}").format(table, sql.SQL(", ADD ").join(new)))
        return
    own = [sql.SQL("{} bigint NOT NULL").format(sql.Identifier(name)) for name in OWN_COLUMNS]
    try:
        connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, sql.SQL(", ").join(new + own)))
    except (errors.DuplicateTable, errors.DuplicateObject) as error:
        raise _name_is_taken(target.feed) from error
    # A load's rows lie together, which is all that BRIN needs, and unlike a B-tree it costs COPY little.
    connection.execute(
        sql.SQL("CREATE INDEX {} ON {} USING brin (_load_id) WITH (autosummarize = on)").format(
            sql.Identifier(f"{_LOAD_INDEX}{load_id}"), table
        )
    )


def index_key(connection: Connection, target: Target, shape: Shape, load_id: int) -> None:
    """Keep an index on the merge key, and on no former one.

    It is not unique: rows appended before the feed began to merge may repeat a key.
    """
    if shape.has_index_for(target):
        return
    if shape.key_index:
        connection.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier("public", shape.key_index)))
    if not target.key_index_prefix:
        return
    name = sql.Identifier(f"{target.key_index_prefix}{load_id}")
    try:
        connection.execute(
            sql.SQL("CREATE INDEX {} ON {} ({})").format(name, table_of(target.feed), column_list(target.key))
        )
    except (errors.ProgramLimitExceeded, errors.TooManyColumns) as error:
        raise SettingsError(
            f"The key of feed '{target.feed}' cannot be indexed: {error.diag.message_primary}. "
            "Choose a shorter key."
        ) from error


def _name_is_taken(feed: str) -> SettingsError:
    return SettingsError(
        f"The warehouse already has a '{table_name(feed)}' that Dropflow did not make. "
        "Rename that, or rename the feed's folder."
    )
