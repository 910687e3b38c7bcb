import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from tests.support.stack import CHECKOUT, wait_until

LONG_AGO = "now() - interval '400 days'"
# The user's own DAG, though it is named and tagged like a feed's.
CONSUMER = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from dropflow import table_asset

with DAG("feed_{0}_consumer", schedule=table_asset("{0}"), tags=["feed"]):
    EmptyOperator(task_id="consume")
"""


def load_in_a_run_of_its_own(stack, feed, name):
    run_id = wait_until(lambda: stack.waiting_run(f"feed_{feed}"), "the feed to wait")
    stack.drop(feed, name, f"name\n{name}\n")
    assert stack.finish(f"feed_{feed}", run_id) == "success"
    return run_id


def on_logs(stack, script, *arguments):
    """Run shell commands in the folder of the task logs."""
    in_folder = 'cd "${AIRFLOW__LOGGING__BASE_LOG_FOLDER:-$AIRFLOW_HOME/logs}" && '
    return stack.run("scripts/run", "sh", "-c", in_folder + script, *arguments).stdout.split()


def prune(stack, **keep):
    settings = (f"KEEP_{what}={count}" for what, count in keep.items())
    return stack.run("scripts/run", "env", *settings, "python", "-m", "dropflow.stack.prune")


def runs_of(stack, dag_id, table, prefix=""):
    query = f"SELECT {prefix}run_id FROM {table} WHERE {prefix}dag_id = %s AND {prefix}run_id IS NOT NULL"
    return {run_id for (run_id,) in stack.metadata(query, dag_id)}


def logged_runs_of(stack, dag_id):
    return {name.removeprefix("run_id=") for name in on_logs(stack, 'ls "$0"', f"dag_id={dag_id}")}


def age(stack, dag_id, runs):
    for table, columns in {
        "dag_run": ("start_date", "end_date"),
        "task_instance": ("start_date", "end_date"),
        "log": ("dttm",),
    }.items():
        for column in columns:
            query = f"UPDATE {table} SET {column} = {LONG_AGO} WHERE dag_id = %s AND run_id = ANY (%s)"
            stack.metadata(f"{query} AND {column} IS NOT NULL", dag_id, runs)
    stack.metadata(
        f"UPDATE asset_event SET timestamp = {LONG_AGO} "
        "WHERE source_dag_id = %s AND source_run_id = ANY (%s)",
        dag_id,
        runs,
    )
    for run_id in runs:
        on_logs(stack, 'find "$0" -exec touch -d "400 days ago" {} +', f"dag_id={dag_id}/run_id={run_id}")


def test_an_aged_database_loses_only_what_is_old_and_finished(stack, feed):
    dag_id = f"feed_{feed}"
    stack.add_feeds(feed)
    old, recent = (load_in_a_run_of_its_own(stack, feed, name) for name in ("old.csv", "recent.csv"))
    waiting = wait_until(lambda: stack.waiting_run(dag_id), "the feed to wait")
    wait_until(lambda: f"run_id={waiting}" in on_logs(stack, 'ls "$0"', f"dag_id={dag_id}"), "its log")
    age(stack, dag_id, [old, waiting])
    # Deleting an old version that a kept task still uses would abort on a foreign key.
    for number, run_id in ((-2, old), (-1, recent)):
        stack.metadata(
            f"""WITH version AS (
                    INSERT INTO dag_version
                        (id, version_number, dag_id, bundle_name, created_at, last_updated)
                    VALUES (gen_random_uuid(), %s, %s, 'dags-folder', {LONG_AGO}, {LONG_AGO}) RETURNING id
                ) UPDATE task_instance SET dag_version_id = (TABLE version)
                  WHERE dag_id = %s AND run_id = %s""",
            *(number, dag_id, dag_id, run_id),
        )

    runs_in, runs_with_logs = partial(runs_of, stack, dag_id), partial(logged_runs_of, stack, dag_id)

    prune(stack, LOGS_DAYS=0, HISTORY_DAYS=0)
    assert runs_in("dag_run") == runs_with_logs() == {old, recent, waiting}

    prune(stack, LOGS_DAYS=300, HISTORY_DAYS=300)
    assert runs_in("dag_run") == runs_in("task_instance") == runs_with_logs() == {recent, waiting}
    assert runs_in("xcom") == runs_in("asset_event", "source_") == runs_in("log") - {waiting} == {recent}
    versions = "SELECT version_number FROM dag_version WHERE dag_id = %s AND version_number < 0"
    assert stack.metadata(versions, dag_id) == [(-1,)]

    assert load_in_a_run_of_its_own(stack, feed, "next.csv") == waiting
    assert stack.sql(f"SELECT count(*) FROM {feed}") == [(3,)]
    assert len(stack.ledger(feed)) == len(stack.files_in("archive", feed)) == 3


@pytest.fixture
def consumer(stack, feed):
    dag_id = f"feed_{feed}_consumer"
    yield dag_id
    (stack.root / "dags" / f"{dag_id}.py").unlink(missing_ok=True)


@pytest.fixture
def quiet_feed(stack, feed):
    yield f"{feed}_quiet"
    for stage in ("feeds", "processing", "archive"):
        shutil.rmtree(stack.data / stage / f"{feed}_quiet", ignore_errors=True)


def test_of_the_feeds_successful_runs_only_the_newest_are_kept(stack, feed, quiet_feed, consumer):
    dag_id = f"feed_{feed}"
    runs_in, runs_with_logs = partial(runs_of, stack, dag_id), partial(logged_runs_of, stack, dag_id)
    (stack.root / "config" / "feeds" / f"{feed}.yaml").write_text("settle_seconds: 0.1\n")
    stack.add_feeds(feed, quiet_feed)
    quiet_run = load_in_a_run_of_its_own(stack, quiet_feed, "a.csv")
    failed = stack.waiting_run(dag_id)
    stack.drop(feed, "bad.csv", "a,b\n1,2\n1,2,3\n")
    assert stack.finish(dag_id, failed) == "failed"
    first = load_in_a_run_of_its_own(stack, feed, "0.csv")
    stack.add_dag(consumer, CONSUMER.format(feed))
    second, third, *latest = (load_in_a_run_of_its_own(stack, feed, f"{n}.csv") for n in range(1, 6))
    waiting = wait_until(lambda: stack.waiting_run(dag_id), "the feed to wait")
    awaited = "SELECT 1 FROM asset_dag_run_queue WHERE target_dag_id = %s"
    wait_until(lambda: not stack.metadata(awaited, consumer), "the consumer to take the last event")
    consumers_runs = runs_of(stack, consumer, "dag_run")
    assert {stack.finish(consumer, run_id) for run_id in consumers_runs} == {"success"}
    kept = {failed, third, *latest}

    prune(stack, FEED_RUNS=0)
    prune(stack, FEED_RUNS=4, HISTORY_DAYS=0)
    assert runs_in("dag_run") == runs_with_logs() | {waiting} == {first, second, *kept, waiting}

    # A run stays for as long as its logs cannot be deleted, or nothing would lead to them.
    folder = f"dag_id={dag_id}/run_id={first}"
    on_logs(stack, 'mv "$0" "$0.away" && touch "$0"', folder)
    with pytest.raises(RuntimeError, match="Pruning stopped"):
        prune(stack, FEED_RUNS=4)
    assert first in runs_in("dag_run")
    on_logs(stack, 'rm "$0" && mv "$0.away" "$0"', folder)

    # While a consumer awaits the Asset, any of its events may be for that consumer.
    stack.pause(consumer)
    stack.metadata(
        "INSERT INTO asset_dag_run_queue (asset_id, target_dag_id, created_at) "
        "SELECT asset_id, dag_id, now() FROM dag_schedule_asset_reference WHERE dag_id = %s",
        consumer,
    )
    prune(stack, FEED_RUNS=4)
    assert runs_in("dag_run") == runs_in("task_instance") == {*kept, waiting}
    assert runs_with_logs() - {waiting} == runs_in("log") - {waiting} == kept
    assert runs_in("asset_event", "source_") == {first, second, third, *latest}
    stack.metadata("DELETE FROM asset_dag_run_queue WHERE target_dag_id = %s", consumer)

    prune(stack, FEED_RUNS=1, LOGS_DAYS=0)
    assert runs_in("dag_run") == {failed, *latest, waiting}
    assert runs_with_logs() - {waiting} == kept
    assert runs_in("asset_event", "source_") == {second, third, *latest}
    assert quiet_run in runs_of(stack, f"feed_{quiet_feed}", "dag_run")
    assert runs_of(stack, consumer, "dag_run") == consumers_runs

    [(load_id,)] = stack.sql(
        "SELECT load_id FROM dropflow.files WHERE feed = %s AND run_id = %s", feed, first
    )
    for page in (f"/drops/?feed={feed}", f"/drops/files/{load_id}"):
        assert "0.csv" in stack.admin.get(page).raise_for_status().text
    assert feed in stack.make("status", check=False).stdout
    assert load_in_a_run_of_its_own(stack, feed, "next.csv") == waiting
    assert stack.sql(f"SELECT count(*) FROM {feed}") == [(7,)]


def test_an_archive_is_pruned_only_when_its_feed_asks(stack, feed):
    stack.add_feeds(feed)
    load_in_a_run_of_its_own(stack, feed, "old.csv")
    [today] = (stack.data / "archive" / feed).iterdir()
    today.rename(today.with_name("2001-01-01"))
    load_in_a_run_of_its_own(stack, feed, "recent.csv")

    prune(stack)
    assert stack.files_in("archive", feed) == ["old.csv", "recent.csv"]
    (stack.root / "config" / "feeds" / f"{feed}.yaml").write_text("keep_archive_days: 30\n")
    prune(stack)
    assert stack.files_in("archive", feed) == ["recent.csv"]
    assert stack.sql(f"SELECT count(*) FROM {feed}") == [(2,)]


def test_the_timer_ends_with_the_process_that_started_it():
    # The timer inherits the output pipe, so this returns only once it has gone.
    done = subprocess.run(
        [sys.executable, "-c", "from dropflow.stack import prune_timer; prune_timer.start()"],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT / "plugins"), "PRUNE_EVERY_SECONDS": "100"},
        capture_output=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, b"")
