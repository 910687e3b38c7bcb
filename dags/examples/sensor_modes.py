"""
### Four ways to wait for one file

**Trigger** the DAG and look at the grid:

| Task | State while it waits | Holds a worker slot |
|---|---|---|
| `poke` | running | all the time |
| `reschedule` | up_for_reschedule | for each look |
| `deferrable` | deferred | no |
| `inherits` | deferred, through `AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE` | no |

Run `touch data/incoming/modes.csv` and all four turn green. Remove the file to try again.
"""

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG

from dropflow import data_dir

with DAG(
    "sensor_modes",
    default_args={"poke_interval": 5, "timeout": 600},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    path = f"{data_dir()}/incoming/modes.csv"
    # With the global setting on, `mode` alone is not enough: the sensor would still defer.
    FileSensor(task_id="poke", filepath=path, mode="poke", deferrable=False)
    FileSensor(task_id="reschedule", filepath=path, mode="reschedule", deferrable=False)
    FileSensor(task_id="deferrable", filepath=path, deferrable=True)
    FileSensor(task_id="inherits", filepath=path)
