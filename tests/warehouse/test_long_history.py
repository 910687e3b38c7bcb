"""A load reads a few of the ledger's entries, however many its feed has."""

import pytest

from dropflow.pipeline.loading import load_batch
from tests.warehouse.rig import ORIGIN

ENTRIES = 3_000
# Copies of the first real entry, each earlier than the last. What fills the braces is SQL.
_ADD_HISTORY = """
    INSERT INTO dropflow.files (feed, name, claim_key, state, mode, rows, bytes, sha256, ends_line, settings,
                                columns, arrived_at, seen_at, began_at, superseded_by)
    SELECT {feed}, {name}, {feed} || n, state, mode, rows, bytes, md5(n::text), ends_line, settings,
           columns, place, place, place, {superseded}
    FROM dropflow.files, generate_series(1, {count}) AS n,
         LATERAL (SELECT began_at - interval '1 day' - n * interval '1 minute') AS earlier (place)
    WHERE load_id = 1;
"""
_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'files'"
# The settings, and whether each load takes the place of the one before.
FEEDS = {
    "append": ("", False),
    "resend": ("resend: replace", True),
    "merge": ("{mode: merge, key: id}", False),
    "replace": ("mode: replace", True),
    "replace with a key": ("{mode: replace, key: id}", True),
    "replace_by": ("replace_by: [id]", False),
}


def entries_read(orders, content, name):
    claim = orders.claim(content, name)
    with orders.warehouses() as warehouses:

        def total():
            warehouses.main.execute("SELECT pg_stat_force_next_flush()")
            return warehouses.main.execute(_READ).fetchone()[0]

        before = total()
        load_batch(orders.feed, [claim.key], warehouses, ORIGIN)
        return total() - before


@pytest.mark.parametrize("beside_another_feed", [False, True])
@pytest.mark.parametrize("names", ["n || '.csv'", "name"])
@pytest.mark.parametrize("kind", FEEDS)
def test_a_load_does_not_read_its_feeds_history(orders, kind, names, beside_another_feed):
    settings, supersedes = FEEDS[kind]
    orders.configure(settings)
    orders.load("id,v\n1,a\n")
    history = _ADD_HISTORY.format(
        feed="feed", name=names, superseded="load_id" if supersedes else "NULL", count=ENTRIES
    )
    if beside_another_feed:  # whose loads are all in effect, which misleads the planner
        history += _ADD_HISTORY.format(feed="'other'", name="n", superseded="NULL", count=4 * ENTRIES)
    orders.sql(f"{history} ANALYZE dropflow.files")

    files = {
        "a new name": ("id,v\n2,b\n", "b.csv"),
        "the same name": ("id,v\n3,c\n", "a.csv"),
        "grown": ("id,v\n3,c\n4,d\n", "a.csv"),
        "a duplicate": ("id,v\n3,c\n4,d\n", "c.csv"),
        "no line end": ("id,v\n5,e", "d.csv"),
    }
    read = {case: entries_read(orders, *file) for case, file in files.items()}
    assert {case: count for case, count in read.items() if count > ENTRIES / 10} == {}
    assert orders.states()[-5:-1] == ["loaded", "loaded", "loaded", "duplicate"]
