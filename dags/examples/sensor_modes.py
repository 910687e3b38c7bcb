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

With `STORE` set, a task may run where there is no `data/`, and only the triggerer would see the file.
All four then wait for the clock instead, and turn green after a minute.
"""

import os
from datetime import timedelta
from functools import partial
from typing import Any

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG

from dropflow import data_dir

sensor: partial[Any] = partial(FileSensor, filepath=f"{data_dir()}/incoming/modes.csv")
if os.environ.get("DROPFLOW_STORE"):
    sensor = partial(TimeDeltaSensor, delta=timedelta(minutes=1))

with DAG(
    "sensor_modes",
    default_args={"poke_interval": 5, "timeout": 600},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    # With the global setting on, `mode` alone is not enough: the sensor would still defer.
    sensor(task_id="poke", mode="poke", deferrable=False)
    sensor(task_id="reschedule", mode="reschedule", deferrable=False)
    sensor(task_id="deferrable", deferrable=True)
    sensor(task_id="inherits")
