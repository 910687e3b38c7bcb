"""Keeps cell values out of the ledger and the logs, for a feed that drops or transforms columns."""

import re
from collections.abc import Collection

from dropflow.settings import column_name

# A setting in backticks, or a value in quotes. An apostrophe inside a word opens nothing.
_QUOTED = re.compile(r"""`[^`\n]*`|(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<!\w)"(?:[^"\\]|\\.)*\"""")
# Where a file has no header, its column names are cells. Postgres gives rows and keys in brackets.
_UNQUOTED = re.compile(
    r"(?<=Its columns are: )[^.\n]*|(?<=row contains )\(.*\)|(?<=\)=)\(.*\)|(?<=\(byte )0x\w\w"
)
_HIDDEN = "…"


def without_values(text: str, columns: Collection[str]) -> str:
    """:param columns: the table's. Their headings are no secret."""

    def hide(quoted: re.Match[str]) -> str:
        is_harmless = quoted[0].startswith("`") or column_name(quoted[0][1:-1]) in columns
        return quoted[0] if is_harmless else f"'{_HIDDEN}'"

    return _UNQUOTED.sub(_HIDDEN, _QUOTED.sub(hide, text))
