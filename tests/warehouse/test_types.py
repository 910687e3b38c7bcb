"""Declared types, on new columns and on columns that already hold values."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dropflow.errors import SettingsError
from dropflow.warehouse import retyping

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
    assert (orders.rows("n", "d"), orders.folder.claims()) == ([("01", "03/04/2026")], [claim])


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
    orders.run(claim)
    assert orders.rows("n") == [("1.500",), ("2",)]


def test_rows_that_are_being_replaced_need_not_convert(orders):
    orders.load("n\nunknown\n")
    orders.configure("mode: replace\ntypes: {n: integer}")
    orders.load("n\n1\n")
    assert orders.rows("n") == [(1,)]
