"""A feed's optional settings file, `config/feeds/NAME.yaml`."""

import hashlib
import unicodedata
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import yaml

from dropflow.errors import SettingsError

MODES = ("append", "replace", "merge")
TYPES = ("text", "integer", "numeric", "boolean", "date", "timestamp", "json")
NO_SEPARATOR = "none"
MAX_NAME_BYTES = 63  # Postgres cuts longer names without a word
_SYSTEM_COLUMNS = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})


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


def column_name(heading: str) -> str:
    """The lower snake case name that a heading has in Postgres and in settings; empty for a blank one."""
    # camelCase is not split: OrderID and ORDERID have to be the same column.
    text = unicodedata.normalize("NFKC", heading).lower()
    visible = [char for char in text if unicodedata.category(char) != "Cf"]
    words = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in visible).split()
    if not words:  # a heading such as "#" or "%"
        spelled = " ".join(unicodedata.name(char, "") for char in visible if not char.isspace())
        words = spelled.lower().replace("-", " ").split()
    name = "_".join(words)
    if name in _SYSTEM_COLUMNS:
        return name + "_"
    if len(name.encode()) > MAX_NAME_BYTES:
        return with_suffix(name, fingerprint(name))
    return name


def fingerprint(text: str) -> str:
    """A few characters that tell two similar names apart, the same in every file."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def with_suffix(name: str, suffix: str) -> str:
    """`name_suffix`, with the name cut so that the whole fits Postgres."""
    kept = name.encode()[: MAX_NAME_BYTES - len(suffix) - 1].decode(errors="ignore")
    return f"{kept.rstrip('_')}_{suffix}"


def load_settings(path: Path) -> FeedSettings:
    """Read and check a settings file. A feed without one has the defaults."""
    misnamed = path.with_suffix(".yml")
    if misnamed != path and misnamed.exists():
        raise SettingsError(f"{misnamed} is not read under that name. Rename it to {path.name}.")
    try:
        with path.open("rb") as file:
            return _settings(yaml.load(file, _TextLoader) or {})
    except FileNotFoundError:
        return FeedSettings()
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise SettingsError(
            f"{path} is not valid YAML: {error}\nA value that starts with * or % or is a comma needs quotes."
        ) from error
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from error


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
    if settings.key and settings.mode != "merge":
        raise ValueError("`key` only has an effect with `mode: merge`. Add that, or remove `key`.")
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
}
