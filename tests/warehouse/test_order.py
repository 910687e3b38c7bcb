"""An older file never overwrites a newer one's rows."""

import os
import time

import pytest

from dropflow.files import disk

MODES = {"replace": "mode: replace", "keyed": "mode: replace\nkey: id", "merge": "mode: merge\nkey: id"}
OLD, NEW = "id,v\n1,old\n", "id,v\n1,new\n"
every_mode = pytest.mark.parametrize("mode", MODES)


def next_tick(orders):
    """File times move in steps of some milliseconds."""
    now = disk.file_system_time(orders.waiting.parent)
    while disk.file_system_time(orders.waiting.parent) <= now:
        time.sleep(0.001)


@every_mode
@pytest.mark.parametrize("first_mode", ["", "mode: merge\nkey: id", "mode: replace"])
def test_a_retry_keeps_its_place_whatever_the_mode_was(orders, mode, first_mode):
    orders.configure(first_mode + "\nrequired: w")
    assert orders.send(OLD, "old.csv") == "quarantined"
    orders.configure(first_mode)
    orders.load(NEW, "new.csv")
    orders.configure(MODES[mode])
    assert [entry.state for entry in orders.retry()] == ["loaded"]
    assert orders.rows("v") == [("new",)]


def test_a_late_merge_adds_what_no_newer_file_has_said(orders):
    orders.configure(MODES["merge"] + "\nrequired: x")
    orders.load("id,v,w\n1,old,only\n2,old,only\n", "old.csv")
    orders.configure(MODES["merge"])
    orders.load(NEW, "new.csv")
    [late] = orders.retry()
    assert sorted(orders.rows("id", "v", "w")) == [("1", "new", "only"), ("2", "old", "only")]
    assert "In 1 rows" in late.notes


@every_mode
@pytest.mark.parametrize("name", ["old.csv", "old.csv.part", ".old.csv.Xy12"])
def test_a_slow_transfer_keeps_the_place_where_it_was_first_seen(orders, mode, name):
    orders.configure(MODES[mode])
    with (orders.waiting / name).open("w") as slow:
        print("id,v", file=slow, flush=True)
        next_tick(orders)
        orders.load(NEW, "new.csv")
        print("1,old", file=slow)
    (orders.waiting / name).rename(orders.waiting / "old.csv")
    assert orders.send(None) == "loaded"
    assert orders.rows("v") == [("new",)]
    assert orders.sql("SELECT * FROM dropflow.claims") == []


def test_a_waiting_file_that_is_overwritten_is_a_new_file(orders):
    orders.configure(MODES["replace"])
    with orders.drop(OLD, "stock.csv").open("a"):
        next_tick(orders)
        orders.load(NEW, "new.csv")
    orders.load("id,v\n1,newest\n", "stock.csv")
    assert orders.rows("v") == [("newest",)]


@every_mode
def test_a_duplicate_still_outranks_the_slow_file_before_it(orders, mode):
    orders.configure(MODES[mode])
    orders.load(NEW, "new.csv")
    with orders.drop(OLD, "old.csv").open("a"):
        next_tick(orders)
        assert orders.send(NEW, "again.csv") == "duplicate"
    orders.load()
    assert orders.rows("v") == [("new",)]


@every_mode
def test_a_sender_that_resumes_late_keeps_its_first_place(orders, mode):
    orders.configure(MODES[mode])
    orders.load("id,v\n0,old\n", "old.csv")
    orders.load(NEW, "new.csv")
    orders.load("1,old\n", "old.csv")
    assert orders.sql("SELECT v FROM orders WHERE id = '1'") == [("new",)]


def test_a_chmod_changes_no_place(orders):
    orders.configure(MODES["replace"])
    old = orders.drop(OLD, "z.csv")
    next_tick(orders)
    orders.drop(NEW, "a.csv")
    next_tick(orders)
    old.chmod(0o600)
    assert [entry.name for entry in orders.run_feed()] == ["z.csv", "a.csv"]


@pytest.mark.parametrize(("settle_seconds", "kept"), [(60, "new"), (0, "old")])
def test_only_files_that_arrive_together_go_by_their_own_dates(orders, settle_seconds, kept):
    orders.configure(MODES["replace"])
    for text, name, days_old in ((NEW, "a.csv", 1), (OLD, "b.csv", 2)):
        os.utime(orders.drop(text, name), (time.time() - days_old * 86400,) * 2)
        next_tick(orders)
    orders.run_feed(settle_seconds)
    assert orders.rows("v") == [(kept,)]


def test_an_archived_file_that_is_moved_back_in_is_the_newest(orders):
    orders.configure(MODES["replace"])
    old = orders.load(OLD, "old.csv")
    orders.load(NEW, "new.csv")
    orders.store.archived(old.claim_key).path.rename(orders.waiting / "old.csv")
    orders.load()
    assert orders.rows("v") == [("old",)]
