import random
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from dropflow.errors import BadFile
from dropflow.formats import convert_text
from dropflow.formats.values.fixed_moments import convert_fixed
from dropflow.settings import FeedSettings
from tests.unit.formats.reading import cured, parts, reason, rows

COMMA, POINT = {"decimal_mark": ","}, {"decimal_mark": "."}
ZONED = {"timestamp_format": "%d %b %Y %H:%M %Z"}
DAY_FIRST, PARIS = {"date_format": "%d/%m/%Y"}, {"timezone": "Europe/Paris"}


@pytest.mark.parametrize(
    ("type_name", "written", "settings", "canonical"),
    [
        ("text", " 007 ", {}, " 007 "),
        ("integer", " +12 ", {}, "12"),
        ("integer", "12.0", {}, "12"),
        ("integer", " ", {}, None),
        ("integer", "-9223372036854775808", {}, "-9223372036854775808"),
        ("integer", "1.234", COMMA, "1234"),
        ("numeric", "0.10", {}, "0.10"),
        ("numeric", "1e5", {}, "1E+5"),
        ("numeric", "-1.234,50", COMMA, "-1234.50"),
        ("numeric", "1\xa0234,5", COMMA, "1234.5"),
        ("numeric", "1,234,567.5", POINT, "1234567.5"),
        ("numeric", "-$1,234.50", POINT, "-1234.50"),
        ("numeric", "$ (5.00)", POINT, "-5.00"),
        ("numeric", "1.234,50- €", COMMA, "-1234.50"),
        ("numeric", "CHF 1'200.5", POINT, "1200.5"),
        ("numeric", "R$ 3,10", COMMA, "3.10"),
        ("numeric", "-0,5 %", COMMA, "-0.005"),
        ("numeric", "1,23,456", POINT, "123456"),
        ("integer", "(1,200)", POINT, "-1200"),
        ("integer", "007", {}, "7"),
        ("integer", "NA", {"null_values": "NA"}, None),
        ("text", "NA", {"null_values": "NA"}, None),
        ("date", "1/2/62", {"date_format": "%d/%m/%y", "first_year": 1930}, "1962-02-01"),
        ("date", "1/2/75", {"date_format": "%d/%m/%y", "first_year": 2000}, "2075-02-01"),
        ("date", "9 SEPT 2026", {"date_format": "%d %b %Y"}, "2026-09-09"),
        ("timestamp", "2026-03-04 05:06 GMT", PARIS, "2026-03-04 05:06:00+00:00"),
        ("timestamp", "86400.5", {"timestamp_format": "%s"} | PARIS, "1970-01-02 00:00:00.500000+00:00"),
        ("timestamp", "25 OCT 2026 02:30 CEST", ZONED | PARIS, "2026-10-25 00:30:00+00:00"),
        ("timestamp", "25 OCT 2026 02:30 CET", ZONED | PARIS, "2026-10-25 01:30:00+00:00"),
        ("timestamp", "25 Oct 2026 02:30 UTC", ZONED | PARIS, "2026-10-25 02:30:00+00:00"),
        ("boolean", "YES", {}, "true"),
        ("boolean", "0", {}, "false"),
        ("date", "2026-03-04T00:00", {}, "2026-03-04"),
        ("date", "3/4/2026", DAY_FIRST, "2026-04-03"),
        ("timestamp", "2026-03-04T05:06:07.5+02:00", {}, "2026-03-04 03:06:07.500000+00:00"),
        ("timestamp", "2026-03-04", {}, "2026-03-04 00:00:00+00:00"),
        ("timestamp", "03/07/2026 12:00", DAY_FIRST | PARIS, "2026-07-03 10:00:00+00:00"),
        ("timestamp", "260304 1PM", {"timestamp_format": "%y%m%d %I%p"}, "2026-03-04 13:00:00+00:00"),
        ("json", '{"a": "\\ud83d\\ude00 \\\\u0000"}', {}, '{"a": "\\ud83d\\ude00 \\\\u0000"}'),
    ],
)
def test_canonical_text(type_name, written, settings, canonical):
    converted = convert_text(pa.array([None, written, written]), type_name, FeedSettings(**settings))
    assert converted.to_pylist() == [None, canonical, canonical]


