import pyarrow as pa
import pytest

from dropflow.errors import BadFile
from dropflow.formats import convert_text
from dropflow.settings import FeedSettings
from tests.unit.formats.reading import reason, rows

COMMA, POINT = {"decimal_mark": ","}, {"decimal_mark": "."}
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
