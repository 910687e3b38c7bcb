"""dropflow.changes: the ledger in commit order."""

import threading
from concurrent.futures import ThreadPoolExecutor

from dropflow.cli import main
from dropflow.ledger import entries


def changes(orders, after=0):
    return orders.sql(
        f"SELECT position, load_id, change FROM dropflow.changes WHERE position > {after} ORDER BY 1"
    )


def test_a_reader_misses_no_load_that_commits_after_a_later_one(orders, monkeypatch):
    orders.load("n\n0\n")
    slow, quick = orders.claim("n\n1\n", "slow.csv"), orders.claim("n\n2\n", "quick.csv")
    record, recorded, may_commit = entries.record, threading.Event(), threading.Event()

    def record_and_linger(connection, new):
        record(connection, new)
        if new[0].name == "slow.csv":
            recorded.set()
            assert may_commit.wait(60)

    monkeypatch.setattr(entries, "record", record_and_linger)
    with ThreadPoolExecutor() as pool:
        lingering = pool.submit(orders.run, slow)
        assert recorded.wait(60)
        [later] = orders.run(quick)
        position, last_seen, _ = changes(orders)[-1]
        may_commit.set()
    [earlier] = lingering.result()
    assert earlier.load_id < later.load_id == last_seen
    assert [change[1:] for change in changes(orders, position)] == [(earlier.load_id, "loaded")]


def test_every_way_that_rows_come_and_go_is_there(orders):
    orders.load("n,v\n1,cu")
    orders.load("t\n")
    assert main(["unload", str(orders.load("n,v\n2,x\n", "b.csv").load_id)]) == 0
    orders.load("n,v\n1,cu", "c.csv")
    orders.configure("mode: replace")
    orders.load("n,v\n3,x\n", "d.csv")
    assert sorted(change[1:] for change in changes(orders)[:3]) == [
        (1, "loaded"),
        (1, "shortened"),
        (2, "loaded"),
    ]
    assert [change[1:] for change in changes(orders)[3:6]] == [
        (3, "loaded"),
        (3, "unloaded"),
        (4, "duplicate"),
    ]
    assert sorted(change[1:] for change in changes(orders)[6:]) == [
        (1, "superseded"),
        (2, "superseded"),
        (5, "loaded"),
    ]
