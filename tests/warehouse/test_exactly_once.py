"""Races, kills and freezes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from dropflow.errors import MAX_TRIES
from dropflow.pipeline import steps
from dropflow.postgres import connect, connection, locks

ROWS = "n\n1\n2\n3\n"

IN_MID_COPY = """
import psycopg
write = psycopg.Copy.write
psycopg.Copy.write = lambda *arguments: (write(*arguments), signal.raise_signal(signal.{}))
"""
KILL_POINTS = {
    "in mid-copy": IN_MID_COPY.format("SIGKILL"),
    "before commit": "record = entries.record\nentries.record = lambda *a: die(record(*a))",
    "between commit and archive": "DiskStore.archive = die",
}


def run_at_once(orders, batches):
    with ThreadPoolExecutor(len(batches)) as pool:
        return list(pool.map(lambda batch: orders.run(*batch), batches))


def test_sixteen_files_at_once_into_no_table_some_adding_columns(orders):
    texts = (f"n,extra{n % 5}\n" + f"{n},x\n" * 200 if n % 2 else f"n\n{n}\n" for n in range(16))
    claims = [orders.claim(text, f"{number}.csv") for number, text in enumerate(texts)]
    run_at_once(orders, [[claim] for claim in claims])
    assert orders.states() == ["loaded"] * 16
    assert set(orders.columns()) == {"n", *(f"extra{number}" for number in range(5))}
    counts = orders.sql("SELECT n::int, count(*) FROM orders GROUP BY 1 ORDER BY 1")
    assert counts == [(number, 200 if number % 2 else 1) for number in range(16)]


def test_equal_files_at_once_load_once(orders):
    orders.load("n\n0\n")
    run_at_once(orders, [[orders.claim(ROWS, f"{number}.csv")] for number in range(8)])
    assert sorted(orders.states()) == ["duplicate"] * 7 + ["loaded"] * 2
    assert len(orders.rows("n")) == 4


@pytest.mark.parametrize(("mode", "kept"), [("append", range(30)), ("replace", [29])])
def test_workers_racing_on_one_batch_agree(orders, mode, kept):
    orders.configure(f"mode: {mode}\ntypes: {{n: integer}}")
    claims = [orders.claim(f"n\n{number}\n") for number in range(30)] + [orders.claim("n\nbad\n")]
    first, *others = ([(e.load_id, e.state) for e in batch] for batch in run_at_once(orders, [claims] * 3))
    assert others == [first, first]
    assert orders.states() == ["loaded"] * 30 + ["quarantined"]
    assert orders.rows("n") == [(number,) for number in kept]
    assert (len(orders.files_in("archive")), len(orders.files_in("quarantine"))) == (30, 1)


@pytest.mark.parametrize("point", KILL_POINTS)
def test_a_killed_load_retried_then_cleared_leaves_exact_counts(orders, point):
    claim = orders.claim(ROWS)
    assert orders.start_worker([claim], KILL_POINTS[point]).wait() == -signal.SIGKILL
    assert orders.states() == (["loaded"] if point == "between commit and archive" else [])
    retried, cleared = orders.run(claim), orders.run(claim)
    assert retried == cleared
    assert (orders.rows("n"), orders.states()) == ([("1",), ("2",), ("3",)], ["loaded"])
    assert (orders.files_in("archive"), orders.store.all_claimed()) == (["a.csv"], [])


def test_a_kill_on_the_way_to_quarantine_keeps_the_verdict(orders):
    orders.configure("types: {n: boolean}")
    claim = orders.claim(ROWS)
    assert orders.start_worker([claim], "DiskStore.quarantine = die").wait() == -signal.SIGKILL
    orders.configure("")
    orders.run(claim)
    assert (orders.states(), orders.files_in("quarantine"), orders.columns()) == (
        ["quarantined"],
        ["a.csv"],
        {},
    )


def test_a_file_that_kills_every_worker_is_quarantined_and_the_rest_load(orders):
    claims = [orders.claim("n\n1\n"), orders.claim("n\n2\n", "poison.csv"), orders.claim("n\n3\n")]
    sabotage = """
read = steps.shaped_parts
steps.shaped_parts = lambda file, name, *rest: die() if name == "poison.csv" else read(file, name, *rest)
"""
    exits = [orders.start_worker(claims, sabotage).wait() for _ in range(MAX_TRIES + 1)]
    assert exits == [-signal.SIGKILL] * MAX_TRIES + [0]
    assert "died 3 times" in orders.run(claims[1])[0].reason
    assert (orders.rows("n"), orders.files_in("quarantine")) == ([("1",), ("3",)], ["poison.csv"])


def test_a_worker_frozen_in_mid_copy_is_cut_off_and_adds_nothing_when_thawed(orders, monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_SECONDS", 0.2)
    monkeypatch.setitem(connection._SESSION_SETTINGS, "lock_timeout", "100ms")
    claim = orders.claim(ROWS)
    frozen = orders.start_worker([claim], IN_MID_COPY.format("SIGSTOP"))
    try:
        orders.wait_until("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'COPY%' AND state = 'active'")
        assert orders.run(claim)[0].state == "loaded"
        frozen.send_signal(signal.SIGCONT)
        assert frozen.wait(60) == 1
    finally:
        frozen.kill()
    assert (len(orders.rows("n")), orders.states()) == (3, ["loaded"])


def test_a_load_outwaits_a_holder_that_is_at_work(orders, monkeypatch):
    monkeypatch.setitem(connection._SESSION_SETTINGS, "lock_timeout", "20ms")
    orders.load("n\n0\n")
    claim = orders.claim(ROWS)
    with ThreadPoolExecutor() as pool, connect(orders.dsn) as holder:
        with locks.locked_transaction(holder, locks.feed_scope("orders"), exclusive=True):
            load = pool.submit(orders.run, claim)
            orders.wait_until(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' "
                "AND xact_start > backend_start + interval '200 ms'"
            )
        assert load.result()[0].state == "loaded"


def test_adding_a_column_gives_way_to_a_long_query(orders, monkeypatch):
    monkeypatch.setitem(connection._SESSION_SETTINGS, "lock_timeout", "50ms")
    orders.load(ROWS)
    claim = orders.claim("n,extra\n4,x\n")
    with psycopg.connect(orders.dsn) as reader:
        reader.execute("SELECT * FROM orders")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            orders.run(claim)
    assert orders.run(claim)[0].state == "loaded"


@pytest.mark.parametrize("start", ["n,v\n1,a\n2,", 'n,v\n1,a\n2,"'], ids=["looks whole", "looks bad"])
def test_a_file_that_grows_while_it_is_read_waits_again(orders, monkeypatch, start):
    orders.load("n,v\n0,z\n", "first.csv")
    claim = orders.claim(start)
    read = steps.shaped_parts

    def read_while_the_sender_returns(*arguments):
        with claim.path.open("a") as sender:
            try:
                yield from read(*arguments)
            finally:
                sender.write('b"\n' if start.endswith('"') else "b\n")

    with monkeypatch.context() as patch:
        patch.setattr(steps, "shaped_parts", read_while_the_sender_returns)
        assert (orders.run(claim), os.listdir(orders.waiting)) == ([], ["a.csv"])
    assert (orders.states(), orders.rows("v"), orders.run(claim)) == (["loaded"], [("z",)], [])
    orders.load()
    assert orders.rows("v") == [("z",), ("a",), ("b",)]
