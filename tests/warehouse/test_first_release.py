"""A warehouse and a data/ folder that release 0.1.0 made, opened with today's code."""

import io
import os
import subprocess
import sys
import tarfile
from decimal import Decimal

import pytest

from dropflow.cli import main
from dropflow.errors import SettingsError
from tests.support.stack import CHECKOUT
from tests.warehouse.rig import Rig

RELEASE = "cf19561"
OLD_COLUMNS = """
    load_id, feed, name, sha256, state, mode, rows, reason, bytes, claim_key, duplicate_of, superseded_by,
    arrived_at, finished_at, retried_at, dag_id, run_id, map_index
"""
HISTORY = r"""
import os, time
from dropflow import warehouse
from dropflow.feeds import Feed, settings_dir
from dropflow.folder import Claim, Rules
from dropflow.loading import Origin, load_batch

dsn = os.environ["DROPFLOW_WAREHOUSE"]

def drop(feed, name, text):
    waiting = Feed(feed).folder.places.waiting
    waiting.mkdir(parents=True, exist_ok=True)
    (waiting / name).write_text(text)

def claim(feed, name, text):
    drop(feed, name, text)
    folder = Feed(feed).folder
    return [each.key for each in folder.claim(folder.scan(Rules(settle_seconds=0)).ready)]

def load(feed, name, text):
    return load_batch(Feed(feed), claim(feed, name, text), dsn, Origin("dag", "run", 0))[0]

HEADER = "id,Price $,Growth,Growth %\n"
load("sales", "march.csv", HEADER + "1,10,500,5\n")
load("sales", "copy.csv", HEADER + "1,10,500,5\n")
with warehouse.connect(dsn) as connection:
    warehouse.unload(connection, load("sales", "wrong.csv", HEADER + "0,0,0,0\n").load_id)
load("sales", "april.csv", HEADER + "2,20,600,6\n")
load("sales", "faulty.csv", HEADER + "3,30,700,7\n3,30\n")
archive, Claim.archive = Claim.archive, lambda _: None
load("sales", "committed.csv", HEADER + "4,40,800,8\n")
Claim.archive = archive
claim("sales", "claimed.csv", HEADER + "5,50,900,9\n")
drop("sales", "waiting.csv", HEADER + "6,60,1000,10\n")

for feed, mode in (("prices", "replace"), ("people", "merge\nkey: id")):
    (settings_dir() / f"{feed}.yaml").write_text(f"mode: {mode}\ntypes: {{v: integer}}")
    load(feed, "week1.csv", "id,v\n1,1.5\n")
    load(feed, "week2.csv", "id,v\n1,2\n")
claim("people", "week3.csv", "id,v\n1,3\n")
drop("people", "week4.csv", "id,v\n1,4\n")

load("weights", "a.jsonl", '{"id": 1, "kg": 1.759}\n')
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    packed = subprocess.check_output(["git", "archive", RELEASE, "plugins"], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        tar.extractall(folder, filter="data")
    return folder / "plugins"


@pytest.fixture
def feed(dsn, release):
    subprocess.run(
        [sys.executable, "-c", HISTORY], env={**os.environ, "PYTHONPATH": str(release)}, check=True
    )
    return lambda name: Rig(name, dsn)


def test_every_row_entry_and_file_is_kept_and_the_unfinished_ones_load_once(feed):
    sales, people = feed("sales"), feed("people")
    ledger = f"SELECT {OLD_COLUMNS} FROM dropflow.files ORDER BY load_id"
    entries, columns = sales.sql(ledger), sales.columns()
    assert (sales.files_in("waiting"), len(sales.files_in("processing"))) == (["waiting.csv"], 2)

    sales.run_feed()
    people.run_feed()
    assert (sales.sql(ledger)[: len(entries)], sales.columns()) == (entries, columns)
    assert sales.rows("id", "price") == [(str(n), f"{n}0") for n in (1, 2, 4, 5, 6)]
    assert people.rows("v") == [(4,)]
    assert (len(sales.files_in("archive")), sales.files_in("quarantine")) == (7, ["faulty.csv"])
    assert sales.files_in("processing") == sales.files_in("waiting") == []
    followed = sales.sql(
        "SELECT DISTINCT ON (load_id) change FROM dropflow.changes ORDER BY load_id, position DESC"
    )
    assert followed == sales.sql("SELECT state FROM dropflow.files ORDER BY load_id")

    sales.configure("allow_short_rows: true")
    assert [entry.rows for entry in sales.retry()] == [2]
    assert main(["unload", "1"]) == 0
    assert ("1",) not in sales.rows("id")


def test_the_feeds_remember_what_they_loaded_then(feed):
    sales, prices, people, weights = map(feed, ("sales", "prices", "people", "weights"))
    sales.run_feed()
    header = "id,Price $,Growth,Growth %\n"
    assert sales.send(header + "1,10,500,5\n", "again.csv") == "duplicate"
    assert sales.load(header + "2,20,600,6\n7,70,0,0\n", "april.csv").rows == 1
    assert "lacks 'Price $'" in sales.load(header.replace("$", "¥") + "8,1,1,1\n", "yen.csv").reason
    assert "no line end" in sales.load(header + "8,1,1,1", "cut.csv").reason
    sales.load("id,Growth %\n9,99\n", "alone.csv")
    assert sales.rows("id", "growth")[-1] == ("9", None)

    assert prices.send("id,v\n1,2\n", "again.csv") == "duplicate"
    prices.configure("mode: replace\ntypes: {v: numeric}")
    prices.retry()
    assert prices.rows("v") == [(Decimal(2),)]

    people.feed.settings_path.unlink()
    with pytest.raises(SettingsError, match="is gone"):
        people.run_feed()

    weights.configure("decimal_mark: ','\ntypes: {kg: numeric}")
    with pytest.raises(SettingsError, match=r"could mean 1759 or 1\.759"):
        weights.load('{"id": 2, "kg": 2.5}\n', "b.jsonl")
