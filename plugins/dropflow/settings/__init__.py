"""A feed's settings, and the names that they and the tables use."""

from dropflow.settings.file import load_settings, parse_settings, read_settings_text
from dropflow.settings.model import MAIN_CONNECTION, FeedSettings
from dropflow.settings.names import MAX_NAME_BYTES, as_written, column_name, short_hash, with_suffix
from dropflow.settings.reading import NO_SEPARATOR, TYPES
from dropflow.settings.source import SourceSettings

__all__ = [
    "MAIN_CONNECTION",
    "MAX_NAME_BYTES",
    "NO_SEPARATOR",
    "TYPES",
    "FeedSettings",
    "SourceSettings",
    "as_written",
    "column_name",
    "load_settings",
    "parse_settings",
    "read_settings_text",
    "short_hash",
    "with_suffix",
]
