"""Declared types, on new columns and on columns that already hold values."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dropflow.errors import SettingsError
from dropflow.warehouse import retyping
from tests.unit.formats.reading import parquet, workbook

TYPES = """
types: {i: integer, n: numeric, b: boolean, d: date, t: timestamp, j: json}
date_format: "%d/%m/%Y"
decimal_mark: ","
"""
TEXT = "i;n;b;d;t;j\n7;1.234,50;yes;03/04/2026;03/04/2026 10:00;[1]\n"
VALUES = (7, Decimal("1234.50"), True, date(2026, 4, 3), datetime(2026, 4, 3, 10, tzinfo=UTC), [1])


def test_each_type_is_stored_as_itself(orders):
    orders.configure(TYPES)
    orders.load(TEXT)
    assert orders.rows(*"inbdtj") == [VALUES]


def test_stored_text_is_converted_as_a_file_would_be(orders, monkeypatch):
    monkeypatch.setattr(retyping, "_ROWS_AT_ONCE", 2)
    orders.load(TEXT + TEXT.partition("\n")[2] * 4)
    orders.configure(TYPES)
    orders.load("i\n8\n")
    assert orders.rows(*"inbdtj") == [VALUES] * 5 + [(8, None, None, None, None, None)]


def test_a_stored_value_that_prevents_conversion_is_named(orders):
    orders.load("n,d\n01,03/04/2026\n")
    orders.configure("types: {n: integer, d: date}")
    claim = orders.claim("n,d\n2,2026-01-01\n")
    with pytest.raises(SettingsError, match=r"Column 'd'.*03/04/2026"):
        orders.run(claim)
    assert (orders.rows("n", "d"), orders.store.all_claimed()) == ([("01", "03/04/2026")], [claim])


def test_a_view_that_prevents_conversion_is_named(orders):
    orders.load("n\n1\n")
    orders.sql("CREATE VIEW report AS SELECT n FROM orders")
    orders.configure("types: {n: integer}")
    with pytest.raises(SettingsError, match="view report"):
        orders.load("n\n2\n")


def test_a_typed_column_is_still_checked_once_the_settings_forget_it(orders):
    orders.configure("types: {d: date}")
    orders.load("d\n2026-04-03\n")
    orders.configure("")
    assert "03/04/2026" in orders.load("d\n03/04/2026\n").reason
    assert orders.columns() == {"d": "date"}


def test_one_type_becomes_another_only_without_loss(orders):
    orders.configure('types: {n: numeric}\ndecimal_mark: ","')
    orders.load("n;v\n1,500;a\n")
    orders.configure('types: {n: integer}\ndecimal_mark: ","')
    claim = orders.claim("n;v\n2;b\n")
    with pytest.raises(SettingsError, match=r"1\.500"):
        orders.run(claim)
    orders.configure("types: {n: text}")
    orders.run_feed()
    assert orders.rows("n") == [("1.500",), ("2",)]


def test_rows_that_are_being_replaced_need_not_convert(orders):
    orders.load("n\nunknown\n")
    orders.configure("mode: replace\ntypes: {n: integer}")
    orders.load("n\n1\n")
    assert orders.rows("n") == [(1,)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"kg": 1.759}\n'),
        ("a.xlsx", workbook(Data=[["kg"], [1.759]])),
        ("a.parquet", parquet({"kg": [1.759]})),
    ],
)
def test_a_formats_own_number_keeps_its_meaning_under_a_decimal_comma(orders, name, content):
    orders.load(content, name)
    orders.configure("decimal_mark: ','\ntypes: {kg: integer}")
    with pytest.raises(SettingsError, match=r"1\.759"):
        orders.load("kg;v\n2;a\n", "b.csv")
    orders.configure("decimal_mark: ','\ntypes: {kg: numeric}")
    orders.run_feed()
    assert orders.rows("kg") == [(Decimal("1.759"),), (2,)]


def test_so_does_a_number_that_was_text_for_a_while(orders):
    for kind, cell in (("numeric", "1,759"), ("text", ""), ("numeric", "2")):
        orders.configure(f"decimal_mark: ','\ntypes: {{kg: {kind}}}")
        orders.load(f"kg;v\n{cell};a\n", f"a{cell}.csv")
    assert orders.rows("kg") == [(Decimal("1.759"),), (None,), (2,)]


def test_values_written_in_two_ways_convert_unless_one_could_mean_two_things(orders):
    orders.load('{"kg": 2.5}\n{"kg": 1.759}\n', "a.jsonl")
    orders.load("kg;v\n1.234,5;a\n")
    orders.configure("decimal_mark: ','\ntypes: {kg: numeric}")
    with pytest.raises(SettingsError, match=r"'1\.759' could mean 1759 or 1\.759"):
        orders.load("kg;v\n2;b\n", "b.csv")
    orders.sql("UPDATE orders SET kg = '1,759' WHERE kg = '1.759'")
    orders.run_feed()
    assert orders.rows("kg") == [(Decimal(each),) for each in ("2.5", "1.759", "1234.5", "2")]


def test_a_format_that_was_stated_when_a_value_loaded_still_counts(orders):
    orders.configure("date_format: '%m/%d/%Y'")
    orders.load("d\n03/04/2026\n")
    orders.configure("date_format: '%d/%m/%Y'\ntypes: {d: date}")
    with pytest.raises(SettingsError, match="2026-04-03 or 2026-03-04"):
        orders.load("d\n05/06/2026\n", "b.csv")
