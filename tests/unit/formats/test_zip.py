import gzip

import pytest

from dropflow.formats import limits
from tests.unit.formats.reading import cured, notes, parts, reason, workbook, zipped

CSV = "id,name\n1,Kim\n"


def test_each_file_is_a_part_in_the_order_of_the_names():
    members = {
        "b/2.jsonl": '{"id": 2}',
        "a.csv.gz": gzip.compress(CSV.encode()),
        "c.xlsx": workbook(Data=[["id"], [3]]),
        **dict.fromkeys(["b/", "__MACOSX/._a.csv", "b/.DS_Store", "Thumbs.db"], ""),
    }
    assert [found for _, found in parts(zipped(members), "a.ZIP")] == [[["1", "Kim"]], [["2"]], [["3"]]]


def test_notes_faults_and_cures_name_the_member():
    assert notes(zipped({"a.csv": "Staff list\n\n" + CSV}), "a.zip").startswith("In 'a.csv': Left out line 1")
    assert reason(zipped({"a.csv": CSV, "b.csv": CSV + "2,x,y\n"}), "a.zip").startswith(
        "In 'b.csv' of the zip: Line 3"
    )
    assert cured(zipped({"a.csv": "id,name\n1,Zoé\n".encode("cp1252")}), "a.zip")[1] == [["1", "Zoé"]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zipped({}), "no file"),
        (zipped({"a.csv": CSV, "b.pdf": "%PDF-1"}), "'b.pdf'"),
        (zipped({"a.zip": zipped({"a.csv": CSV})}), "zip within a zip"),
        (zipped({"a.csv": CSV})[:-30], "cut short"),
        (zipped({f"{number}.csv": "" for number in range(1001)}), "limit is 1,000"),
    ],
    ids=["empty", "other kind", "nested", "cut", "many"],
)
def test_a_zip_loads_whole_or_not_at_all(content, said):
    assert said in reason(content, "a.zip")


def test_a_zip_that_unpacks_hugely_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACK_ALLOWANCE", limits.MIB)
    large = (CSV + "2,Lou\n" * 100_000).encode()
    assert "unpacks to more" in reason(zipped({"a.csv": large, "b.csv": large}), "a.zip")
    packed = {f"{number}.csv.gz": gzip.compress(large) for number in range(3)}
    assert "unpacks to more" in reason(zipped(packed), "a.zip")
