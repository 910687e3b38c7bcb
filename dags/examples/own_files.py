"""
### Your own function over dropped files of any kind

Drop anything in `data/incoming/anything/`. `measure` runs at least once for each file, with a `key` that is
the same on every try. The file then goes to `data/archive/`, or to `data/quarantine/` if the function raised.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from dropflow import BadFile, DroppedFile, DropSensor, drop_task


@drop_task()
def measure(file: DroppedFile) -> dict[str, str | int]:
    if file.name.endswith(".exe"):
        raise BadFile("Programs are not accepted.")
    return {"name": file.name, "key": file.key, "bytes": file.path.stat().st_size}


with DAG(
    "own_files",
    schedule="@continuous",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    max_active_runs=1,
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    wait = DropSensor(task_id="wait", folder="incoming/anything", timeout=86400, soft_fail=True)
    measure.expand(batch=wait.output)
