"""The signs that a file which reads well is still not what its sender meant."""

from collections.abc import Iterable, Mapping

from dropflow.formats.shaping import ShapedPart
from dropflow.ledger.entries import Entry
from dropflow.ledger.memory import ColumnMemory

_NAMES_TO_SHOW = 8

NO_LINE_END = (
    "Its last line has no line end, and every earlier file of the feed had one, so it may be cut short. "
    "If it is, send it again whole."
)
STALLED_UPLOAD = (
    "Its last line has no line end, so its upload may have stalled. "
    "If the rest comes, the file loads by itself."
)
NO_ROWS = "It has no rows, and loading it would delete those that are there."


def about_columns(part: ShapedPart, known: Mapping[str, ColumnMemory], *, is_first: bool) -> str | None:
    """:param is_first: whether the table has never had a row, so that any columns may be its columns."""
    new = [
        heading or name
        for name, heading in zip(part.columns, part.headings, strict=True)
        if name not in known
    ]
    if new and part.settings.is_private and (part.lacks_a_dropped_column or not is_first):
        places = [str(place) for place, name in enumerate(part.columns, 1) if name not in known]
        return (
            "The feed drops or transforms columns, and does not know this file's column number "
            f"{', '.join(places)}, which may hold what must not be stored. "
            "If it does, add it to `drop` and retry."
        )
    if is_first:
        return None
    if 2 * len(new) > len(part.columns):
        return (
            f"The feed knows {len(part.columns) - len(new)} of its {len(part.columns)} columns. It has "
            f"{_listed(new)}, and the table has {_listed(known)}. It may be in the wrong folder, have no "
            "header, or be an error page."
        )
    lost = [
        column.heading or name
        for name, column in known.items()
        if column.in_every_file and name not in part.columns
    ]
    if new and lost and part.has_header:
        return (
            f"It brings the new column {_listed(new)} and lacks {_listed(lost)}, which every earlier file "
            "had. If its sender renamed a column, put the former heading back."
        )
    return None


def about_repeats(shared: int, rows: int, earlier: Entry) -> str | None:
    """:param shared: how many of the file's `rows` the earlier file of its name had too."""
    if 2 * shared <= min(rows, earlier.rows_in_all):
        return None
    return (
        f"It repeats {shared:,} of the {earlier.rows_in_all:,} rows of {earlier}, so appending it would "
        "double them. Set `resend: replace` for the feed if a file takes the place of the earlier one of its "
        "name, or `resend: append` if it adds to it, then retry it. Accepting it replaces the earlier file's "
        "rows, now and whenever a file repeats most of them."
    )


def about_more_rows(earlier: Entry) -> str:
    return (
        f"It came soon after {earlier}, has other rows, and has no header, so it may be the rest of that "
        "file or a new one. Set `resend: append` for the feed if its sender appends, or `resend: replace` "
        "if each file is the whole table, then retry it. Accepting it means the second."
    )


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _NAMES_TO_SHOW} more" if every[_NAMES_TO_SHOW:] else ""
    return ", ".join(repr(name[:60]) for name in every[:_NAMES_TO_SHOW]) + more
