import pytest

from dropflow.formats import limits, text
from tests.unit.formats.reading import read, reason, rows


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
