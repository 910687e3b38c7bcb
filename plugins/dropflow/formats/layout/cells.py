"""What one cell looks like: a figure, a heading, a unit, a stand-in for nothing."""

import re
from collections.abc import Sequence

_SIGNS = r"[-+−(<>$€£¥₹\s]{0,4}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"[\d\s.,:/+TZ-]{0,40}(?:[ap]m|utc|gmt)?"
_NUMBER = rf"{_SIGNS}[.,]?\d[\d.,'\s]{{0,40}}(?:e[-+]?\d{{1,4}})?[-)%$€£¥₹\s]{{0,4}}"
_MOMENT = rf"\d{{1,4}}[-/.:]\d{_CLOCK}|(?:\d{{1,4}}[-./\s]{{1,2}})?{_MONTH}[-,/\s]{{1,2}}\d{_CLOCK}"

is_number = re.compile(_NUMBER, re.IGNORECASE).fullmatch
is_figure = re.compile(rf"{_NUMBER}|\s*\+?(?:{_MOMENT})\s*", re.IGNORECASE).fullmatch
is_year = re.compile(r"\s*(?:1[89]|20)\d\d(?:\.0|0[1-9]|1[0-2])?\s*").fullmatch  # or a month: 202603
is_address = re.compile(r"\s*(?:[\w.+-]{1,64}@[\w-]+\.[\w.-]+|https?://\S+)\s*").fullmatch
_is_dotted_date = re.compile(r"\s*\d{1,4}\.\d\d?\.(?:\d\d|\d{4})\s*").fullmatch
_is_rule = re.compile(r"[-=_+:|\s]*").fullmatch
_WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")

_PLACEHOLDERS = re.compile(
    r"\W*|\W*(?:n/?\.?a|n/?\.?d|n|x|nan|null|nil|none|unknown|missing|tbd|tbc|pending|inf|div/0|value|ref)\W*",
    re.IGNORECASE,
)
_UNITS = re.compile(
    r"[(\[].*[)\]]|[%$€£¥°‰].{0,6}|(?-i:[kmcµun]?(?:m|g|s|l|W|Wh|V|Pa|Hz|mol))[23²³]?(?:/\w{1,4})?"
    r"|deg ?[CF]?|h|min|sec"
    r"|hours|days|years|pcs|units?|percent|ppm|ft|lbs?|hpa|eur|usd|gbp|chf|jpy|int(?:eger)?|float|number",
    re.IGNORECASE,
)
# Words that head columns far more often than they fill them.
_HEADING_WORDS = frozenset(
    re.findall(
        r"\w+",
        """account address age amount author balance brand category city class code color colour comment
        comments company cost count country county currency customer date day department description email
        employee firm first gender group id item key label last latitude location longitude manager month
        name note notes number office order owner period phone place position postcode price product qty
        quantity rate ref reference region role score sex shop site size sku state status store street
        supplier surname team time timestamp title total type unit url user value vendor week weight year zip
        anzahl artikel betrag datum jahr kunde land menge nummer ort preis stadt
        année nom montant pays prénom prix quantité ville
        año cantidad ciudad fecha importe nombre país precio nome naam""",
    )
)
_HEADING_ENDINGS = ("id", "name", "date", "code", "number", "no", "type", "amount", "price", "count", "at")


def is_placeholder(cell: str) -> bool:
    """Empty, or what people write where they have no figure."""
    return bool(_PLACEHOLDERS.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_figure(cell) and not is_placeholder(cell)


def is_moment(cell: str) -> bool:
    return bool(is_figure(cell) and (not is_number(cell) or _is_dotted_date(cell)))


def is_unit(cell: str) -> bool:
    return bool(_UNITS.fullmatch(cell.strip()))


def is_heading_word(cell: str) -> bool:
    """`Unit Price` or `invoice_no`, but not `Corner Shop` or `Item 7`."""
    words = [word.lower() for word in _WORDS.findall(cell)] if len(cell) < 40 else []
    if not 0 < len(words) <= 3 or any(map(str.isdigit, cell)):
        return False
    return _HEADING_WORDS.issuperset(words) or (len(words) > 1 and words[-1] in _HEADING_ENDINGS)


def reads_as_headings(cells: Sequence[str]) -> bool:
    """Whether most cells are common headings. It is the only evidence in a table that has no figures."""
    filled = [cell for cell in cells if cell.strip()]
    common = sum(map(is_heading_word, filled))
    return common >= 2 and common * 2 >= len(filled) and len(set(filled)) == len(filled)


def is_ruler(cells: Sequence[str]) -> bool:
    """A line drawn with dashes, as SQL clients and Markdown put under a header."""
    return all(map(_is_rule, cells)) and any(mark * 3 in cell for cell in cells for mark in "-=_")
