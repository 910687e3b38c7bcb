"""The default mode, and what every mode shares."""

import csv
import hashlib
import io
import itertools

import psycopg
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dropflow.errors import SettingsError
from dropflow.ledger.reports import loaded_in_run
from dropflow.postgres import connect
from tests.warehouse.rig import Rig


def test_rows_and_their_ledger_entry(orders):
    text = "Zip,Town\n00501,Holtsville\n02134,\n"
    entry = orders.load(text)
    assert (entry.name, entry.state, entry.rows, entry.reason, entry.load_id) == (
        "a.csv",
        "loaded",
        2,
        None,
        1,
    )
    assert orders.rows("zip", "town", "_load_id", "_row") == [
        ("00501", "Holtsville", 1, 1),
        ("02134", None, 1, 2),
    ]
    assert orders.sql(
        "SELECT feed, sha256, bytes, dag_id, run_id, map_index, arrived_at < finished_at FROM dropflow.files"
    ) == [("orders", hashlib.sha256(text.encode()).hexdigest(), len(text), "feed_orders", "run-1", 0, True)]
    assert (orders.files_in("processing"), orders.files_in("archive")) == ([], ["a.csv"])


def test_content_not_name_makes_a_duplicate(orders, dsn):
    orders.load("a\n1\n")
    assert orders.load("a\n2\n").state == "loaded"
    assert orders.load("a\n1\n", "b.csv").reason == "The same content as load 1 (a.csv)."
    assert orders.load("a\n1\n", "b.pdf").state == "duplicate"
    assert Rig("other", dsn).load("a\n1\n").state == "loaded"
    assert orders.sql("SELECT duplicate_of FROM dropflow.files WHERE state = 'duplicate'") == [(1,), (1,)]
    assert orders.rows("a") == [("1",), ("2",)]
    with connect(dsn) as connection:
        assert loaded_in_run(connection, "orders", "run-1") == (2, 2)
        assert loaded_in_run(connection, "orders", "run-2") == (0, 0)


def test_columns_match_by_name(orders):
    orders.run(orders.claim("a,b\n1,2\n"), orders.claim("C,B,A\n3,4,5\n"), orders.claim("c,b\n6,7\n"))
    assert orders.rows("a", "b", "c") == [("1", "2", None), ("5", "4", "3"), (None, "7", "6")]


def test_a_bad_file_leaves_nothing_behind_and_stops_no_other(orders):
    orders.configure("types: {n: integer}")
    late_fault = "n,extra\n" + "1,some text\n" * 200_000 + "oops,x\n"
    assert orders.load(late_fault).state == "quarantined"
    assert orders.columns() == {}

    outcomes = orders.run(orders.claim("n\n1\n"), orders.claim(late_fault, "bad.csv"), orders.claim("n\n2\n"))
    assert [outcome.state for outcome in outcomes] == ["loaded", "quarantined", "loaded"]
    assert (orders.columns(), orders.rows("n")) == ({"n": "int8"}, [(1,), (2,)])
    [note] = orders.feed.folder.places.quarantine.rglob("bad.csv*.txt")
    assert "oops" in outcomes[1].reason
    assert note.read_text() == f"{outcomes[1].reason}\n"


def test_rows_are_numbered_through_many_batches(orders):
    count = 150_000
    assert orders.load("n,text\n" + "".join(f"{n + 1},{'x' * 40}\n" for n in range(count))).rows == count
    assert orders.sql("SELECT count(DISTINCT _row) FROM orders WHERE n::bigint = _row") == [(count,)]


def test_cells_reach_the_table_as_written(orders):
    orders.configure("separator: comma\nheader_row: 1")
    numbers = itertools.count()
    cell = st.lists(st.sampled_from(["\\.", "\\N", "\n", "\r", '"', ",", "%s", "'", "é", "\\", " x"])).map(
        "".join
    )

    @settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(cell, min_size=1, max_size=10))
    @example(["\\.", "a\n\\.\nb", "\\N", "NULL", ""])
    def check(cells):
        text = io.StringIO()
        number = next(numbers)
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
            [("cell", "n"), *((each, number) for each in cells)]
        )
        load_id = orders.load(text.getvalue()).load_id
        stored = orders.sql(f"SELECT cell FROM orders WHERE _load_id = {load_id} ORDER BY _row")
        assert stored == [(each or None,) for each in cells]

    check()


def test_any_folder_name_gets_a_table_of_its_own(dsn):
    names = ["Orders", "orders", 'a"; DROP TABLE orders; --', "100%s {x}", "pg_class", "incoming"]
    names += ["_orders", "語" * 30 + "a", "語" * 30 + "b"]
    feeds = [Rig(name, dsn) for name in names]
    for number, feed in enumerate(feeds):
        feed.load(f"select,n\nx,+{number}\n")
        feed.configure("mode: merge\nkey: select\ntypes: {n: integer}")
        feed.load("select,n\ny,99\n")
    assert [feed.rows("n") for feed in feeds] == [[(number,), (99,)] for number in range(len(names))]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE orders (a text)",
        "CREATE TABLE orders (a text, _load_id bigint, _row bigint)",
        "CREATE VIEW orders AS SELECT 'x' AS a",
        "CREATE TYPE orders AS ENUM ('x')",
    ],
)
def test_what_dropflow_did_not_make_is_not_touched(orders, statement):
    orders.sql(statement)
    with pytest.raises(SettingsError, match="did not make"):
        orders.load("a\n1\n")
    assert (orders.files_in("processing"), orders.states()) == (["a.csv"], [])


@pytest.mark.parametrize("statement", ["DROP TABLE orders", "ALTER TABLE orders RENAME TO kept"])
def test_files_load_anew_once_their_table_is_gone(orders, statement):
    orders.load("a\n1\n")
    orders.load("a\n2\n")
    orders.sql(statement)
    assert [orders.load(f"a\n{n}\n").state for n in (1, 2, 2)] == ["loaded", "loaded", "duplicate"]
    assert orders.rows("a") == [("1",), ("2",)]


def wide(prefix, columns, cell):
    return ",".join(f"{prefix}{n}" for n in range(columns)) + "\n" + ",".join([cell] * columns) + "\n"


def test_postgress_limits_are_the_files_fault(orders):
    assert "row is too big" in orders.load(wide("a", 900, "twenty characters ok")).reason
    assert orders.load(wide("a", 900, "1")).state == "loaded"
    assert "at most 1600 columns" in orders.accept(orders.load(wide("b", 900, "1"), "b.csv")).reason
    assert len(orders.columns()) == 900


def test_so_is_breaking_a_rule_that_a_user_put_on_the_table(orders):
    orders.load("a,b\n1,x\n")
    orders.sql("ALTER TABLE orders ADD UNIQUE (a), ALTER b TYPE varchar(3)")
    assert "Key (a)=(1) already exists" in orders.load("a,b\n1,y\n").reason
    assert 'column b: "long"' in orders.load("a,b\n2,long\n").reason
    assert orders.states() == ["loaded", "quarantined", "quarantined"]


def test_a_bad_moment_quarantines_nothing(orders):
    claim = orders.claim("a\n1\n")
    working, orders.dsn = orders.dsn, f"{orders.dsn} dbname=away"
    with pytest.raises(psycopg.OperationalError):
        orders.run(claim)
    orders.dsn = working
    assert orders.run(claim)[0].state == "loaded"
