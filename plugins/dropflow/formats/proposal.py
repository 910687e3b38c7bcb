"""Suggest a settings file for one file: first what makes it load, then the types of its columns."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import yaml
from charset_normalizer import from_bytes

from dropflow.errors import BadFile
from dropflow.formats import convert_text
from dropflow.formats.faults import Cure, cure_of
from dropflow.formats.shaping import shaped_parts
from dropflow.formats.text import WrongEncoding
from dropflow.formats.type_proposal import add_types
from dropflow.formats.values.moments import DATE_FORMATS
from dropflow.formats.whole_check import checked_parts
from dropflow.settings import FeedSettings, as_written
from dropflow.settings.reading import SEPARATOR_NAMES, ReadingSettings

_MAX_CURES = 20
_CLOCKS = (" %I:%M %p", " %I:%M:%S %p")
_SAMPLE_BYTES = 1 << 16
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


@dataclass(frozen=True)
class Proposal:
    """A settings file.

    :param fault: what still keeps the file from loading with these settings.
    :param cures: the settings that were added or changed to make it load, as plain YAML values.
    """

    text: str
    fault: BadFile | None
    cures: dict[str, Any]


def propose_settings(
    file: BinaryIO, name: str, settings: FeedSettings, *, with_types: bool = True
) -> Proposal:
    """YAML that keeps `settings`. Its comments give the reason for each addition, and the doubts."""
    given = document = _plain(settings.stated())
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
    cures = {key: value for key, value in document.items() if value != given.get(key)}
    doubts = add_types(file, name, settings, document) if with_types and not fault else []
    if document.get("separator") in SEPARATOR_NAMES:
        document["separator"] = SEPARATOR_NAMES[document["separator"]]
    body = yaml.safe_dump(document, sort_keys=False, allow_unicode=True) if document else ""
    return Proposal(_commented(comments) + body + _commented(doubts), fault, cures)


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
    if not (best := _likeliest_encoding(fault.sample)):
        return {}
    stated = [settings.encoding] if isinstance(settings.encoding, str) else list(settings.encoding or ())
    return {} if best in stated else {"encoding": [*stated, best] if stated else best}


def _likeliest_encoding(sample: bytes) -> str | None:
    if b"\0" in sample:
        match = from_bytes(sample[:_SAMPLE_BYTES], cp_isolation=_WIDE).best()
        return match.encoding if match and "\n" in str(match) else None
    # Only the lines that are not ASCII tell encodings apart, and a block may end within a character.
    lines = sample.splitlines(keepends=True)
    telling = b"".join(line for line in lines[: max(len(lines) - 1, 1000)] if not line.isascii())
    # Single accented letters fit many encodings equally well, and by far the most common is this one.
    if (
        not re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", telling)
        and len(telling) < _SAMPLE_BYTES // 16
    ):
        return "windows-1252"
    matches = from_bytes(telling, cp_exclusion=_WIDE)
    if not (match := matches.best()):
        return None
    is_western = any("cp1252" in each.could_be_from_charset and each.chaos <= match.chaos for each in matches)
    return "windows-1252" if is_western else match.encoding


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
    typed = shaped_parts(file, name, settings)
    for part in shaped_parts(file, name, settings.but(types={})):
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
