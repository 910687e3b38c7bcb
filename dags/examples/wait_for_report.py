"""
### A stock FileSensor that defers without being told to

`wait` has no `deferrable` argument, and is deferred (purple) from the moment the stack is up.

Copy a CSV to `data/incoming/report.csv`. Within 30 s `wait` wakes, `to_feed` moves the file to the `report`
feed, and a new run waits again. Then try `make -s sql Q='select * from report'`.
After an hour with no file, the run is skipped and the next one starts.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG

from dropflow import HandOverSensor, data_dir

REPORT = data_dir() / "incoming" / "report.csv"

with DAG(
    "wait_for_report",
    schedule="@continuous",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(seconds=5)},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    wait = FileSensor(task_id="wait", filepath=str(REPORT), poke_interval=30, timeout=3600, soft_fail=True)
    # FileSensor fires on a file that is still empty or half written, so this waits until it is whole.
    wait >> HandOverSensor(
        task_id="to_feed", path=REPORT, feed="report", mode="reschedule", poke_interval=3, timeout=3600
    )
