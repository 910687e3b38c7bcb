"""A feed's optional settings file, `config/feeds/NAME.yaml`."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import yaml

from dropflow.errors import SettingsError
from dropflow.settings.names import column_name

MODES = ("append", "replace", "merge")
TYPES = ("text", "integer", "numeric", "boolean", "date", "timestamp", "json")
NO_SEPARATOR = "none"
# These say which files are taken and what becomes of them. The rest decide which rows a file gives.
_NOT_FOR_READING = ("mode", "resend", "pattern", "done_marker", "settle_seconds", "keep_archive_days")


@dataclass(frozen=True)
class FeedSettings:
    """How one feed's files are found, read and applied. docs/feed-settings.md explains each key."""

    mode: Literal["append", "replace", "merge"] = "append"
    key: tuple[str, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    date_format: str | None = None
    timestamp_format: str | None = None
    timezone: str = "UTC"
    decimal_mark: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    allow_short_rows: bool = False
    sheet: str | None = None
    pattern: str = "*"
    done_marker: str | None = None
    settle_seconds: float = 2.0
    keep_archive_days: int | None = None
    resend: Literal["replace", "append"] | None = None

    def but(self, **changes: Any) -> "FeedSettings":
        """A copy with these values, which are not checked."""
        return replace(self, **changes)

    def for_reading(self) -> dict[str, Any]:
        """The stated settings that decide which rows a file gives, as JSON values. The ledger stores them."""
        defaults = vars(FeedSettings())
        stated = {key: value for key, value in vars(self).items() if value != defaults[key]}
        plain: dict[str, Any] = json.loads(json.dumps(stated))
        return {key: value for key, value in plain.items() if key not in _NOT_FOR_READING}


def load_settings(path: Path) -> FeedSettings:
    """Read and check a settings file. A feed without one has the defaults."""
    return parse_settings(read_settings_text(path) or "", str(path))


def read_settings_text(path: Path) -> str | None:
    """None if there is no such file."""
    misnamed = path.with_suffix(".yml")
    if misnamed != path and misnamed.exists():
        raise SettingsError(f"{misnamed} is not read under that name. Rename it to {path.name}.")
    try:
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))  # YAML's byte-order marks are JSON's
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise SettingsError(f"{path} is not UTF-8. Save it as that.") from error


def parse_settings(text: str, where: str) -> FeedSettings:
    """`where` names the text in errors."""
    try:
        return _settings(yaml.load(text, _TextLoader) or {})
    except yaml.YAMLError as error:
        raise SettingsError(
            f"{where} is not valid YAML: {error}\nA value that starts with * or % or is a comma needs quotes."
        ) from error
    except ValueError as error:
        raise SettingsError(f"{where}: {error}") from error


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, so that a column called `no` or `010` stays that, and refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        for key in mapping:
            if keys.count(key) > 1:
                raise ValueError(f"`{key}` is given twice. Keep one.")
        return mapping


def _settings(document: object) -> FeedSettings:
    if not isinstance(document, dict):
        raise ValueError("expected lines of `key: value`, such as `mode: replace`.")
    values = {}
    for key, value in document.items():
        if key not in _PARSERS:
            raise ValueError(f"`{key}` is not a setting. The valid keys are: {', '.join(_PARSERS)}.")
        if value in ("", "~", "null"):
            continue
        try:
            values[key] = _PARSERS[key](value)
        except ValueError as error:
            raise ValueError(f"`{key}` cannot be {value!r}: {error}.") from error
    settings = FeedSettings(**values)
    if settings.mode == "merge" and not settings.key:
        raise ValueError("`mode: merge` needs `key`, the column or columns that identify a row.")
    if settings.key and settings.mode == "append":
        raise ValueError("`key` needs `mode: merge` or `mode: replace`. Add one, or remove `key`.")
    return settings


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("expected one value, not a list or a mapping")
    return value


def _one_of(value: object, choices: tuple[str, ...]) -> str:
    if _text(value).lower() not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(map(repr, choices))}")
    return _text(value).lower()


def _columns(value: object) -> tuple[str, ...]:
    names = tuple(column_name(_text(item)) for item in (value if isinstance(value, list) else [value]))
    if "" in names or len(set(names)) < len(names):
        raise ValueError("name each column once")
    return names


def _types(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError("expected an indented `column: type` line for each column")
    return dict(zip(_columns(list(value)), (_one_of(name, TYPES) for name in value.values()), strict=True))


def _moment_format(value: object) -> str:
    pattern, moment = _text(value), datetime(2001, 11, 23, tzinfo=UTC)
    try:
        if datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date():
            return pattern
    except Exception:  # strptime lets a regular expression's error out when a code is repeated
        pass
    raise ValueError('expected strptime codes for the year, month and day, such as "%d/%m/%Y"')


def _timezone(value: object) -> str:
    try:
        return ZoneInfo(_text(value)).key
    except (LookupError, OSError, ValueError):
        raise ValueError("expected a zone such as UTC or Europe/Paris") from None


def _encoding(value: object) -> str:
    try:
        "a".encode(_text(value))
    except LookupError:
        raise ValueError("expected an encoding such as windows-1252, shift_jis or utf-16-le") from None
    return _text(value)


def _separator(value: object) -> str:
    named = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "none": NO_SEPARATOR}
    text = _text(value)
    if text.lower() in named:
        return named[text.lower()]
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n\0':
        raise ValueError("expected comma, semicolon, tab, pipe, none, or one punctuation character")
    return text


def _count(value: object) -> int:
    if not _text(value).isdecimal() or int(_text(value)) < 1:
        raise ValueError("expected a whole number, 1 or more")
    return int(_text(value))


def _seconds(value: object) -> float:
    if not _text(value).replace(".", "", 1).isdecimal():
        raise ValueError("expected a number of seconds, 0 or more")
    return float(_text(value))


def _part_of_name(value: object) -> str:
    if "/" in _text(value):
        raise ValueError("it applies to a file's name, which holds no /")
    return _text(value)


def _suffix(value: object) -> str:
    text = _part_of_name(value)
    if text[0].isalnum() or "*" in text:
        raise ValueError('expected the ending that is added to the file\'s name, such as ".done"')
    return text


_PARSERS: dict[str, Callable[[object], Any]] = {
    "mode": lambda value: _one_of(value, MODES),
    "key": _columns,
    "types": _types,
    "required": _columns,
    "date_format": _moment_format,
    "timestamp_format": _moment_format,
    "timezone": _timezone,
    "decimal_mark": lambda value: _one_of(value, (".", ",")),
    "encoding": _encoding,
    "separator": _separator,
    "header_row": _count,
    "allow_short_rows": lambda value: _one_of(value, ("true", "false", "yes", "no")) in ("true", "yes"),
    "sheet": _text,
    "pattern": _part_of_name,
    "done_marker": _suffix,
    "settle_seconds": _seconds,
    "keep_archive_days": _count,
    "resend": lambda value: _one_of(value, ("replace", "append")),
}
