"""The main job on the running stack."""

import os
import secrets
import shutil
from types import SimpleNamespace

import pytest

from tests.support.stack import wait_until

USES = ("plain", "names", "a", "b", "merged", "paused", "typo", "gone", "undo", "held", "rests")


@pytest.fixture(scope="module")
def feeds(stack):
    """A fresh feed for each use, all made at once because the parser takes seconds to notice them."""
    names = {use: f"{use}_{secrets.token_hex(3)}" for use in USES}
    settings = stack.root / "config" / "feeds"
    (settings / f"{names['merged']}.yaml").write_text("mode: merge\nkey: id\n")
    stack.add_feeds(*names.values())
    yield SimpleNamespace(**names)
    for name in names.values():
        (settings / f"{name}.yaml").unlink(missing_ok=True)
        for stage in ("feeds", "processing"):
            shutil.rmtree(stack.data / stage / name, ignore_errors=True)


def labels(stack, run_id):
    query = "SELECT rendered_map_index FROM task_instance WHERE run_id = %s AND task_id = 'load'"
    return [label for (label,) in stack.metadata(query, run_id)]


def next_run(stack, feed):
    return wait_until(lambda: stack.waiting_run(f"feed_{feed}"), f"{feed} to wait")


def test_runs_of_one_and_two_files_and_a_cleared_run_of_none(stack, feeds):
    feed, dag_id = feeds.plain, f"feed_{feeds.plain}"
    for names in (["one.csv"], ["two.csv", "three.csv"]):
        run_id = next_run(stack, feed)
        for name in names:
            stack.drop(feed, name, f"Zip Code,file\n00501,{name}\n")
        assert stack.finish(dag_id, run_id) == "success"
        assert sorted(labels(stack, run_id)) == sorted(names)

    # The cleared run gets its turn when the waiting one, which has no files, is ended.
    empty_run = next_run(stack, feed)
    cleared = {"dry_run": False, "only_failed": False, "dag_run_id": run_id, "task_ids": ["load"]}
    stack.api("POST", f"dags/{dag_id}/clearTaskInstances", json=cleared)
    stack.metadata("UPDATE task_instance SET trigger_timeout = now() WHERE run_id = %s", empty_run)
    assert stack.finish(dag_id, empty_run) == "success"
    assert set(stack.states(dag_id, empty_run).values()) == {"skipped"}
    assert stack.finish(dag_id, run_id) == "success"

    assert stack.sql(f"SELECT zip_code, count(*) FROM {feed} GROUP BY 1") == [("00501", 3)]
    assert stack.files_in("archive", feed) == ["one.csv", "three.csv", "two.csv"]
    assert stack.make("sql", Q=f"select $$a'b$$ as t, count(*) from {feed}").stdout == "t,count\na'b,3\n"


def test_the_scheduler_passes_over_a_waiting_feed_until_a_file_is_renamed_into_it(stack, feeds):
    feed, dag_id, run_id = feeds.rests, f"feed_{feeds.rests}", next_run(stack, feeds.rests)
    query = "SELECT last_scheduling_decision FROM dag_run WHERE dag_id = %s AND run_id = %s"
    stack.metadata(
        "UPDATE dag_run SET last_scheduling_decision = now() WHERE dag_id = %s AND run_id = %s",
        dag_id,
        run_id,
    )
    examined = stack.metadata(query, dag_id, run_id)
    assert stack.finish("double_static", stack.trigger("double_static")) == "success"
    assert stack.metadata(query, dag_id, run_id) == examined

    stack.drop(feed, "a.part", "n\n1\n").rename(stack.data / "feeds" / feed / "a.csv")
    assert stack.finish(dag_id, run_id) == "success"
    assert stack.ledger(feed) == [("a.csv", "loaded", 1)]


def test_any_file_name_stays_text(stack, feeds):
    names = ["{{ 1 + 1 }}.csv", "x" * 251 + ".csv", "$(id) 'é'\n%s.csv", "sub/folder/a.csv", "query.sql"]
    run_id = next_run(stack, feeds.names)
    for number, name in enumerate(names):
        stack.drop(feeds.names, name, f"n\n{number}\n")

    assert {name for name, _, _ in stack.ledger(feeds.names, len(names))} >= set(names) - {names[2]}
    stack.finish(f"feed_{feeds.names}", run_id)
    assert {"{{ 1 + 1 }}.csv", "x" * 249 + "…"} <= set(labels(stack, run_id))
    assert {("0",), ("1",), ("2",), ("3",)} <= set(stack.sql(f"SELECT n FROM {feeds.names}"))


