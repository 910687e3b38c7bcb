"""A feed's settings, and the names that they and the tables use."""

from dropflow.settings.model import (
    NO_SEPARATOR,
    TYPES,
    FeedSettings,
    load_settings,
    parse_settings,
    read_settings_text,
)
from dropflow.settings.names import MAX_NAME_BYTES, column_name, short_hash, with_suffix

__all__ = [
    "MAX_NAME_BYTES",
    "NO_SEPARATOR",
    "TYPES",
    "FeedSettings",
    "column_name",
    "load_settings",
    "parse_settings",
    "read_settings_text",
    "short_hash",
    "with_suffix",
]
