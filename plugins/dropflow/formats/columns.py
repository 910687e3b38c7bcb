"""From a file's headings to distinct column names."""

from collections import defaultdict
from collections.abc import Sequence

from dropflow.errors import BadFile
from dropflow.formats.limits import MAX_COLUMNS
from dropflow.settings import column_name, short_hash, with_suffix


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise BadFile(
            f"The file has {columns:,} columns or more, and the limit is {MAX_COLUMNS:,}. "
            "Split it, or turn repeated columns into rows."
        )


def column_names(header: Sequence[str]) -> list[str]:
    """One name a heading. Position matters only for blank headings and for exact repeats."""
    headings = [heading.strip() for heading in header]
    plain = [column_name(heading) for heading in headings]
    spellings = defaultdict(set)
    for name, heading in zip(plain, headings, strict=True):
        spellings[name].add(heading)
    wanted = [
        _told_apart(name, heading, spellings[name]) if name else f"column_{position}"
        for position, (name, heading) in enumerate(zip(plain, headings, strict=True), 1)
    ]

    # A name that the file spells out is never given to another column that was only numbered into it.
    reserved = set(plain)
    names: dict[str, None] = {}
    for name, own in zip(wanted, plain, strict=True):
        free, repeat = name, 1
        while free in names or (free in reserved and free != own):
            repeat += 1
            free = with_suffix(name, str(repeat))
        names[free] = None
    return list(names)


def _told_apart(name: str, heading: str, spellings: set[str]) -> str:
    """Of `Growth` and `Growth %`, the plainer keeps the name and the other is marked by its spelling."""
    if len(spellings) == 1 or heading == name:
        return name
    plainest = [each for each in spellings if "_".join(each.lower().split()) == name]
    if plainest == [heading]:
        return name
    differs_only_in_case = sum(each.lower() == heading.lower() for each in spellings) > 1
    return with_suffix(name, short_hash(heading if differs_only_in_case else heading.lower()))
