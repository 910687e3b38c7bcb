from datetime import timedelta

import pytest

from dropflow.ledger.reports import PAGE_ENTRIES, rows_over_time, search
from dropflow.monitor.snapshot import snapshot
from dropflow.postgres import connect
from dropflow.warehouse.stored_rows import first_rows
from dropflow.warehouse.tables import Target, describe
from tests.warehouse.conftest import dsn, orders  # noqa: F401


@pytest.fixture
def rig(orders):  # noqa: F811
    return orders


@pytest.fixture
def connection(rig):
    with connect(rig.dsn) as connection:
        yield connection


@pytest.fixture
def warehouses(rig):
    with rig.warehouses() as warehouses:
        yield warehouses


def test_pages_hold_every_entry_once_newest_first(rig, connection):
    ids = [rig.load(f"a\n{number}\n").load_id for number in range(PAGE_ENTRIES + 1)]
    first = search(connection, ["orders"])
    second = search(connection, ["orders"], before=first.older)
    assert [entry.load_id for entry in first.entries + second.entries] == ids[::-1]
    assert second.older is None


def test_search_is_for_plain_text_in_names_and_reasons(rig, connection):
    rig.load("a\n1\n", "100%.csv")
    rig.load("a\n1\n", "Copy.csv")
    rig.load("a\n2\n", "other.csv")

    def names(feed="orders", **wanted):
        return [entry.name for entry in search(connection, [feed], **wanted).entries]

    assert names(text="COPY") == names(state="duplicate") == ["Copy.csv"]
    assert names(text="%") == ["Copy.csv", "100%.csv"]
    assert names(text="_") == names(feed="another") == []


def test_first_rows_are_the_files_own_with_long_cells_cut(rig, connection):
    rig.load("a,b\nearlier,file\n")
    loaded = rig.load("a,b\n" + "".join(f"{number},{'x' * 300}\n" for number in range(30)))

    def first():
        table = describe(connection, Target("orders"), "", is_ours=True)
        return first_rows(connection, table, loaded.load_id, after_row=0, at_most=loaded.rows)

    sample = first()
    assert sample.columns == ["a", "b"]
    assert sample.rows == [(str(number), "x" * 200 + "…") for number in range(20)]
    rig.sql("DROP TABLE orders")
    assert first().rows == []


def test_rows_fall_in_the_period_they_were_loaded_in(rig, connection):
    for text, age in (("a\n1\n", "0"), ("a\n2\n3\n", "150 minutes"), ("a\n4\n", "5 hours")):
        load_id = rig.load(text).load_id
        rig.sql(f"UPDATE dropflow.files SET finished_at = now() - interval '{age}' WHERE load_id = {load_id}")
    assert rows_over_time(connection, timedelta(hours=1), 4)["orders"] == [0, 2, 0, 1]


def test_a_snapshot_counts_each_stage_and_reports_wrong_settings(rig, warehouses):
    for text in ("a,b\n1,2\n", "a,b\n1,2\n", "a,b\n1,2\n3,4,5\n"):
        rig.load(text)
    rig.claim("a\n5\n")
    for name in ("waiting.csv", "unfinished.part"):
        (rig.waiting / name).write_text("a\n6\n")
    [state] = snapshot(warehouses, [rig.feed])
    assert (state.waiting, state.loading, state.loaded, state.duplicate, state.quarantined) == (1,) * 5
    assert state.problem is None
    rig.configure("mode: sideways")
    assert "sideways" in snapshot(warehouses, [rig.feed])[0].problem
