import pytest

from dropflow.formats import text
from tests.unit.formats.reading import parquet, parts, reason, workbook

TYPED = {"types": {"qty": "integer"}, "required": "id"}
CONTENT = "id,qty\n1,5\n\n2,five\n3,6,extra\n4,7\n,x\n5,8\n"


@pytest.mark.parametrize("block_bytes", [8, 1000])
def test_faulty_rows_are_set_aside_up_to_the_limit(monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    [(part, found)] = parts(CONTENT, max_bad_rows=3, **TYPED)
    assert found == [["1", "5"], ["4", "7"], ["5", "8"]]
    assert [(row.line, row.cells, row.fits, row.rows_before) for row in part.set_aside] == [
        (4, ["2", "five"], True, 1),
        (5, ["3", "6", "extra"], False, 1),
        (7, [None, "x"], True, 2),
    ]
    assert part.set_aside[0].reason.startswith("Line 4, column qty: 'five'")


def test_one_more_refuses_the_file_with_all_its_faults():
    message = reason(CONTENT, max_bad_rows=2, **TYPED)
    assert message.startswith("Line 4")
    assert "`max_bad_rows`, which is 2" in message


def test_more_faults_than_a_reason_lists_are_all_set_aside():
    content = "id,qty\n1,1\n" + "".join(f"{number},x{number}\n" for number in range(1500))
    [(part, found)] = parts(content, max_bad_rows=1500, **TYPED)
    assert (found, len(part.set_aside), part.set_aside[-1].line) == ([["1", "1"]], 1500, 1502)
    assert "column qty" in reason(content, max_bad_rows=1499, **TYPED)


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.jsonl", '{"id": 1, "qty": 5}\n\n{"id": 2, "qty": "x"}', 3),
        ("a.xlsx", workbook(Data=[["id", "qty"], [1, 5], [2, "x"]]), 3),
        ("a.parquet", parquet({"id": [1, 2], "qty": ["5", "x"]}), 2),
    ],
    ids=["json", "sheet", "parquet"],
)
def test_every_format_gives_the_row_s_number(name, content, line):
    [(part, found)] = parts(content, name, max_bad_rows=1, **TYPED)
    assert (found, [row.line for row in part.set_aside]) == ([["1", "5"]], [line])


@pytest.mark.parametrize("rest", ["Page 1 of 2\n", '2,"open\n3,4\n'])
def test_a_doubt_or_broken_quoting_is_never_set_aside(rest):
    assert "ine 3" in reason("id,qty\n1,5\n" + rest, max_bad_rows=9, **TYPED)
