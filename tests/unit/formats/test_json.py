import random

import pytest

from dropflow.errors import BadFile
from dropflow.formats import json_flat, limits, text
from tests.unit.formats.reading import cured, parts, read, reason, rows


@pytest.mark.parametrize(
    "content",
    [
        '{"Id": 1}\r\n\r\n{"late": true, "ID": 2}',
        '[{"Id": 1}, {}, {"late": true, "id": 2}]\n',
        '\ufeff{\n "id": 1,\n "late": null\n}\n{\n "id": 2,\n "late": true\n}',
    ],
)
def test_lines_and_arrays_give_the_same_rows(content):
    assert read(content, "a.json") == (["id", "late"], [["1", None], ["2", "true"]])


def test_numbers_stay_as_written_at_any_depth():
    content = '{"a": 0.10, "b": 1E5, "c": 98765432109876543210, "d": {"é": [1.50, "x", null]}, "e": ""}'
    assert rows(content, "a.jsonl") == [
        ["0.10", "1E5", "98765432109876543210", '{"é":[1.50,"x",null]}', None]
    ]


def test_keys_that_differ_in_case_within_an_object_stay_apart():
    assert rows('{"a": 1, "A": 2}\n{"A": 3}', "a.jsonl") == [["1", "2"], [None, "3"]]


def test_an_empty_array_has_no_rows():
    assert read("[]", "a.json") == ([], [])
    assert read("[]", "a.json", mode="merge", key=("id",)) == (["id"], [])


def test_declared_types_respect_what_json_already_knows():
    types = {"n": "numeric", "j": "json"}
    content = '{"n": 1.234, "j": "x"}\n{"n": "1.234", "j": [1]}'
    assert rows(content, "a.jsonl", types=types, decimal_mark=",") == [["1.234", '"x"'], ["1234", "[1]"]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", ["empty"]),
        ('{"a": 1}\n{"a": 2,}\n', ["Line 2"]),
        ('{"a": 1}\n{"a": "cut', ["Line 2", "cut short"]),
        ('[{"a": 1},\n{"a": 2}', ["Line 2", "end of the file"]),
        ('[{"a": 1}]\n[{"a": 2}]', ["Line 2", "goes on"]),
        ("[1, 2]", ["an object"]),
        ('{"a": 1}\n{"a": 1, "a": 2}', ["line 2", "'a' twice"]),
        ('{"a": 1}\n{"b": "\\u0000"}', ["Line 2", "'b'", "cannot store"]),
        ('{"b": ["\\ud800"]}', ["Line 1", "surrogate"]),
        ('{"a": 1}\n\n{"a": "x"}', ["Line 3", "column a", "'x'"]),
        pytest.param('{"b":' + "[" * 1200 + "]" * 1200 + "}", ["too deeply"], id="deep"),
        pytest.param('{"b":' + "[" * 200_000, ["too deeply"], id="deeper"),
    ],
)
def test_the_reason_says_where(monkeypatch, content, said):
    monkeypatch.setattr(text, "BLOCK_BYTES", 7)
    message = reason(content, "a.json", types={"a": "integer"})
    assert all(part in message for part in said), message


def test_limits(monkeypatch):
    assert "limit is 1,500" in reason("".join(f'{{"k{n}": 1}}\n' for n in range(2000)), "a.jsonl")
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", limits.MIB)
    assert "longer than the limit" in reason('{"a": "' + "x" * 3 * limits.MIB + '"}', "a.json")


ROWS = '[{"id": 1, "sum": 0.10}, {"id": 2, "sum": null}]'
CLEAN = (["id", "sum"], [["1", "0.10"], ["2", None]])


def test_a_wrapper_with_nothing_else_gives_its_rows(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 5)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 40)  # the wrapper is longer than a row may be
    assert read(f'{{"orders": {ROWS}}}', "a.json") == read(f'{{"a": {{"b": {ROWS}}}}}', "a.json") == CLEAN
    assert read('{"orders": []}', "a.json") == ([], [])
    assert cured(f'{{"orders": {ROWS}}}', "a.jsonl") == CLEAN  # by its name, it could be one row


