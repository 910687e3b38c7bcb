"""Which of a file's columns each name in the settings means."""

from collections.abc import Collection, Mapping
from difflib import SequenceMatcher
from itertools import zip_longest

from dropflow.errors import BadFile
from dropflow.formats.faults import Refusal
from dropflow.formats.known import KnownColumns, meaning
from dropflow.formats.raw import shown
from dropflow.settings import FeedSettings, as_written


def resolve(settings: FeedSettings, headings: Mapping[str, str], known: KnownColumns) -> FeedSettings:
    """The settings with `key`, `required` and `types` in these column names, and with the known types.

    :param headings: by column name.
    """
    if not (settings.key or settings.required or settings.types):
        return settings.but(types=dict(known.types)) if known.types else settings

    def needed(setting: str, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not _column(name, setting, headings):
                raise BadFile(
                    f"The file has no column {name}, which the feed's `{setting}` setting asks for. "
                    f"Its columns are: {', '.join(headings)}. Add the column, or change the setting."
                )
        return tuple(_column(name, setting, headings) or "" for name in names)

    found = {name: _column(name, "types", headings) for name in settings.types}
    _refuse_near_misses(settings, found, headings, known.headings)
    types = {found[name] or str(name): type_name for name, type_name in settings.types.items()}
    return settings.but(
        key=needed("key", settings.key),
        required=needed("required", settings.required),
        types={**known.types, **types},
    )


def _column(name: str, setting: str, headings: Mapping[str, str]) -> str | None:
    written = as_written(name)
    if written in headings:
        return str(written)
    wanted = meaning(written)
    namesakes = {column: each for column, each in headings.items() if each and meaning(each)[0] == wanted[0]}
    for matches in (
        [column for column, heading in namesakes.items() if heading == written],
        [column for column, heading in namesakes.items() if heading.lower() == written.lower()],
        [column for column, heading in namesakes.items() if meaning(heading) == wanted],
        list(namesakes),
    ):
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise BadFile(
                f"{shown(written)} in the feed's `{setting}` setting could mean more than one column: "
                f"{', '.join(f'{column} ({shown(headings[column])})' for column in matches)}. "
                "Write the name of one of them."
            )
    return str(name) if name in headings else None


def _refuse_near_misses(
    settings: FeedSettings, found: Mapping[str, str | None], columns: Collection[str], known: Collection[str]
) -> None:
    """A file need not have a typed column. But with a slip in its name, the type would silently not apply."""
    untyped = [column for column in columns if column not in found.values()]
    slips = {
        name: near
        for name, column in found.items()
        if not column and name not in known
        if (near := next((each for each in untyped if _is_near(name, each)), None))
    }
    if slips:
        said = "; ".join(f"{name}, but the file has {near}" for name, near in slips.items())
        raise Refusal(
            f"The feed's `types` setting names {said}. Correct the name. If they are different columns, "
            "give the file's one a type too, such as `text`.",
            {"types": {slips.get(name, as_written(name)): each for name, each in settings.types.items()}},
        )


def _is_near(name: str, column: str) -> bool:
    """Equal but for underscores, or for one slip of the keyboard. `q1` and `q2` are two columns."""
    one, other = name.replace("_", ""), column.replace("_", "")
    if one == other:
        return True
    if min(len(one), len(other)) < 4 or abs(len(one) - len(other)) > 1:
        return False
    words = zip_longest(name.split("_"), column.split("_"), fillvalue="")
    if all(a == b or max(len(a), len(b)) <= 2 for a, b in words):
        return False  # price_a and price_b
    if list(filter(str.isdigit, one)) != list(filter(str.isdigit, other)):
        return False
    shared = sum(run.size for run in SequenceMatcher(None, one, other).get_matching_blocks())
    is_other_letter = len(one) == len(other) and sorted(one) != sorted(other)
    return shared >= max(len(one), len(other)) - 1 and not (is_other_letter and len(one) < 6)
