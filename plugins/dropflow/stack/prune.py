"""Deletes what is past its retention period: Airflow's history, task logs, and archives of feeds that ask.

Not `airflow db clean`, which goes by start date alone: it deletes runs and triggers that are still waiting,
and its DAGs can cascade into a foreign key that aborts it. Here whole finished runs go, children first.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psycopg

from dropflow.errors import DropflowError
from dropflow.feeds import list_feeds
from dropflow.postgres import Connection
from dropflow.stack.databases import connect_to_airflow

_BATCH = 1000
_OLD = "now() - make_interval(days => %(days)s)"
_UNFINISHED = "state NOT IN ('success', 'failed')"

# Which rows of each table can go. A run takes its task instances, XComs and notes along.
_HISTORY = {
    # The scheduler works out a DAG's next run from its latest scheduled one.
    "dag_run": f"""
        NOT ({_UNFINISHED}) AND coalesce(end_date, run_after) < {_OLD}
        AND (run_type <> 'scheduled' OR EXISTS (
            SELECT FROM dag_run AS later
            WHERE later.dag_id = old.dag_id AND later.run_type = 'scheduled'
              AND later.run_after > old.run_after
        ))""",
    "dag_version": f"""
        created_at < {_OLD}
        AND version_number < (SELECT max(version_number) FROM dag_version WHERE dag_id = old.dag_id)
        AND NOT EXISTS (SELECT FROM task_instance WHERE dag_version_id = old.id)
        AND NOT EXISTS (SELECT FROM dag_run WHERE created_dag_version_id = old.id)""",
    "asset_event": f"""
        timestamp < {_OLD}
        AND NOT EXISTS (SELECT FROM dagrun_asset_event WHERE event_id = old.id)
        AND NOT EXISTS (SELECT FROM asset_dag_run_queue WHERE asset_id = old.asset_id)""",
    "log": f"""
        dttm < {_OLD}
        AND NOT EXISTS (SELECT FROM dag_run WHERE (dag_id, run_id) = (old.dag_id, old.run_id))""",
    "callback": f"""
        created_at < {_OLD} AND state IN ('success', 'failed', 'scheduled')
        AND NOT EXISTS (SELECT FROM deadline WHERE callback_id = old.id)""",
    "job": f"latest_heartbeat < {_OLD}",
    "session": f"expiry < {_OLD}",
    "revoked_token": f"exp < {_OLD}",
}


def prune_history(airflow: Connection, days: int) -> int:
    """In small transactions that pass over locked rows, so that the scheduler never waits long."""
    total = 0
    for table, condition in _HISTORY.items():
        query = f"""
            DELETE FROM {table} WHERE ctid = ANY (ARRAY (
                SELECT ctid FROM {table} AS old WHERE {condition} LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
            ))"""
        while deleted := airflow.execute(query, {"days": days}).rowcount:
            total += deleted
    return total


def prune_logs(airflow: Connection, days: int) -> int:
    unfinished = airflow.execute(f"SELECT dag_id, run_id FROM dag_run WHERE {_UNFINISHED}").fetchall()
    usual = Path(os.environ["AIRFLOW_HOME"], "logs")
    total = 0
    for top in {usual, Path(os.environ.get("AIRFLOW__LOGGING__BASE_LOG_FOLDER", usual))}:
        spared = {top / f"dag_id={dag_id}" / f"run_id={run_id}" for dag_id, run_id in unfinished}
        total += _delete_older(top, time.time() - days * 86400, spared) if top.is_dir() else 0
    return total


def _delete_older(folder: Path, moment: float, spared: set[Path]) -> int:
    deleted = 0
    for path in set(folder.iterdir()) - spared:
        with suppress(FileNotFoundError):
            is_old = path.lstat().st_mtime < moment
            if path.is_dir() and not path.is_symlink():
                deleted += _delete_older(path, moment, spared)
                if is_old:
                    with suppress(OSError):  # not empty
                        path.rmdir()
            elif is_old:
                path.unlink()
                deleted += 1
    return deleted


def prune_archives() -> int:
    total = 0
    for feed in list_feeds():
        try:
            if (days := feed.settings().keep_archive_days) is not None:
                total += feed.store.prune_archive(days)
        except (DropflowError, OSError) as error:
            print(f"The archive of feed {feed.name} was not pruned: {error}", file=sys.stderr)
    return total


def main() -> None:
    logs_days, history_days = (int(os.environ.get(f"KEEP_{name}_DAYS") or 0) for name in ("LOGS", "HISTORY"))
    with connect_to_airflow() as airflow:
        logs = prune_logs(airflow, logs_days) if logs_days > 0 else 0
        rows = prune_history(airflow, history_days) if history_days > 0 else 0
    print(f"Pruned {logs} log files, {rows} history records and {prune_archives()} archived files.")


if __name__ == "__main__":
    try:
        main()
    except (DropflowError, OSError, psycopg.Error) as problem:
        sys.exit(f"Pruning stopped, and is tried again next time: {problem}")