@pytest.mark.parametrize(
    "content",
    [
        f'{{"count": 12345, "items": {ROWS}, "next": null}}',
        f'{{"page": {{"n": 1}}, "data": {{"total": 2, "orders": {ROWS}}}}}',
        f'{{"links": [{{}}, {{}}, {{}}], "results": {ROWS}}}',
        f'{{"page": 1, "data": {ROWS}}}\n{{"page": 2, "data": []}}',
    ],
)
def test_a_wrapper_with_other_values_is_asked_about(monkeypatch, content):
    monkeypatch.setattr(text, "BLOCK_BYTES", 3)
    assert "rows_at" in reason(content, "a.json")
    assert cured(content, "a.json") == CLEAN


def test_a_row_may_hold_a_list_of_objects():
    order = f'{{"order_id": 7, "items": {ROWS}}}\n'
    assert len(rows(order, "a.jsonl")) == len(rows(order, "a.json", rows_at=".")) == 1
    assert len(rows(order * 2, "a.json")) == 2
    assert rows('{"id": 7, "tags": ["a"], "size": {"w": 1}}', "a.json") == [["7", '["a"]', '{"w":1}']]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"id": {"0": 1, "1": 2}, "sum": {"0": 3, "1": 4}}', "by column"),
        ('{"id": [1, 2], "sum": [3, 4]}', "by column"),
        ('{"columns": ["id"], "index": [0, 1], "data": [[1], [2]]}', "by column"),
        ('{"error": {"code": 401}}', "server's error"),
        ('{"status": 503, "message": "later"}', "server's error"),
    ],
)
def test_other_objects_are_not_one_row(content, said):
    assert said in reason(content, "a.json")


def test_a_wrapper_without_the_stated_key():
    assert "no key 'data'" in reason('{"error": "no"}', "a.json", rows_at="data")


def test_the_quick_way_for_flat_lines_gives_what_the_decoder_gives(monkeypatch):
    values = ['"x"', '""', '"a, "', '"a,"', '", \\"b\\": "', '"\\u00e9\\n"', '"é"', '"null"', '"1.5"', "null"]
    values += ["true", "false", "0.10", "-0", "1E5", "7"]
    odd = ["[1.0]", '"\\ud800"', '"\\u0000"', "01", '1, "a": 2', '1, "z": 2', '"\x01"', "NaN"]
    chance, quick = random.Random(3), 0
    for _ in range(250):
        colon, comma, end = (
            chance.choice([":", ": "]),
            chance.choice([",", ", "]),
            chance.choice(["\n", "\r\n"]),
        )
        kinds = [chance.sample(values, 2) + chance.sample(odd, chance.random() < 0.1) for _ in "abc"]
        members = (
            (f'"{key}"{colon}{chance.choice(kind)}' for key, kind in zip("abc", kinds, strict=True))
            for _ in range(9)
        )
        content = "".join("{" + comma.join(each) + "}" + end for each in members)
        settings = chance.choice(
            [{}, {"types": {"a": "json"}}, {"types": {"b": "numeric"}, "decimal_mark": ","}]
        )
        monkeypatch.setattr(text, "BLOCK_BYTES", chance.choice([100, 1000]))
        results = []
        for least in (10**9, 0):
            monkeypatch.setattr(json_flat, "_LEAST_BYTES", least)
            try:
                [(part, found)] = parts(content, "a.jsonl", **settings)
                results.append((part.columns, found, part.native_columns()))
            except BadFile:
                results.append(None)
        assert results[0] == results[1], content
        quick += bool(results[1] and json_flat._shape(content.encode()))
    assert quick > 100


def test_a_late_fault_in_flat_lines_is_located():
    content = '{"a": 1}\n' * 5000 + '{"a": "x"}\n' * 2
    assert "Line 5001 (object 5001), column a" in reason(content, "a.jsonl", types={"a": "integer"})
