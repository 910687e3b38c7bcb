from datetime import timedelta

import pytest

from dropflow.overview import glance_at
from dropflow.postgres import connect
from dropflow.warehouse.overview import PAGE_ENTRIES, find_record, first_rows, rows_over_time, search
from tests.warehouse.conftest import dsn, orders, postgres  # noqa: F401


@pytest.fixture
def rig(orders):  # noqa: F811
    return orders


@pytest.fixture
def connection(rig):
    with connect(rig.dsn) as connection:
        yield connection


def test_pages_hold_every_entry_once_newest_first(rig, connection):
    ids = [rig.load(f"a\n{number}\n").load_id for number in range(PAGE_ENTRIES + 1)]
    first = search(connection, ["orders"])
    second = search(connection, ["orders"], before=first.older)
    assert [record.load_id for record in first.records + second.records] == ids[::-1]
    assert second.older is None


def test_search_is_for_plain_text_in_names_and_reasons(rig, connection):
    rig.load("a\n1\n", "100%.csv")
    rig.load("a\n1\n", "Copy.csv")
    rig.load("a\n2\n", "other.csv")

    def names(feed="orders", **wanted):
        return [record.name for record in search(connection, [feed], **wanted).records]

    assert names(text="COPY") == names(state="duplicate") == ["Copy.csv"]
    assert names(text="%") == ["Copy.csv", "100%.csv"]
    assert names(text="_") == names(feed="another") == []


def test_first_rows_are_the_files_own_with_long_cells_cut(rig, connection):
    rig.load("a,b\nearlier,file\n")
    loaded = rig.load("a,b\n" + "".join(f"{number},{'x' * 300}\n" for number in range(30)))
    record = find_record(connection, loaded.load_id)
    sample = first_rows(connection, record)
    assert sample.columns == ["a", "b"]
    assert sample.rows == [(str(number), "x" * 200 + "…") for number in range(20)]
    rig.sql("DROP TABLE orders")
    assert first_rows(connection, record).rows == []


def test_rows_fall_in_the_period_they_were_loaded_in(rig, connection):
    for text, age in (("a\n1\n", "0"), ("a\n2\n3\n", "150 minutes"), ("a\n4\n", "5 hours")):
        load_id = rig.load(text).load_id
        rig.sql(f"UPDATE dropflow.files SET finished_at = now() - interval '{age}' WHERE load_id = {load_id}")
    assert rows_over_time(connection, timedelta(hours=1), 4)["orders"] == [0, 2, 0, 1]


def test_a_glance_counts_each_stage_and_reports_wrong_settings(rig, connection):
    for text in ("a,b\n1,2\n", "a,b\n1,2\n", "a,b\n1,2\n3,4,5\n"):
        rig.load(text)
    rig.claim("a\n5\n")
    for name in ("waiting.csv", "unfinished.part"):
        (rig.folder.places.waiting / name).write_text("a\n6\n")
    [glance] = glance_at(connection, [rig.feed])
    assert (glance.waiting, glance.loading, glance.loaded, glance.duplicate, glance.quarantined) == (1,) * 5
    assert glance.problem is None
    rig.configure("mode: sideways")
    assert "sideways" in glance_at(connection, [rig.feed])[0].problem
