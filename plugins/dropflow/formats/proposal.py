"""Suggest a settings file for one file: first what makes it load, then the types of its columns."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import yaml
from charset_normalizer import from_bytes

from dropflow.errors import BadFile
from dropflow.formats import convert_text, read_parts
from dropflow.formats.faults import Cure, cure_of
from dropflow.formats.text import WrongEncoding
from dropflow.formats.type_proposal import add_types
from dropflow.formats.values.moments import DATE_FORMATS
from dropflow.formats.whole_check import checked_parts
from dropflow.settings import FeedSettings, as_written
from dropflow.settings.reading import SEPARATOR_NAMES, ReadingSettings

_MAX_CURES = 20
_CLOCKS = (" %I:%M %p", " %I:%M:%S %p")
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class Proposal:
    """:param fault: what still keeps the file from loading with these settings."""

    text: str
    fault: BadFile | None


def propose_settings(file: BinaryIO, name: str, settings: FeedSettings) -> Proposal:
    """YAML that keeps `settings`. Its comments give the reason for each addition, and the doubts."""
    document = _plain(settings.stated())
    comments = ["Proposed from one file. Check it, then save it as config/feeds/NAME.yaml."]
    for _ in range(_MAX_CURES):
        if not (fault := _fault(file, name, settings)):
            break
        cure = _encoding_cure(fault, settings) or cure_of(fault) or _date_cure(file, name, settings, comments)
        cured = _cured(document, cure)
        if cured is None:
            break
        comments.append(f"{', '.join(cure)}: {str(fault).splitlines()[0]}")
        document, settings = document | _plain(cure), cured
    else:
        fault = _fault(file, name, settings)
    doubts = [] if fault else add_types(file, name, settings, document)
    if document.get("separator") in SEPARATOR_NAMES:
        document["separator"] = SEPARATOR_NAMES[document["separator"]]
    body = yaml.safe_dump(document, sort_keys=False, allow_unicode=True) if document else ""
    return Proposal(_commented(comments) + body + _commented(doubts), fault)


def _fault(file: BinaryIO, name: str, settings: FeedSettings) -> BadFile | None:
    try:
        for _ in checked_parts(file, name, settings):
            pass
    except BadFile as error:
        return error
    return None


def _cured(document: dict[str, Any], cure: Cure) -> FeedSettings | None:
    """None if the cure adds nothing, or does not go with the other settings."""
    try:
        settings = FeedSettings(**document | _plain(cure))
        ReadingSettings.check_together(settings)
    except ValueError:
        return None
    return settings if document | _plain(cure) != document else None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(as_written(value)) if isinstance(value, str) else value


def _commented(comments: list[str]) -> str:
    lines = (line for each in comments for line in textwrap.wrap(each, 108, subsequent_indent="  "))
    return "".join(f"# {''.join(char if char.isprintable() else '?' for char in line)}\n" for line in lines)


def _encoding_cure(fault: BaseException | None, settings: FeedSettings) -> Cure:
    while fault and not isinstance(fault, WrongEncoding):
        fault = fault.__cause__
    if not isinstance(fault, WrongEncoding):
        return {}
    # Only the lines that are not ASCII tell encodings apart, and a block may end within a character.
    lines = fault.sample.splitlines(keepends=True)
    telling = b"".join(line for line in lines[: max(len(lines) - 1, 1000)] if not line.isascii())
    is_wide = b"\0" in fault.sample
    matches = from_bytes(fault.sample[:_SAMPLE_BYTES] if is_wide or not telling else telling)
    names = [name for match in matches for name in match.could_be_from_charset]
    if not names or (is_wide and not names[0].startswith(("utf_16", "utf_32"))):
        return {}
    # A few words fit many encodings, and by far the most common of them is this one.
    is_open = sum(byte > 127 for byte in telling) < 200 and not matches[0].multi_byte_usage > 0.2
    best = "windows-1252" if "cp1252" in names and is_open and not is_wide else names[0]
    stated = [settings.encoding] if isinstance(settings.encoding, str) else list(settings.encoding or ())
    return {} if best in stated else {"encoding": [*stated, best] if stated else best}


def _date_cure(file: BinaryIO, name: str, settings: FeedSettings, comments: list[str]) -> Cure:
    """The one format that fits every value of the columns that are typed as dates or timestamps."""
    if not {"date", "timestamp"} & set(settings.types.values()):
        return {}
    fitting = [{"date_format": each} for each in DATE_FORMATS]
    fitting += [{"timestamp_format": each + clock} for each in DATE_FORMATS for clock in _CLOCKS]
    try:
        for values, type_name in _moment_columns(file, name, settings):
            fitting = [
                cure for cure in fitting if _fits(values, type_name, settings.but(first_year=2000, **cure))
            ]
    except BadFile:
        return {}
    if 1 < len(fitting) <= 4:
        options = " or ".join(f'{key}: "{value}"' for cure in fitting for key, value in cure.items())
        comments.append(f"The file does not show which is right. Add one of {options}")
    return fitting[0] if len(fitting) == 1 else {}


def _moment_columns(file: BinaryIO, name: str, settings: FeedSettings) -> Iterator[tuple[Any, str]]:
    # A part's settings have the columns' real names, and so are read with the types first.
    typed = read_parts(file, name, settings)
    for part in read_parts(file, name, settings.but(types={})):
        types = next(typed).settings.types
        for batch in part.batches:
            for column in part.columns:
                if types.get(column) in ("date", "timestamp"):
                    yield batch[column], types[column]


def _fits(values: Any, type_name: str, settings: FeedSettings) -> bool:
    try:
        convert_text(values[:1], type_name, settings)
        convert_text(values, type_name, settings)
    except BadFile:
        return False
    return True
