"""Where Airflow's UI shows the mapped task that handled a file."""

from collections.abc import Sequence
from urllib.parse import quote

from dropflow.airflow.internals.outside_tasks import kept_runs
from dropflow.feeds import LOAD_TASK
from dropflow.ledger.entries import Entry


def task_paths(entries: Sequence[Entry]) -> dict[int, str]:
    """By load_id. The ledger outlives Airflow's history, so some entries have none."""
    runs = {entry.load_id: (entry.dag_id, entry.run_id) for entry in entries if entry.dag_id and entry.run_id}
    kept = kept_runs(set(runs.values()))
    return {
        entry.load_id: _path(*run, entry.map_index)
        for entry in entries
        if (run := runs.get(entry.load_id)) and run in kept
    }


def _path(dag_id: str, run_id: str, map_index: int | None) -> str:
    dag, run = quote(dag_id, safe=""), quote(run_id, safe="")
    return f"/dags/{dag}/runs/{run}/tasks/{LOAD_TASK}/mapped/{map_index}"
