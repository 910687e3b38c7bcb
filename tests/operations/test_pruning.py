import os
import subprocess
import sys

from tests.support.stack import CHECKOUT, wait_until

LONG_AGO = "now() - interval '400 days'"


def load_in_a_run_of_its_own(stack, feed, name):
    run_id = wait_until(lambda: stack.waiting_run(f"feed_{feed}"), "the feed to wait")
    stack.drop(feed, name, f"name\n{name}\n")
    assert stack.finish(f"feed_{feed}", run_id) == "success"
    return run_id


def on_logs(stack, script, *arguments):
    """Run shell commands in the folder of the task logs."""
    in_folder = 'cd "${AIRFLOW__LOGGING__BASE_LOG_FOLDER:-$AIRFLOW_HOME/logs}" && '
    return stack.run("scripts/run", "sh", "-c", in_folder + script, *arguments).stdout.split()


def prune(stack, **days):
    settings = (f"KEEP_{what}_DAYS={count}" for what, count in days.items())
    return stack.run("scripts/run", "env", *settings, "python", "-m", "dropflow.stack.prune")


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

    def runs_in(table, prefix=""):
        query = f"SELECT {prefix}run_id FROM {table} WHERE {prefix}dag_id = %s AND {prefix}run_id IS NOT NULL"
        return {run_id for (run_id,) in stack.metadata(query, dag_id)}

    def runs_with_logs():
        return {name.removeprefix("run_id=") for name in on_logs(stack, 'ls "$0"', f"dag_id={dag_id}")}

    prune(stack, LOGS=0, HISTORY=0)
    assert runs_in("dag_run") == runs_with_logs() == {old, recent, waiting}

    prune(stack, LOGS=300, HISTORY=300)
    assert runs_in("dag_run") == runs_in("task_instance") == runs_with_logs() == {recent, waiting}
    assert runs_in("xcom") == runs_in("asset_event", "source_") == runs_in("log") - {waiting} == {recent}
    versions = "SELECT version_number FROM dag_version WHERE dag_id = %s AND version_number < 0"
    assert stack.metadata(versions, dag_id) == [(-1,)]

    assert load_in_a_run_of_its_own(stack, feed, "next.csv") == waiting
    assert stack.sql(f"SELECT count(*) FROM {feed}") == [(3,)]
    assert len(stack.ledger(feed)) == len(stack.files_in("archive", feed)) == 3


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
