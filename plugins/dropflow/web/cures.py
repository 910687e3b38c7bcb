"""What would make a quarantined file load, each with the rows that it would then give."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from dropflow.errors import DropflowError
from dropflow.feeds import Feed
from dropflow.ledger import memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.memory import ColumnMemory
from dropflow.pipeline.preview import Help, Preview, preview
from dropflow.postgres import Connection
from dropflow.settings import FeedSettings
from dropflow.settings.editing import with_changes
from dropflow.store import StoredFile


@dataclass(frozen=True)
class Cure:
    """:param changes: to the settings. None to accept the file; empty to retry it as things are."""

    title: str
    changes: dict[str, Any] | None
    result: Preview

    @property
    def as_yaml(self) -> str:
        return with_changes("", self.changes) if self.changes else ""


@dataclass(frozen=True)
class Advice:
    settings: str
    lines: list[tuple[int, str, bool]]
    cures: list[Cure]


def advise(connection: Connection, feed: Feed, entry: Entry, file: StoredFile) -> Advice | None:
    """None for a piece of a file, which cannot be read alone, and while the settings are wrong."""
    try:
        text = feed.settings_text() or ""
        settings = feed.settings(text)
    except DropflowError:
        return None
    if entry.bytes_before:
        return None
    known = known_columns(connection, feed, settings)

    def result(changes: dict[str, Any], wanted: Help = "none") -> Preview:
        return previewed(
            file,
            with_changes(text, changes) if changes else text,
            wanted,
            known if settings.is_private else None,
        )

    first = result({}, "cures")
    if first.fault:
        return Advice(text, first.lines, [])
    if first.cures or not entry.questions:
        return Advice(
            text,
            first.lines,
            [Cure("Add these settings" if first.cures else "Try it again", first.cures, first)],
        )
    cures = []
    if "resend" in entry.questions:
        cures += [
            Cure("It takes the place of the earlier file", {"resend": "replace"}, first),
            Cure("It adds to the earlier file", {"resend": "append"}, first),
        ]
    if "columns" in entry.questions and (renames := _renamed(first, known)):
        changes = {"rename": {**settings.rename, **renames}}
        cures.append(Cure("Its sender renamed a column", changes, result(changes)))
    return Advice(text, [], [*cures, Cure("Load it as it is", None, first)])


def known_columns(connection: Connection, feed: Feed, settings: FeedSettings) -> dict[str, ColumnMemory]:
    table = memory.of_tables(connection, feed.name, settings.table or "").get("")
    return dict(table.columns or {}) if table else {}


def previewed(file: StoredFile, settings: str, wanted: Help, only: Collection[str] | None) -> Preview:
    """:param only: for a private feed, the columns that may be shown."""
    with file.open() as opened:
        result = preview(opened.stream, file.name, settings, wanted)
    if only is None:
        return result
    shown = [column in only for column in result.columns]

    def hidden(cells: list[Any]) -> list[Any]:
        return [cell if is_shown else "…" for cell, is_shown in zip(cells, shown, strict=True)]

    return replace(
        result,
        columns=hidden(result.columns),
        headings=hidden(result.headings),
        rows=list(map(hidden, result.rows)),
    )


def _renamed(file: Preview, known: dict[str, ColumnMemory]) -> dict[str, str]:
    new = [heading for name, heading in zip(file.columns, file.headings, strict=True) if name not in known]
    lost = [name for name, column in known.items() if column.in_every_file and name not in file.columns]
    return {new[0]: lost[0]} if len(new) == len(lost) == 1 and new[0] not in ("", "…") else {}
