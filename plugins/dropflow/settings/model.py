"""A feed's optional settings, which `config/feeds/NAME.yaml` holds."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from dropflow.settings import expectation
from dropflow.settings import source as source_settings
from dropflow.settings.fields import SCALAR_SCHEMA, Columns, Count, Seconds, Text, choice, columns, text
from dropflow.settings.name_pattern import columns_of
from dropflow.settings.names import MAX_NAME_BYTES, as_written
from dropflow.settings.reading import ReadingSettings

MODES = ("append", "replace", "merge")
# These say which files are taken and what becomes of them. The rest decide which rows a file gives.
_NOT_FOR_READING = (
    *("mode", "resend", "table", "connection", "after_load", "expect"),
    *("source", "pattern", "done_marker", "settle_seconds", "keep_archive_days"),
)
MAIN_CONNECTION = "warehouse"


def _name_pattern(value: object) -> str:
    columns_of(text(value))
    return text(value)


def _column(value: object) -> str:
    return str(columns(text(value))[0])


def _pairs(value: object, example: str) -> Mapping[object, object]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected pairs, such as {example}")
    return value


def _renames(value: object) -> dict[str, str]:
    pairs = _pairs(value, "{Net Amount: amount}")
    return dict(zip(map(as_written, columns(list(pairs))), map(_column, pairs.values()), strict=True))


def _conditions(value: object) -> dict[str, str]:
    pairs = _pairs(value, '{gone: "yes"}')
    return dict(zip(columns(list(pairs)), map(text, pairs.values()), strict=True))


def _function(value: object) -> str:
    if not re.fullmatch(r"\w+(\.\w+)+", text(value)):
        raise ValueError("expected a module and a function in it, such as masks.mask_card")
    return text(value)


def _table(value: object) -> str:
    parts = text(value).split(".")
    if len(parts) > 2 or not all(
        0 < len(part.encode()) <= MAX_NAME_BYTES and "\0" not in part for part in parts
    ):
        raise ValueError("expected a table, or a schema and a table, such as retail.sales")
    if len(parts) == 2 and (parts[0] in ("dropflow", "information_schema") or parts[0].startswith("pg_")):
        raise ValueError(f"the schema {parts[0]} is not for feeds")
    return ".".join(["public", *parts][-2:])


_PAIRS_SCHEMA = WithJsonSchema({"type": "object", "additionalProperties": SCALAR_SCHEMA})


def _part_of_name(value: object) -> str:
    if "/" in text(value):
        raise ValueError("it applies to a file's name, which holds no /")
    return text(value)


def _suffix(value: object) -> str:
    ending = _part_of_name(value)
    if not ending or ending[0].isalnum() or "*" in ending:
        raise ValueError('expected the ending that is added to the file\'s name, such as ".done"')
    return ending


class FeedSettings(ReadingSettings):
    """How one feed's files are found, read and applied. docs/feed-settings.md explains each key."""

    mode: Annotated[Literal["append", "replace", "merge"], choice(*MODES)] = Field(
        default="append", description="Whether a file adds rows, becomes the table, or updates rows by key."
    )
    key: Columns = Field(default=(), description="The column or columns that identify a row.")
    resend: Annotated[Literal["replace", "append"], choice("replace", "append")] | None = Field(
        default=None, description="Whether a changed file takes the place of the earlier one of its name."
    )
    replace_by: Columns = Field(
        default=(), description="A file's rows take the place of all rows with the same values in these."
    )
    delete_when: Annotated[Mapping[str, str], PlainValidator(_conditions), _PAIRS_SCHEMA] = Field(
        default_factory=dict, description="In merge, a row with these values deletes its key."
    )
    name_columns: Annotated[str, BeforeValidator(_name_pattern)] | None = Field(
        default=None, description='Parts of the name that become columns: "sales_{shop}_{day}.csv".'
    )
    order_by: Annotated[str, BeforeValidator(_column)] | None = Field(
        default=None, description="A column of name_columns that orders the files, in place of their arrival."
    )
    rename: Annotated[Mapping[str, str], PlainValidator(_renames), _PAIRS_SCHEMA] = Field(
        default_factory=dict, description="The column for each heading named."
    )
    drop: Columns = Field(default=(), description="Columns that are never stored.")
    transform: Annotated[str, BeforeValidator(_function)] | None = Field(
        default=None, description="module.function, from one Arrow batch to another."
    )
    table: Annotated[str, BeforeValidator(_table)] | None = Field(
        default=None, description="The table, or schema.table. It may exist already."
    )
    connection: Text = Field(default=MAIN_CONNECTION, description="The Airflow connection of its Postgres.")
    after_load: Text | None = Field(
        default=None, description="SQL for every transaction that changes the table."
    )
    expect: Annotated[
        Mapping[str, Any], PlainValidator(expectation.parse), WithJsonSchema(expectation.SCHEMA)
    ] = Field(
        default_factory=dict, description='When files are due: {by: "0 9 * * 1-5", each: {shop: [north]}}.'
    )
    source: Annotated[
        source_settings.SourceSettings | None,
        PlainValidator(source_settings.parse),
        WithJsonSchema(source_settings.SCHEMA),
    ] = Field(default=None, description="Where files come from: {url: s3://bucket/in/, connection: partner}.")
    pattern: Annotated[str, BeforeValidator(_part_of_name)] = Field(
        default="*", description="Take only files whose name matches this glob."
    )
    done_marker: Annotated[str, BeforeValidator(_suffix)] | None = Field(
        default=None, description='With ".done", orders.csv waits until orders.csv.done exists.'
    )
    settle_seconds: Seconds = Field(default=2.0, description="How long a file must stay unchanged.")
    keep_archive_days: Count | None = Field(
        default=None, description="Delete archived files after this many days."
    )

    @property
    def applied_as(self) -> str:
        """The mode, as the ledger names it."""
        return "replace_by" if self.replace_by else self.mode

    @property
    def is_private(self) -> bool:
        """Whether files may hold values that must never be stored or shown."""
        return bool(self.drop or self.transform)

    @property
    def may_take_stalled_uploads(self) -> bool:
        """An SFTP server does not say whether a file is still open."""
        return bool(self.source and self.source["url"].startswith("sftp:") and not self.done_marker)

    @property
    def shapes_rows(self) -> bool:
        return bool(
            self.is_private or self.rename or self.name_columns or self.replace_by or self.delete_when
        )

    def for_reading(self) -> dict[str, Any]:
        """The stated settings that decide which rows a file gives, as JSON values. The ledger stores them."""
        stated = {key: value for key, value in self.stated().items() if key not in _NOT_FOR_READING}
        plain: dict[str, Any] = json.loads(json.dumps(stated))
        return plain

    def check_together(self) -> None:
        super().check_together()
        if self.mode == "merge" and not self.key:
            raise ValueError("`mode: merge` needs `key`, the column or columns that identify a row.")
        if self.key and self.mode == "append":
            raise ValueError("`key` needs `mode: merge` or `mode: replace`. Add one, or remove `key`.")
        if self.replace_by and self.key:
            raise ValueError("`replace_by` and `key` both say which rows a file replaces. Keep one of them.")
        if self.delete_when and self.mode != "merge":
            raise ValueError("`delete_when` needs `mode: merge`.")
        if self.order_by and self.order_by not in (
            columns_of(self.name_columns) if self.name_columns else ()
        ):
            raise ValueError("`order_by` must be one of the columns in `name_columns`.")
        if self.order_by and self.applied_as == "append":
            raise ValueError("`order_by` needs `mode: replace`, `mode: merge` or `replace_by`.")
        needed = {*self.key, *self.required, *self.replace_by, *self.delete_when, *self.types}
        if both := sorted(
            needed.intersection(self.drop) - {*(columns_of(self.name_columns) if self.name_columns else ())}
        ):
            raise ValueError(
                f"`drop` names {both[0]}, which another setting needs. Remove it from one of them."
            )