@pytest.mark.parametrize(
    ("type_name", "written", "settings", "said"),
    [
        ("integer", "1.5", {}, "numeric"),
        ("integer", "1.000", {}, "decimal_mark"),
        ("integer", "1.23457E+15", {}, "in full"),
        ("integer", "9223372036854775808", {}, "too large"),
        ("integer", "1_000", {}, "not an integer"),
        ("numeric", "1,234", {}, "decimal_mark"),
        ("numeric", "12.5", COMMA, "decimal_mark"),
        ("numeric", "12,5", POINT, "decimal_mark"),
        ("numeric", "NaN", {}, "not a number"),
        ("numeric", "1e999999", {}, "more digits"),
        ("numeric", "$5", {}, "decimal_mark"),
        ("numeric", "5 DR", POINT, "not a number"),
        ("numeric", "5k", POINT, "not a number"),
        ("numeric", "(-5)", POINT, "not a number"),
        ("numeric", "(5", POINT, "not a number"),
        ("numeric", "N/A", {}, "null_values"),
        ("date", "1/2/62", {"date_format": "%d/%m/%y"}, "first_year"),
        ("date", "2026111", {"date_format": "%Y%m%d"}, "too few digits"),
        ("date", "45000", {}, "serial"),
        ("date", "4 mai 2026", {"date_format": "%d %B %Y"}, "English"),
        ("timestamp", "1772600767000", {"timestamp_format": "%s"}, "milliseconds"),
        ("timestamp", "25 Oct 2026 02:30 CST", ZONED, "`timezone`"),
        ("timestamp", "2026/1/1 3:00 PM", {"timestamp_format": "%Y/%m/%d %H:%M %p"}, "%I"),
        ("timestamp", "2026/1/1 12:00 AM", {"timestamp_format": "%Y/%m/%d %H:%M %p"}, "%I"),
        ("timestamp", "2026/1/1 12:00", {"timestamp_format": "%Y/%m/%d %I:%M"}, "%p"),
        ("boolean", "maybe", {}, "true"),
        ("date", "03/04/2026", {}, "date_format"),
        ("date", "04/13/2026", DAY_FIRST, "%d/%m/%Y"),
        ("date", "2026-02-30", {}, "not a date"),
        ("date", "2026-02-03 10:00", {}, "timestamp"),
        ("timestamp", "now", {}, "timestamp_format"),
        ("timestamp", "2026-10-25 02:30", PARIS, "clocks change"),
        ("timestamp", "0001-01-01 00:00+02", {}, "years"),
        ("json", "{a: 1}", {}, "not JSON"),
        ("json", "[NaN]", {}, "no NaN"),
        ("json", "[1e999999]", {}, "more digits"),
        ("json", '{"\\u0000": 1}', {}, "jsonb"),
        ("json", '["\\ud800"]', {}, "jsonb"),
    ],
)
def test_a_refusal_names_the_value(type_name, written, settings, said):
    with pytest.raises(BadFile) as refusal:
        convert_text(pa.array([written]), type_name, FeedSettings(**settings))
    assert repr(written) in str(refusal.value)
    assert said in str(refusal.value)


@pytest.mark.parametrize("type_name", ["integer", "date"])
def test_a_column_of_nulls(type_name):
    assert convert_text(pa.nulls(2, pa.string()), type_name, FeedSettings()).to_pylist() == [None, None]


@pytest.mark.parametrize("setting", ["key", "required"])
def test_key_and_required_columns_need_a_value_in_every_row(setting):
    settings = {setting: ("id",)}
    assert rows("ID,a\n1,\n,\n", **settings) == [["1", None]]
    assert "no column id" in reason("a,b\n1,2\n", **settings)
    assert f"Line 4, column id: the cell is empty, but the feed's `{setting}`" in reason(
        "id,a\n1,\n,\n,x\n", **settings
    )


def test_a_column_has_one_currency():
    message = reason("id,sum\n1,$5\n2,6\n3,€7\n", types={"sum": "numeric"}, **POINT)
    assert "Line 4, column sum: '€7' is in '€', but an earlier value" in message


@pytest.mark.parametrize(
    ("written", "type_name", "settings", "canonical"),
    [
        ("NULL", "integer", {}, None),
        ("1.234,50", "numeric", {}, "1234.50"),
        ("31.01.2026", "date", {}, "2026-01-31"),
        ("31/01/2026", "date", {"date_format": "%m/%d/%Y"}, "2026-01-31"),
        ("31/01/55", "date", {}, "1955-01-31"),
        ("1/31/2026 3:15 PM", "timestamp", {}, "2026-01-31 15:15:00+00:00"),
        ("1772600767", "timestamp", {}, "2026-03-04 05:06:07+00:00"),
    ],
)
def test_the_proposal_cures_a_value(written, type_name, settings, canonical):
    assert cured(f"id;v\n1;{written}\n", types={"v": type_name}, **settings)[1] == [["1", canonical]]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris"])
@pytest.mark.parametrize(
    ("kind", "pattern"), [("date", "%d/%m/%Y"), ("date", "%Y%m%d"), ("timestamp", "%m.%d.%Y %H:%M:%S")]
)
def test_the_quick_way_for_dates_gives_what_strptime_gives(kind, pattern, zone):
    chance, quick = random.Random(4), 0
    settings = FeedSettings(timezone=zone, **{f"{kind}_format": pattern})
    for _ in range(300):
        written = list(f"{datetime(1970, 1, 1) + timedelta(seconds=chance.randrange(2**31)):{pattern}}")
        if chance.random() < 0.7:
            written[chance.randrange(len(written))] = chance.choice("0123456789 +-x")
        values = pa.array(["", "".join(written), None])[1:]
        if (fixed := convert_fixed(values, kind, settings)) is not None:
            assert fixed == convert_text(values, kind, settings)
            quick += 1
    assert quick > 80


def test_a_setting_names_the_column_with_that_spelling():
    content = "Order #,Order,Growth,Growth %\n1,web,5,0.5\n"
    [(part, _)] = parts(content, key="Order #", types={"Growth %": "numeric", "growth": "integer"})
    headings = dict(zip(part.columns, part.headings, strict=True))
    assert [headings[name] for name in part.settings.key] == ["Order #"]
    assert {headings[name]: kind for name, kind in part.settings.types.items()} == {
        "Growth %": "numeric",
        "Growth": "integer",
    }
    assert "more than one column" in reason("Price $,Price €\n1,2\n", types={"price": "numeric"})


@pytest.mark.parametrize("name", ["ammount", "amout", "amuont", "amounts", "unit_price"])
def test_a_near_miss_is_an_error(name):
    content = "amount,unitPrice\n1,2\n"
    assert f"names {name}, but the file has" in reason(content, types={name: "integer"})
    assert rows(content, types={name: "integer"}, known=[name]) == [["1", "2"]]


@pytest.mark.parametrize("name", ["discount", "sales_2025", "price_b", "rate"])
def test_a_typed_column_may_be_absent(name):
    assert len(rows("amount,sales_2026,price_a,date\n1,2,3,x\n", types={name: "integer"})) == 1