def test_a_mix_in_three_feeds_leaves_each_file_in_one_place(stack, feeds):
    three = (feeds.a, feeds.b, feeds.merged)
    slow = [(stack.data / "feeds" / feed / "slow.csv").open("w") for feed in three]
    for feed, file in zip(three, slow, strict=True):
        print("id,v\n100,first half", file=file, flush=True)
        (stack.data / "feeds" / feed / "late.csv").touch()
        stack.drop(feed, "upload.csv.part", "id,v\n999,never\n")
        stack.drop(feed, "bad.csv", "id,v\n1,a\n2,b,surplus\n")
        for number in range(12):
            stack.drop(feed, f"good-{number:02}.csv", f"id;v\n{number};x\n")
        stack.drop(feed, "same.csv", "id;v\n11;x\n")

    for feed, file in zip(three, slow, strict=True):
        assert len(stack.ledger(feed, 14)) == 14
        with file:
            print("101,second half", file=file)
        stack.drop(feed, "late.csv", "id,v\n200,late\n")

    for feed in three:
        ledger = stack.ledger(feed, 16)
        wait_until(lambda feed=feed: not stack.files_in("processing", feed), "the files to be put away")
        assert sorted(state for _, state, _ in ledger) == ["duplicate"] + ["loaded"] * 14 + ["quarantined"]
        assert ("slow.csv", "loaded", 2) in ledger
        assert stack.files_in("quarantine", feed) == ["bad.csv"]
        assert stack.files_in("archive", feed) == sorted(name for name, _, _ in ledger if name != "bad.csv")
        assert stack.files_in("feeds", feed) == ["upload.csv.part"]
        assert stack.sql(f"SELECT _load_id, count(*) FROM {feed} GROUP BY 1 ORDER BY 1") == stack.sql(
            "SELECT load_id, rows FROM dropflow.files WHERE feed = %s AND state = 'loaded' ORDER BY 1", feed
        )
        [(run_id, index)] = stack.sql(
            "SELECT run_id, map_index FROM dropflow.files WHERE feed = %s AND name = 'bad.csv'", feed
        )
        assert stack.finish(f"feed_{feed}", run_id) == "failed"
        assert "line 3" in stack.task_log(f"feed_{feed}", run_id, "load", index).lower()
        next_run(stack, feed)

    owners = {path.lstat().st_uid for feed in three for path in stack.data.glob(f"*/{feed}/**/*")}
    assert owners == {os.getuid()}


def test_files_wait_while_the_dag_is_paused(stack, feeds):
    feed, dag_id = feeds.paused, f"feed_{feeds.paused}"
    run_id = next_run(stack, feed)
    stack.pause(dag_id)
    old = stack.drop(feed, ".old", "a\n1\n")
    os.utime(old, (0, 0))
    old.rename(old.with_name("old.csv"))
    wait_until(lambda: stack.states(dag_id, run_id)["wait", -1] == "scheduled", "the trigger to fire")
    assert stack.files_in("feeds", feed) == ["old.csv"]
    stack.pause(dag_id, False)
    assert stack.ledger(feed, 1) == [("old.csv", "loaded", 1)]


def test_a_typo_in_the_settings_stops_the_feed_until_it_is_fixed(stack, feeds):
    feed, dag_id = feeds.typo, f"feed_{feeds.typo}"
    run_id = next_run(stack, feed)
    settings = stack.root / "config" / "feeds" / f"{feed}.yaml"
    settings.write_text("mdoe: replace\n")
    stack.drop(feed, "a.csv", "a\n1\n")
    assert stack.finish(dag_id, run_id) == "failed"
    assert "date_format" in stack.task_log(dag_id, run_id, "wait")
    assert stack.files_in("feeds", feed) == ["a.csv"]
    settings.write_text("mode: replace\n")
    assert stack.ledger(feed, 1) == [("a.csv", "loaded", 1)]


