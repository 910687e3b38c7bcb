"""Deletes what is past its retention period: Airflow's history, task logs, and archives of feeds that ask."""

import math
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
from dropflow.airflow.internals.history import Run, prune_feed_runs, prune_history, unfinished_runs
from dropflow.errors import DropflowError
from dropflow.feeds import known_feeds, list_feeds
from dropflow.postgres import Connection
from dropflow.servers.s3 import AT_ONCE, Bucket
from dropflow.store import bucket_of_store


def prune_logs(airflow: Connection, days: int) -> int:
    unfinished, moment = unfinished_runs(airflow), time.time() - days * 86400
    total = 0
    for top in _log_folders():
        total += _delete_older(top, moment, spared={top / _folder_of(run) for run in unfinished})
    if bucket := bucket_of_store():
        total += prune_logs_in_bucket(bucket, moment, unfinished)
    return total


def prune_logs_in_bucket(bucket: Bucket, moment: float, unfinished: Iterable[Run]) -> int:
    spared = tuple(f"logs/{_folder_of(run)}/" for run in unfinished)
    old = [
        path
        for path, details in bucket.objects("logs/")
        if details["LastModified"].timestamp() < moment and not path.startswith(spared)
    ]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return len(list(threads.map(bucket.delete, old)))


def delete_logs_of(runs: Iterable[Run]) -> int:
    # Airflow can be set to allow a slash in a run's id, which could lead to another run's folder.
    folders = [_folder_of(run) for run in runs if "/" not in run[1]]
    total = 0
    for top in _log_folders():
        for folder in folders:
            with suppress(FileNotFoundError):
                total += _delete_older(top / folder, math.inf, spared=set())
                (top / folder).rmdir()
    if bucket := bucket_of_store():
        with ThreadPoolExecutor(AT_ONCE) as threads:
            listings = threads.map(lambda folder: list(bucket.objects(f"logs/{folder}/")), folders)
            paths = [path for listing in listings for path, _ in listing]
            total += len(list(threads.map(bucket.delete, paths)))
    return total


def _log_folders() -> set[Path]:
    usual = Path(os.environ["AIRFLOW_HOME"], "logs")
    return set(filter(Path.is_dir, (usual, Path(os.environ.get("AIRFLOW__LOGGING__BASE_LOG_FOLDER", usual)))))


def _folder_of(run: Run) -> str:
    dag_id, run_id = run
    return f"dag_id={dag_id}/run_id={run_id}"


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
    logs_days, history_days, feed_runs = (
        int(os.environ.get(f"KEEP_{name}") or 0) for name in ("LOGS_DAYS", "HISTORY_DAYS", "FEED_RUNS")
    )
    archived = prune_archives()
    with connect_to_airflow() as airflow:
        logs = prune_logs(airflow, logs_days) if logs_days > 0 else 0
        rows = prune_history(airflow, history_days) if history_days > 0 else 0

        def delete_logs(runs: list[Run]) -> None:
            nonlocal logs
            logs += delete_logs_of(runs) if logs_days > 0 else 0

        if history_days > 0 and feed_runs > 0:
            rows += prune_feed_runs(airflow, [feed.dag_id for feed in known_feeds()], feed_runs, delete_logs)
    print(f"Pruned {logs} log files, {rows} history records and {archived} archived files.")


if __name__ == "__main__":
    try:
        main()
    except (DropflowError, OSError, psycopg.Error) as problem:
        sys.exit(f"Pruning stopped, and is tried again next time: {problem}")
