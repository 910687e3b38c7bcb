"""Changes to a settings file from the Drops page. Its comments stay, and some keys are not the page's."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dropflow.errors import SettingsError
from dropflow.settings.file import parse_settings
from dropflow.settings.model import FeedSettings

# They name code, SQL or another place, so they are for those who may write to the project.
FILE_ONLY_KEYS = ("transform", "after_load", "connection", "table", "source")


def with_changes(text: str, changes: Mapping[str, Any]) -> str:
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 110
    try:
        document = yaml.load(text)
    except YAMLError as error:
        raise SettingsError(f"The settings are not valid YAML: {error}") from error
    if document is None:  # there are only comments, which the library would lose
        written.write(text.rstrip() + "\n" if text.strip() else "")
        document = {}
    document.update(changes)
    yaml.dump(document, written)
    return written.getvalue()


def checked_edit(old: str, new: str) -> FeedSettings:
    """The new settings. Raises SettingsError if they are wrong, or change what the page may not."""
    after = parse_settings(new, "The settings")
    try:
        before = parse_settings(old, "The settings file")
    except SettingsError:
        if any(key in old for key in (*FILE_ONLY_KEYS, "drop")):
            raise
        before = FeedSettings()
    for key in FILE_ONLY_KEYS:
        if getattr(before, key) != getattr(after, key):
            raise SettingsError(f"`{key}` cannot be changed from this page. Edit the file in config/feeds/.")
    if not set(before.drop) <= set(after.drop):
        raise SettingsError(
            "A column cannot be taken out of `drop` from this page. Edit the file in config/feeds/."
        )
    return after
