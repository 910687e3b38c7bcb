"""Small appended files share transactions, and each must still end as it would alone."""

import gzip
import random
import signal

import pytest

from dropflow.ledger.history import History
from dropflow.pipeline.incoming import Incoming


def claim_all(orders, texts):
    return [orders.claim(text, f"{number}.csv") for number, text in enumerate(texts)]


def transactions(orders):
    return orders.sql("SELECT count(DISTINCT xmin::text) FROM dropflow.files")[0][0]


def test_many_small_files_take_few_transactions(orders):
    orders.run(*claim_all(orders, (f"n\n{number}\n{number}\n" for number in range(150))))
    assert transactions(orders) == 3
    joined = orders.sql("SELECT name, n, _row FROM orders JOIN dropflow.files ON load_id = _load_id")
    assert sorted(joined) == sorted((f"{n}.csv", str(n), row) for n in range(150) for row in (1, 2))


def test_the_files_that_make_a_table_are_opened_once(orders, monkeypatch):
    opened, real = [], Incoming.open
    monkeypatch.setattr(Incoming, "open", lambda file, stack: opened.append(file) or real(file, stack))
    orders.run(*claim_all(orders, (f"n\n{number}\n" for number in range(5))))
    assert len(opened) == 5


def test_a_feed_that_the_statistics_do_not_know_looks_names_up_without_reading_its_entries(orders):
    orders.load("n\n0\n")
    add_entries = """
        INSERT INTO dropflow.files
            (feed, name, claim_key, state, mode, rows, bytes, arrived_at, seen_at, began_at)
        SELECT '{0}', n || '.csv', '{0}' || n, 'loaded', 'append', 1, 1, now(), now(), now()
        FROM generate_series(1, {1}) AS n;
    """
    orders.sql("ALTER TABLE dropflow.files SET (autovacuum_enabled = off)")
    orders.sql(
        add_entries.format("other", 3_000) + "ANALYZE dropflow.files;" + add_entries.format("newer", 300)
    )
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'files'"
    with orders.warehouses() as warehouses, (ledger := warehouses.main).transaction():
        assert History(ledger, "newer", "").names_seen_before(["7.csv", "new.csv"]) == {"7.csv"}
        assert ledger.execute(read).fetchone()[0] < 10


@pytest.mark.parametrize("seed", range(3))
def test_a_mixed_batch_ends_as_its_files_would_one_by_one(orders, seed):
    kinds = ["a,b\n{0},x\n", "b,a\ny,{0}\n", "a\n{0}\n", "a,c\n{0},z\n", "a,b\n{0},x,surplus\n", "a,b\n"]
    chooser = random.Random(seed)
    texts = ["a,b,c\nfirst,x,z\n"] + [chooser.choice(kinds).format(chooser.randrange(8)) for _ in range(40)]

    def contents():
        query = """
            SELECT name, state, rows, _row, a, b, c FROM dropflow.files LEFT JOIN orders ON load_id = _load_id
        """
        return sorted(orders.sql(query), key=str)

    for claim in claim_all(orders, texts):
        orders.run(claim)
    one_by_one = contents()
    orders.sql("DROP TABLE orders; DELETE FROM dropflow.files")
    orders.run(*claim_all(orders, texts))
    assert contents() == one_by_one
    assert transactions(orders) < len(texts)


def test_a_file_that_postgres_refuses_takes_no_other_with_it(orders):
    orders.load("n\n0\n")
    orders.sql("ALTER TABLE orders ADD CHECK (n <> '3')")
    outcomes = orders.run(*claim_all(orders, (f"n\n{number}\n" for number in range(1, 6))))
    assert [outcome.state for outcome in outcomes] == ["loaded", "loaded", "quarantined", "loaded", "loaded"]
    assert sorted(orders.rows("n")) == [("0",), ("1",), ("2",), ("4",), ("5",)]


def test_a_file_that_a_writer_has_opened_waits_again(orders):
    claims = claim_all(orders, ("n\n0\n", "n\n1\n", "n\n2\n"))
    with claims[1].path.open("a"):
        assert [entry.name for entry in orders.run(*claims)] == ["0.csv", "2.csv"]
    assert orders.files_in("waiting") == ["1.csv"]
    assert orders.rows("n") == [("0",), ("2",)]


def test_a_small_file_that_unpacks_to_a_large_one_loads_whole(orders):
    claims = claim_all(orders, ("n\n0\n", "n\n1\n"))
    (orders.waiting / "big.csv.gz").write_bytes(gzip.compress(b"n\n" + (b"x" * 999 + b"\n") * 20_000))
    assert [outcome.rows for outcome in orders.run(*claims, orders.claim())] == [1, 1, 20_000]


@pytest.mark.parametrize("step", ["entries.record", "DiskStore.archive"])
def test_a_kill_in_a_shared_transaction_or_after_it_leaves_exact_counts(orders, step):
    claims = claim_all(orders, (f"n\n{number}\n" for number in range(10)))
    sabotage = f"""
real, calls = {step}, []
{step} = lambda *a: (real(*a), calls.append(1), len(calls) == 2 and die())
"""
    assert orders.start_worker(claims, sabotage).wait() == -signal.SIGKILL
    assert len(orders.states()) == (1 if "record" in step else 10)
    orders.run(*claims)
    assert sorted(orders.rows("n")) == [(str(number),) for number in range(10)]
    assert (orders.states(), len(orders.files_in("archive"))) == (["loaded"] * 10, 10)
