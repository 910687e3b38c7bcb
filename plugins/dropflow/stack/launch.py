"""Starts one Airflow service: `python -m dropflow.stack.launch scheduler`."""

import gc
import os
import resource
import sys
import time
from functools import cache
from pathlib import Path

from dropflow.airflow.internals import command, gate
from dropflow.stack import prune_timer
from dropflow.stack.settings import FEED_LANE

# docker/probe reads these. Under `make local` nothing does.
PROBED = Path("/opt/dropflow/probe").exists()
STARTED_FILE = Path("/tmp/started")

_OPEN_FILES = 65536
_FILES_BESIDE_TRIGGERS = 200
# What Airflow does with no watchdog: its own defaults.
_TIMEOUTS_ALONE = {
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "600",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "300",
}


def main() -> None:
    if PROBED and FEED_LANE not in sys.argv:  # the feeds' worker is not the one that is probed
        STARTED_FILE.write_text(f"{int(time.time())} {os.getpid()}\n")
    # Airflow's heap is large and long-lived, and by default Python searches it for cycles far too often.
    gc.set_threshold(20_000, 10, 10)
    open_files = _raise_limit_on_open_files()
    arguments = sys.argv[1:]
    service = arguments[0]

    from dropflow.airflow.internals import patches

    patches.apply(service)
    if service == "scheduler":
        _prepare_scheduler()
    elif service == "triggerer":
        _prepare_triggerer(open_files)
    elif service == "celery":
        from dropflow.stack import worker

        arguments = worker.prepare(arguments, report_liveness=PROBED)
    command.run_airflow(arguments)


def _raise_limit_on_open_files() -> int:
    """Docker 29 and macOS start a process with few, and let it ask for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted


def _prepare_scheduler() -> None:
    from dropflow.airflow.internals.context import read_connections_from_the_database
    from dropflow.stack import alerter, bucket_keeper, cluster
    from dropflow.store import bucket_of_store

    if cluster.is_named():
        cluster.write_pod_template()
    prune_timer.start()
    alerter.start()
    if bucket := bucket_of_store():
        read_connections_from_the_database()  # the scheduler would, but only once it has started
        bucket_keeper.start(bucket)
    if gate.knows_tables():
        from dropflow.stack import watchdog

        watchdog.start()
    else:
        print("Dropflow does not know this Airflow, so lost tasks are found by its own timeouts.", flush=True)
        os.environ |= _TIMEOUTS_ALONE | dict(os.environ)


def _prepare_triggerer(open_files: int) -> None:
    from airflow.sdk import conf

    from dropflow.airflow.internals.database import connect_to_airflow, rename_stored_triggers

    # The triggers run in a fork. Its first full collection would copy every page that the two share.
    os.register_at_fork(before=cache(gc.freeze))  # only at the first fork
    # Each trigger keeps its log open, and one too many ends the triggerer.
    room = open_files - _FILES_BESIDE_TRIGGERS
    if room < conf.getint("triggerer", "capacity"):
        print(f"With {open_files} open files allowed, this triggerer takes {room} triggers.", flush=True)
        os.environ["AIRFLOW__TRIGGERER__CAPACITY"] = str(room)
    # `make up` does this too, but after a `git pull` a reboot can come first.
    with connect_to_airflow() as airflow:
        rename_stored_triggers(airflow)


if __name__ == "__main__":
    main()
