"""Replace and merge, and moving between modes."""

import itertools

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dropflow.errors import SettingsError
from tests.warehouse.rig import Rig

MODES = {"append": "mode: append", "replace": "mode: replace", "merge": "mode: merge\nkey: id"}
A, B = "id,v\n1,a\n", "id,v\n1,b\n"


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_b_a_ends_with_a(orders, mode):
    orders.configure(MODES[mode])
    outcomes = orders.run(*[orders.claim(text) for text in (A, B, A, A)][::-1])
    assert [outcome.state for outcome in outcomes] == ["loaded", "loaded", "loaded", "duplicate"]
    assert orders.rows("v") == [("a",)]


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_claim_left_by_a_failed_run_goes_before_later_ones(orders, mode):
    orders.configure("mode: nonsense")
    first = orders.claim(A)
    with pytest.raises(SettingsError):
        orders.run(first)
    orders.configure(MODES[mode])
    orders.run(orders.claim(B))
    orders.run(first)
    assert (orders.rows("v"), orders.states()) == ([("b",)], ["loaded", "loaded"])


def test_a_reader_keeps_the_old_rows_and_does_not_hold_up_a_replace(orders):
    orders.configure(MODES["replace"])
    orders.load(A)
    with psycopg.connect(orders.dsn) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert reader.execute("SELECT v FROM orders").fetchall() == [("a",)]
        orders.load(B)
        assert reader.execute("SELECT v FROM orders").fetchall() == [("a",)]
    assert orders.rows("v") == [("b",)]


def test_a_bad_file_replaces_nothing_and_a_bare_header_empties_the_table(orders):
    orders.configure("mode: replace\ntypes: {id: integer}")
    orders.load(A)
    assert orders.load("id,v\nx,b\n").state == "quarantined"
    assert orders.rows("v") == [("a",)]
    orders.load("id,v\n")
    assert orders.rows("v") == []


def test_merge_replaces_whole_rows_by_their_typed_key(orders):
    orders.configure("mode: merge\nkey: [shop, id]\ntypes: {id: integer}")
    orders.load("shop,id,v\nx,1,old\ny,1,kept\n")
    orders.sql("ALTER TABLE orders ADD UNIQUE (shop, id)")
    assert orders.load("id,shop,w\n01,x,new\n2,x,added\n").rows == 2
    assert orders.rows("shop", "id", "v", "w") == [
        ("y", 1, "kept", None),
        ("x", 1, None, "new"),
        ("x", 2, None, "added"),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id,v\n7,a\n8,b\n7,c\n", "rows 1 and 3 have the same key (id = '7')"),
        ("id,v\n7,a\n,b\n", "empty"),
        ("v,w\na,b\n", "no column id"),
    ],
)
def test_merge_refuses_rows_it_cannot_tell_apart(orders, text, reason):
    orders.configure(MODES["merge"])
    orders.load(A)
    assert reason in orders.load(text).reason
    assert orders.rows("v") == [("a",)]


def test_the_keys_index_follows_the_settings(orders):
    query = "SELECT substring(indexdef FROM 'btree.*') FROM pg_indexes WHERE tablename = 'orders'"
    steps = [(MODES["merge"], {"btree (id)"}), ("mode: merge\nkey: v", {"btree (v)"}), ("", set())]
    for number, (yaml, expected) in enumerate(steps):
        orders.configure(yaml)
        orders.load(f"id,v\n{number},{number}\n")
        assert {index for (index,) in orders.sql(query) if index} == expected


def test_a_long_batch_of_merges_can_change_the_table_as_it_goes(orders):
    orders.configure(MODES["merge"])
    orders.run(*[orders.claim(f"id,c{number // 8}\n1,{number}\n") for number in range(20)])
    assert orders.rows("c0", "c2") == [(None, "19")]


def test_any_run_of_files_and_modes_ends_as_a_model_does(dsn):
    numbers = itertools.count()
    files = [[("1", "a")], [("1", "b"), ("2", "b")], [("3", "c")]]

    @settings(derandomize=True, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.sampled_from(list(MODES)), st.sampled_from(files)), min_size=4, max_size=7))
    def check(steps):
        feed = Rig(f"feed{next(numbers)}", dsn)
        table, seen = [], []
        for mode, rows in steps:
            feed.configure(MODES[mode])
            feed.load("id,v\n" + "".join(f"{key},{value}\n" for key, value in rows))
            if mode == "replace":
                table, seen = rows, []
            elif mode == "merge":
                table = [row for row in table if row[0] not in dict(rows)] + rows
            elif rows not in seen:
                table = table + rows
            seen.append(rows)
            assert sorted(feed.rows("id", "v")) == sorted(table)

    check()
