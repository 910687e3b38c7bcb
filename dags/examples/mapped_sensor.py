"""
### One deferrable sensor, mapped over the files that a run needs

**Trigger** the DAG, with other `shops` if you like. `wait` has one deferred task for each shop, and none of
them holds a slot.

Run `touch data/incoming/north.ready`, and that one turns green. After `south.ready` too, `all_in` runs.
"""

from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, Param, task


@task
def flags(params: dict[str, Any] | None = None) -> list[str]:
    # The connection fs_default makes these relative to the data folder.
    return [f"incoming/{shop}.ready" for shop in (params or {})["shops"]]


with DAG(
    "mapped_sensor",
    params={"shops": Param(["north", "south"], type="array", items={"type": "string"})},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    wait = FileSensor.partial(
        task_id="wait",
        deferrable=True,
        poke_interval=2,
        timeout=3600,
        map_index_template="{{ task.filepath }}",
    ).expand(filepath=flags())
    wait >> EmptyOperator(task_id="all_in")
