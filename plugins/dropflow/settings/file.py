"""From a settings file to checked settings."""

import json
import reprlib
from collections import Counter
from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dropflow.errors import SettingsError
from dropflow.settings.model import FeedSettings

MAX_CHARACTERS = 200_000
MAX_DEPTH = 10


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
        _check_size(text)
        return _settings(yaml.load(text, _TextLoader) or {})
    except yaml.YAMLError as error:
        raise SettingsError(
            f"{where} is not valid YAML: {error}\nA value that starts with * or % or is a comma needs quotes."
        ) from error
    except ValueError as error:
        raise SettingsError(f"{where}: {error}") from error


def _check_size(text: str) -> None:
    """Aliases of aliases let a few lines stand for billions of values, so they are counted in full."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters.")
    values = 0
    anchored: dict[str | None, int] = {}  # how many values each anchor stands for
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = values - before
        if len(opened) > MAX_DEPTH:
            raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_CHARACTERS:
            raise ValueError(f"its aliases stand for more than the limit of {MAX_CHARACTERS:,} values.")


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, so that a column called `no` or `010` stays that, and refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, count in Counter(key.value for key, _ in node.value).items():
            if count > 1:
                raise ValueError(f"`{key}` is given twice. Keep one.")
        for key, value in node.value:
            if value.value in ("~", "null") and not value.style:  # in quotes, they are text
                mapping[key.value] = ""
        return mapping


def _settings(document: object) -> FeedSettings:
    if not isinstance(document, dict):
        raise ValueError("expected lines of `key: value`, such as `mode: replace`.")
    valid = list(FeedSettings.model_fields)
    for key in document:
        if key not in valid:
            hint = "".join(f" Did you mean `{near}`?" for near in get_close_matches(key, valid, 1))
            raise ValueError(f"`{key}` is not a setting.{hint} The valid keys are: {', '.join(valid)}.")
    values = {key: value for key, value in document.items() if value != ""}
    try:
        settings = FeedSettings.model_validate(values)
    except ValidationError as error:
        raise ValueError("\n".join(_fault(each, values) for each in error.errors()[:10])) from None
    settings.check_together()
    return settings


def _fault(error: Any, values: dict[str, Any]) -> str:
    said = error["msg"].removeprefix("Value error, ").rstrip(".")
    if not error["loc"]:
        return f"{said}."
    key = error["loc"][0]
    if key == "source":  # someone may have put a password in it
        return f"`source`: {said}."
    return f"`{key}` cannot be {reprlib.repr(values.get(key))}: {said}."
