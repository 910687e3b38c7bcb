import uuid
from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from dropflow.formats import limits
from tests.unit.formats.reading import parquet, read, reason, rows


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (0.1, pa.float32(), "0.1"),
        (Decimal("0.10"), pa.decimal128(9, 2), "0.10"),
        (Decimal(0), pa.decimal128(20, 10), "0.0000000000"),
        (False, pa.bool_(), "false"),
        ("", pa.large_string(), None),
        ("x", pa.dictionary(pa.int8(), pa.string()), "x"),
        (None, pa.null(), None),
        (date(2026, 3, 4), pa.date32(), "2026-03-04"),
        (time(5, 6), pa.time64("us"), "05:06:00"),
        (1, pa.timestamp("ns"), "1970-01-01 00:00:00.000000001"),
        (0, pa.timestamp("us", "UTC"), "1970-01-01 00:00:00Z"),
        (0, pa.timestamp("ms", "Asia/Tokyo"), "1970-01-01 09:00:00+0900"),
        (90, pa.duration("s"), "90 seconds"),
        (1500, pa.duration("ns"), "0.000001500 seconds"),
        (b"\0\xff", pa.binary(), "\\x00ff"),
        (uuid.UUID(int=1).bytes, pa.uuid(), "00000000-0000-0000-0000-000000000001"),
        ([1.5, None, float("nan")], pa.list_(pa.float64()), '[1.5,null,"NaN"]'),
        ([1, 2], pa.list_(pa.int8(), 2), "[1,2]"),
        ([(1, b"a")], pa.map_(pa.int8(), pa.binary()), '{"1":"\\\\x61"}'),
        (
            {"at": 1, "sum": Decimal("1.50")},
            pa.struct({"at": pa.timestamp("ns"), "sum": pa.decimal128(5, 2)}),
            '{"at":"1970-01-01 00:00:00.000000001","sum":1.50}',
        ),
    ],
)
def test_cells(value, kind, text):
    content = parquet({"id": [1, 2], "v": pa.array([value, None], kind)})
    assert rows(content, "a.parquet") == [["1", text], ["2", None]]


def test_no_rows():
    assert read(parquet({"A b": pa.array([], pa.int8())}), "a.parquet") == (["a_b"], [])


def test_numbers_ignore_the_decimal_mark_meant_for_text():
    assert rows(parquet({"n": [1.234]}), "a.parquet", types={"n": "numeric"}, decimal_mark=",") == [["1.234"]]


def test_text_that_postgres_would_refuse():
    assert "Row 9001, column 'a'" in reason(parquet({"a": ["x"] * 9000 + ["\0"]}), "a.parquet")
    assert "UTF8" in reason(parquet({"a": pa.array([b"\xff"]).view(pa.string())}), "a.parquet")


def test_a_bomb_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "UNPACK_ALLOWANCE", limits.MIB)
    assert "unpacks to more" in reason(
        parquet({"a": ["x" * 4 * limits.MIB]}, compression="zstd"), "a.parquet"
    )


def test_int96_keeps_far_years_and_near_nanoseconds():
    far = pa.array([datetime(1, 1, 1), datetime(9999, 12, 31, 1, 2, 3, 4)], pa.timestamp("us"))
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert rows(parquet({"at": far}, **spark), "a.parquet") == [
        ["0001-01-01 00:00:00"],
        ["9999-12-31 01:02:03.000004"],
    ]
    near = parquet({"at": pa.array([1], pa.timestamp("ns"))}, **spark)
    assert rows(near, "a.parquet") == [["1970-01-01 00:00:00.000000001"]]


@pytest.mark.parametrize(
    "nest", [lambda values: values, lambda values: pa.StructArray.from_arrays([values], ["a"])]
)
def test_a_dictionary_that_repeats_one_large_value_is_refused_unexpanded(nest):
    values = pa.DictionaryArray.from_arrays(pa.array([0] * 50_000, pa.int32()), ["x" * limits.MIB])
    content = parquet(
        {"v": nest(values)}, compression="zstd", store_schema=False, dictionary_pagesize_limit=1 << 22
    )
    assert len(content) < 20_000
    assert "unpacks to more" in reason(content, "a.parquet")


def test_values_that_share_a_large_prefix_are_refused_early(monkeypatch):
    monkeypatch.setattr(limits, "UNPACK_ALLOWANCE", limits.MIB)
    delta = {"use_dictionary": False, "column_encoding": {"v": "DELTA_BYTE_ARRAY"}}
    assert "unpacks to more" in reason(parquet({"v": ["x" * 10_000] * 1000}, **delta), "a.parquet")
    assert rows(parquet({"v": ["ab", "abc"]}, **delta), "a.parquet") == [["ab"], ["abc"]]