def test_a_feed_whose_folder_goes_turns_red_and_names_it(stack, feeds):
    feed, dag_id = feeds.gone, f"feed_{feeds.gone}"
    first = next_run(stack, feed)
    stack.drop(feed, "a.csv", "a\n1\n")
    stack.finish(dag_id, first)
    run_id = next_run(stack, feed)
    (stack.data / "feeds" / feed).rmdir()
    assert stack.finish(dag_id, run_id) == "failed"
    assert f"feeds/{feed}" in stack.task_log(dag_id, run_id, "wait")


def test_retry_and_unload(stack, feeds):
    feed = feeds.undo
    stack.drop(feed, "latin.csv", "name\nRené\n".encode("cp1252"))
    assert stack.ledger(feed, 1) == [("latin.csv", "quarantined", 0)]
    wait_until(lambda: stack.files_in("quarantine", feed), "the file to be put away")

    (stack.root / "config" / "feeds" / f"{feed}.yaml").write_text("encoding: cp1252\n")
    stack.make("retry", FEED=feed)
    assert stack.ledger(feed, 2)[1] == ("latin.csv", "loaded", 1)
    [(name, load_id)] = stack.sql(f"SELECT name, _load_id FROM {feed}")
    assert name == "René"

    stack.make("unload", ID=load_id)
    assert stack.sql(f"SELECT * FROM {feed}") == []


def test_a_held_file_is_accepted_and_files_wait_while_the_settings_are_gone(stack, feeds):
    feed, settings = feeds.held, stack.root / "config" / "feeds" / f"{feeds.held}.yaml"
    settings.write_text("mode: merge\nkey: id\n")
    stack.drop(feed, "a.csv", "id,shop,amount\n1,North,10\n")
    stack.drop(feed, "b.csv", "id,shop,net\n1,North,8\n")
    wait_until(lambda: stack.files_in("quarantine", feed) == ["b.csv"], "the renamed column to be held")
    [(load_id,)] = stack.sql("SELECT load_id FROM dropflow.files WHERE feed = %s AND name = 'b.csv'", feed)
    stack.make("accept", ID=load_id)
    assert stack.ledger(feed, 3)[2] == ("b.csv", "loaded", 1)

    wait_until(lambda: not stack.files_in("processing", feed), "the file to be put away")
    run_id = next_run(stack, feed)
    text = settings.read_text()
    settings.unlink()
    stack.drop(feed, "c.csv", "id,net\n1,9\n")
    assert stack.finish(f"feed_{feed}", run_id) == "failed"
    assert f"{feed}.yaml is gone" in stack.make("status", check=False).stdout
    settings.write_text(text)
    stack.ledger(feed, 4)
    assert stack.sql(f"SELECT id, amount, net FROM {feed}") == [("1", "10", "9")]


FAILS_ONCE = """
from datetime import date, timedelta

from airflow.sdk import DAG, get_current_context, task

from dropflow import DropSensor, drop_task


@drop_task(retry_delay=timedelta(0))
def handle(file):
    attempt = get_current_context()["ti"].try_number
    if file.path.name == "7.txt" and attempt == 1:
        raise RuntimeError("not this time")
    return file.path.name, date(2026, 3, attempt)


@task
def days(batches):
    return {name: day.day for batch in batches for name, day in batch}


with DAG("NAME", max_active_runs=1):
    days(handle.expand(batch=DropSensor(task_id="wait", folder="incoming/NAME").output))
"""


def test_drop_task_returns_a_result_for_every_file_across_tries(stack):
    name = f"results_{secrets.token_hex(3)}"
    staging = stack.data / "incoming" / name / ".staging"
    staging.mkdir(parents=True)
    for number in range(12):
        (staging / f"{number}.txt").write_text("x\n")
    staging.rename(staging.with_name("batch"))
    stack.add_dag(name, FAILS_ONCE.replace("NAME", name))
    run_id = stack.trigger(name)
    assert stack.finish(name, run_id) == "success"
    assert stack.results(name, run_id)["days", -1] == {f"{n}.txt": 2 if n == 7 else 1 for n in range(12)}
    (stack.root / "dags" / f"{name}.py").unlink()
