"""The last step of `make up`: wait until every DAG file is parsed and every continuous DAG is waiting."""

import sys
import time

from dropflow.airflow.internals.database import connect_to_airflow
from dropflow.airflow.internals.parsing import read_progress
from dropflow.errors import DropflowError
from dropflow.feeds import known_feeds
from dropflow.stack import cluster

_WAIT_SECONDS = 180


def main() -> int:
    if cluster.is_named():
        cluster.pods()
    deadline = time.monotonic() + _WAIT_SECONDS
    with connect_to_airflow() as airflow:
        while True:
            progress = read_progress(airflow)
            missing = set(progress.not_waiting)
            if "feeds.py" not in progress.errors:
                missing |= {feed.dag_id for feed in known_feeds()} - progress.parsed
            out_of_time = time.monotonic() > deadline
            if not missing and (out_of_time or not progress.is_parsing):
                break
            if out_of_time:
                print(f"Not waiting yet: {', '.join(sorted(missing))}", file=sys.stderr)
                print(*(cluster.problems() if cluster.is_named() else ()), sep="\n", file=sys.stderr)
                return 1
            time.sleep(0.25)
    for name, trace in progress.errors.items():
        print(f"Warning: dags/{name} does not import: {trace.strip().splitlines()[-1]}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DropflowError as problem:
        sys.exit(str(problem))
