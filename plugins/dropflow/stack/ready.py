"""The last step of `make up`: wait until every DAG file is parsed and every continuous DAG is waiting."""

import sys
import time

from dropflow.feeds import known_feeds
from dropflow.stack.databases import connect_to_airflow

_WAIT_SECONDS = 180

# A first parse takes all files in a row, so it is over when nothing was parsed for a moment.
_PARSED_LATELY = "SELECT FROM dag WHERE last_parsed_time > now() - interval '1.5 s'"
_NOT_YET_WAITING = """
    SELECT dag_id FROM dag
    WHERE timetable_summary = '@continuous' AND NOT is_paused AND NOT is_stale AND NOT has_import_errors
      AND NOT EXISTS (
        SELECT FROM task_instance AS task JOIN dag_run USING (dag_id, run_id)
        WHERE task.dag_id = dag.dag_id AND dag_run.state = 'running'
          AND task.state IN ('deferred', 'up_for_reschedule', 'success', 'running')
          AND (task.state <> 'running' OR task.start_date < now() - interval '3 s')
      )
"""


def main() -> int:
    deadline = time.monotonic() + _WAIT_SECONDS
    with connect_to_airflow() as airflow:
        while True:
            errors = airflow.execute("SELECT filename, stacktrace FROM import_error").fetchall()
            parsed = {dag_id for (dag_id,) in airflow.execute("SELECT dag_id FROM dag WHERE NOT is_stale")}
            missing = {dag_id for (dag_id,) in airflow.execute(_NOT_YET_WAITING)}
            if not any(name == "feeds.py" for name, _ in errors):
                missing |= {feed.dag_id for feed in known_feeds()} - parsed
            out_of_time = time.monotonic() > deadline
            if not missing and (out_of_time or not airflow.execute(_PARSED_LATELY).rowcount):
                break
            if out_of_time:
                print(f"Not waiting yet: {', '.join(sorted(missing))}", file=sys.stderr)
                return 1
            time.sleep(0.25)
    for name, trace in errors:
        print(f"Warning: dags/{name} does not import: {trace.strip().splitlines()[-1]}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
