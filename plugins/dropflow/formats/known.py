"""What a feed knows of a table's columns, and so which column each heading of a file belongs to."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from dropflow.errors import BadFile
from dropflow.formats.columns import column_names
from dropflow.settings import column_name, short_hash, with_suffix

# With these, and with a currency sign, a heading means something else: `Growth %` is not `Growth`.
_MEANINGFUL_SYMBOLS = "%‰#<>≤≥"


@dataclass(frozen=True)
class KnownColumns:
    """The columns of a table that exists.

    :param headings: for each column, the heading that it came from. None if no file is known to have had it.
    :param types: the type, by its name in settings, of each column that is not text.
    :param renames: the column for each heading that the settings name.
    """

    headings: Mapping[str, str | None] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    renames: Mapping[str, str] = field(default_factory=dict)

    def renamed(self, renames: Mapping[str, str]) -> "KnownColumns":
        return replace(self, renames=renames)

    def names_for(self, header: Sequence[str]) -> list[str]:
        """One distinct column name for each heading. A name that is not in `headings` is a new column."""
        headings = tuple(heading.strip() for heading in header)
        return list(_names_for(headings, tuple(self.headings.items()), tuple(self.renames.items())))


def meaning(heading: str) -> tuple[str, frozenset[str]]:
    """Equal for two headings that differ only in letter case, spacing and punctuation."""
    symbols = (
        char
        for char in unicodedata.normalize("NFKC", heading)
        if char in _MEANINGFUL_SYMBOLS or unicodedata.category(char) == "Sc"
    )
    return column_name(heading), frozenset(symbols)


@lru_cache(maxsize=32)  # most files of a feed have the same header
def _names_for(
    header: tuple[str, ...], known: tuple[tuple[str, str | None], ...], renames: tuple[tuple[str, str], ...]
) -> tuple[str, ...]:
    headings, own_names = dict(known), column_names(header)
    names: dict[int, str] = {}  # by position
    taken: set[str] = set()

    def give(position: int, candidates: Sequence[str]) -> None:
        free = next((name for name in candidates if name not in taken), None)
        if free and position not in names:
            names[position] = free
            taken.add(free)

    wanted = {meaning(column): column for _, column in renames} | {meaning(each): to for each, to in renames}
    for position, heading in enumerate(header if renames else ()):
        if (renamed := wanted.get(meaning(heading))) in taken:
            raise BadFile(
                f"Under the feed's `rename`, two of the file's columns would both be {renamed}. Drop one."
            )
        give(position, [renamed] if renamed else [])

    # The closest likeness goes first, so that `total` and `Total` each find their own column again.
    likenesses: tuple[Callable[[str], object], ...] = (str, str.lower, meaning)
    for likeness in likenesses:
        columns: dict[object, list[str]] = {}
        for name, spelling in known:
            if spelling:
                columns.setdefault(likeness(spelling), []).append(name)
        for position, heading in enumerate(header):
            give(position, columns.get(likeness(heading), ()) if heading else ())

    # A column with no known heading, such as one that the user added, goes by its name.
    marked = [
        with_suffix(column_name(heading) or "column", short_hash(heading.lower())) for heading in header
    ]
    for position, own in enumerate(own_names):
        give(position, [name for name in (marked[position], own) if name in headings and not headings[name]])

    for position, own in enumerate(own_names):
        give(position, [own] if own not in headings else [])
    for position, name in enumerate(marked):
        free, repeat = name, 1
        while free in headings or free in taken:
            repeat += 1
            free = with_suffix(name, str(repeat))
        give(position, [free])
    return tuple(names[position] for position in range(len(header)))
