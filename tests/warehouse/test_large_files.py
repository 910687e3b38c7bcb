"""A large file's rows are sent in many pieces, while its hash is still being worked out."""

import csv
import hashlib
import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dropflow.files import hashing
from dropflow.formats import text
from dropflow.ledger import history
from dropflow.pipeline import incoming
from dropflow.pipeline.reloading import reload
from dropflow.warehouse import copy_queue, copying

ROWS = 3_000


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(incoming, "_START_BYTES", 1_000)
    monkeypatch.setattr(incoming, "_LARGE_BYTES", 5_000)
    monkeypatch.setattr(hashing, "_BLOCK_BYTES", 700)
    monkeypatch.setattr(text, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(copying, "PIECE_BYTES", 3_000)


def export(last="z", rows=ROWS):
    return "n,v\n" + "".join(f"{n},x\n" for n in range(rows - 1)) + f"{rows},{last}\n"


@pytest.mark.parametrize("size", [999, 1_000, 1_001, 4_999, 5_000, 20_000])
@pytest.mark.parametrize(("end", "state"), [("\n", "loaded"), (",surplus\n", "quarantined")])
def test_an_entry_has_the_hash_and_size_of_all_of_its_file(orders, size, end, state):
    content = ("n,v\n1,a\n2,b\n3,".ljust(size - len(end), "x") + end).encode()
    entry = orders.load(content)
    assert (entry.state, entry.bytes, entry.sha256) == (state, size, hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_only_equal_content_is_a_duplicate(orders, mode):
    orders.configure(f"mode: {mode}")
    contents = [export(rows=ROWS - 1), export("y"), export("z"), export("z")]
    states = [orders.send(content, f"{number}.csv") for number, content in enumerate(contents)]
    assert states == ["loaded", "loaded", "loaded", "duplicate"]
    with orders.warehouses() as warehouses:
        reload(warehouses, orders.feed)
    assert orders.states() == states


def test_a_duplicate_is_found_among_more_loads_than_are_compared_by_size(orders, monkeypatch):
    monkeypatch.setattr(history, "_SIZES_TO_COMPARE", 1)
    contents = [export(), export(rows=ROWS - 1)] * 2
    states = [orders.send(content, f"{number}.csv") for number, content in enumerate(contents)]
    assert states == ["loaded", "loaded", "duplicate", "duplicate"]


def test_equal_files_at_once_load_once(orders):
    orders.load("n,v\n0,a\n")
    claims = [orders.claim(export(), f"{number}.csv") for number in range(4)]
    with ThreadPoolExecutor(len(claims)) as pool:
        list(pool.map(orders.run, claims))
    assert sorted(orders.states()) == ["duplicate"] * 3 + ["loaded"] * 2


def test_a_file_of_a_new_size_is_stored_before_its_hash_is_known(orders, monkeypatch):
    go_on, read = threading.Event(), hashing.os.pread
    orders.load("n,v\n0,a\n", "first.csv")
    claim = orders.claim(export())
    monkeypatch.setattr(hashing.os, "pread", lambda *given: go_on.wait() and read(*given))
    with ThreadPoolExecutor() as pool:
        try:
            load = pool.submit(orders.run, claim)
            orders.wait_until("SELECT 1 WHERE pg_relation_size('orders') > 50000")
        finally:
            go_on.set()
    assert load.result()[0].sha256 == hashlib.sha256(export().encode()).hexdigest()


def test_what_postgres_refuses_comes_before_a_later_fault_however_slow_it_is(orders, monkeypatch):
    monkeypatch.setattr(copy_queue, "PIECE_BYTES", 2**30)
    orders.load("n,v\n0,a\n", "first.csv")
    orders.sql("ALTER TABLE orders ADD CHECK (n <> '5' OR pg_sleep(0.3) IS NULL)")
    assert "Postgres refused it" in orders.load(export("z,surplus")).reason


@pytest.mark.parametrize("seed", range(3))
def test_every_cell_arrives_as_written_and_in_order_however_rows_are_gathered(orders, monkeypatch, seed):
    monkeypatch.setattr(copy_queue, "_LARGEST_COPY_BYTES", 10_000)
    monkeypatch.setattr(copy_queue, "PIECE_BYTES", 3_000)
    chooser, wanted = random.Random(seed), []
    cells = ["plain", "é", "", "\\N", "\\.", "a\tb", 'say "x"', "two\nlines"]
    for number in range(30):
        weights = [300, 300, 100, *[chooser.random() < 0.2] * 5]
        rows = [
            (str(len(wanted) + n), cell)
            for n, cell in enumerate(chooser.choices(cells, weights, k=chooser.choice([1, 20, 2_000])))
        ]
        content = io.StringIO()
        csv.writer(content).writerows([("n", "v"), *rows])
        orders.claim(content.getvalue(), f"{number}.csv")
        wanted += [(n, cell or None) for n, cell in rows]
    orders.run_feed()
    assert orders.rows("n", "v") == wanted
