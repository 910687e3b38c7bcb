"""Numbers as people and accounts write them."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from dropflow.formats.values.misfit import Misfit

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,6})?", re.ASCII)
# In threes, or in India's twos before a last three.
_GROUPED = re.compile(
    r"[-+]?(?:[1-9]\d{0,2}([.,' ’\xa0\u202f])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})", re.ASCII
)
_DRESSED = re.compile(r"([^\d.,]{0,10}(?:(?<=[a-z])\.(?= ))?\s*)([\d.,][\d.,'’\s]*?)([^\d.,]{0,10})")
# Other letters are not taken for a currency: 5 DR and 5 MIO do not mean 5.
_CURRENCY_NAMES = frozenset(
    re.findall(
        r"\S+",
        """AED ARS AUD BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW MXN
        MYR NGN NOK NZD PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR
        kr kr. zł Kč Ft Rs Rs. Fr Fr. lei 円 元""",
    )
)


class Numbers:
    """Reads one column. It remembers the currency, as amounts in two must not be added up."""

    def __init__(self, decimal_mark: str | None) -> None:
        self._mark = decimal_mark
        self._currency = ""

    def numeric(self, text: str) -> str:
        return within_numeric(self._number(text, "a number"))

    def integer(self, text: str) -> str:
        number = self._number(text, "an integer")
        value = Decimal(number)
        if not self._mark and re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", number):
            raise ValueError("may have a decimal point or a thousands mark. Set the feed's `decimal_mark`")
        # 1.23457E+15 is what a spreadsheet leaves of a long identifier: the last digits are gone.
        if int(value.as_tuple().exponent) > 0 or value != value.to_integral_value():
            raise ValueError(
                "is not an integer written in full. Correct it, or declare the column as numeric"
            )
        if not -(2**63) <= value < 2**63:
            raise ValueError("is too large for an integer. Declare the column as numeric or text")
        return str(int(value))

    def _number(self, text: str, kind: str) -> str:
        text = text.replace("\N{MINUS SIGN}", "-")
        if number := _plain(text, self._mark) or (self._mark and self._dressed(text)):
            return number
        if self._mark:
            raise ValueError(
                f"is not {kind} with the decimal mark {self._mark!r}. Correct it, or `decimal_mark`"
            )
        marks = []
        for mark in ".,":
            with suppress(ValueError):
                marks += [mark] if Numbers(mark)._number(text, kind) else []
        if marks or re.fullmatch(r"[-+]?\d[\d.,'’\s]*", text):
            raise Misfit(
                f'is not {kind} as it stands. Set `decimal_mark: ","` or `decimal_mark: "."` for the feed, '
                "and other marks are taken to group thousands",
                # 1,234 could be either, and a proposal must not guess. $5 is the same under both.
                {"decimal_mark": marks[0]}
                if len(marks) == 1 or (marks and not re.search("[.,]", text))
                else {},
            )
        raise ValueError(f"is not {kind}. Correct it, leave it empty, or declare the column as text")

    def _dressed(self, text: str) -> str | None:
        """A number with a currency, brackets, a trailing minus or a per cent sign."""
        found = _DRESSED.fullmatch(text) if len(text) < 200 else None
        if not found or not (number := _plain(found[2], self._mark)):
            return None
        before, after = found[1], found[3]
        signs = re.sub(r"[^-+()]", "", before) + "n" + re.sub(r"[^-+()]", "", after)
        units = re.sub(r"[-+()]", " ", f"{before} {after}").split()
        if signs not in ("n", "+n", "n+", "-n", "n-", "(n)") or len(units) > 1:
            return None
        if units == ["%"]:
            _, digits, exponent = Decimal(number).as_tuple()
            number = f"{Decimal((0, digits, int(exponent) - 2)):f}"
        elif units and not _is_currency(units[0]):
            return None
        if units and units[0] != (self._currency or units[0]):
            raise ValueError(
                f"is in {units[0]!r}, but an earlier value of the column is in {self._currency!r}. "
                "Put the currency in a column of its own, or declare this one as text"
            )
        self._currency = units[0] if units else self._currency
        return "-" * (signs in ("-n", "n-", "(n)")) + number


def _plain(text: str, mark: str | None) -> str | None:
    if mark:  # only once the decimal mark is known can another mark be taken to group thousands
        whole, point, fraction = text.partition(mark)
        if grouped := _GROUPED.fullmatch(whole):
            whole = whole.replace(grouped[1] or ",", "")
        text = "" if "." in whole else whole + "." * len(point) + fraction
    return text if _NUMBER.fullmatch(text) else None


def _is_currency(unit: str) -> bool:
    """A sign, perhaps after its country as in US$, or a well-known code. Cents are no whole unit."""
    is_sign = unicodedata.category(unit[-1]) == "Sc" and unit[-1] != "¢"
    has_country = unit[-1] == "$" and unit[:-1] in (
        "US",
        "CA",
        "C",
        "AU",
        "A",
        "NZ",
        "HK",
        "S",
        "R",
        "MX",
        "NT",
    )
    return (is_sign and len(unit) == 1) or has_country or unit in _CURRENCY_NAMES


def within_numeric(number: str) -> str:
    value = Decimal(number) if _NUMBER.fullmatch(number) else None
    if value is None or value.adjusted() >= 131_072 or int(value.as_tuple().exponent) < -16_383:
        raise ValueError("has more digits than Postgres can hold. Declare the column as text")
    return str(value)
