"""Names that fit Postgres."""

import hashlib
import unicodedata

MAX_NAME_BYTES = 63  # Postgres cuts longer names without a word
_SYSTEM_COLUMNS = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})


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
        return with_suffix(name, short_hash(name))
    return name


def short_hash(text: str) -> str:
    """A few characters that tell two similar names apart, the same in every file."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def with_suffix(name: str, suffix: str) -> str:
    """`name_suffix`, with the name cut so that the whole fits Postgres."""
    kept = name.encode()[: MAX_NAME_BYTES - len(suffix) - 1].decode(errors="ignore")
    return f"{kept.rstrip('_')}_{suffix}"


class ColumnRef(str):
    """A column as a setting names it. The spelling is kept, as `Order #` and `Order` share one name."""

    written: str

    def __new__(cls, name: str, written: str | None = None) -> "ColumnRef":
        reference = super().__new__(cls, name)
        reference.written = name if written is None else written
        return reference


def as_written(name: str) -> str:
    """How the settings file spells this column."""
    return name.written if isinstance(name, ColumnRef) else name
