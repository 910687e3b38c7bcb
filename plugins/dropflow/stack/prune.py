"""Deletes what is past its retention period: Airflow's history, task logs, and archives of feeds that ask."""

import os
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg

from dropflow.airflow.internals.context import read_connections_from_the_database
from dropflow.airflow.internals.database import connect_to_airflow
from dropflow.airflow.internals.history import prune_history, unfinished_runs
from dropflow.errors import DropflowError
from dropflow.feeds import list_feeds
from dropflow.postgres import Connection
from dropflow.servers.s3 import AT_ONCE, Bucket
from dropflow.store import bucket_of_store


def prune_logs(airflow: Connection, days: int) -> int:
    unfinished = unfinished_runs(airflow)
    usual = Path(os.environ["AIRFLOW_HOME"], "logs")
    total = 0
    for top in {usual, Path(os.environ.get("AIRFLOW__LOGGING__BASE_LOG_FOLDER", usual))}:
        spared = {top / f"dag_id={dag_id}" / f"run_id={run_id}" for dag_id, run_id in unfinished}
        total += _delete_older(top, time.time() - days * 86400, spared) if top.is_dir() else 0
    if bucket := bucket_of_store():
        total += prune_logs_in_bucket(bucket, time.time() - days * 86400, unfinished)
    return total


def prune_logs_in_bucket(bucket: Bucket, moment: float, unfinished: Iterable[tuple[str, str]]) -> int:
    spared = tuple(f"logs/dag_id={dag_id}/run_id={run_id}/" for dag_id, run_id in unfinished)
    old = [
        path
        for path, details in bucket.objects("logs/")
        if details["LastModified"].timestamp() < moment and not path.startswith(spared)
    ]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return len(list(threads.map(bucket.delete, old)))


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
    read_connections_from_the_database()
    logs_days, history_days = (int(os.environ.get(f"KEEP_{name}_DAYS") or 0) for name in ("LOGS", "HISTORY"))
    archived = prune_archives()
    with connect_to_airflow() as airflow:
        logs = prune_logs(airflow, logs_days) if logs_days > 0 else 0
        rows = prune_history(airflow, history_days) if history_days > 0 else 0
    print(f"Pruned {logs} log files, {rows} history records and {archived} archived files.")


if __name__ == "__main__":
    try:
        main()
    except (DropflowError, OSError, psycopg.Error) as problem:
        sys.exit(f"Pruning stopped, and is tried again next time: {problem}")
