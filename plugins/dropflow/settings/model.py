"""A feed's optional settings, which `config/feeds/NAME.yaml` holds."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dropflow.settings.fields import Columns, Count, Seconds, choice, text
from dropflow.settings.reading import ReadingSettings

MODES = ("append", "replace", "merge")
# These say which files are taken and what becomes of them. The rest decide which rows a file gives.
_NOT_FOR_READING = ("mode", "resend", "pattern", "done_marker", "settle_seconds", "keep_archive_days")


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
