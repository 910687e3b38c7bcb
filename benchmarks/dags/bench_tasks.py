"""A user's own DAGs, the same on both sides."""

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, get_current_context, task


@task
def nothing(item: object = None) -> None:
    pass


@task
def items() -> list[str]:
    params = get_current_context()["params"]
    return [f"{params['prefix']}{number}" for number in range(params["count"])]


with DAG("bench_chain"):
    nothing() >> nothing() >> nothing()

with DAG("bench_map", params={"count": 1, "prefix": ""}):
    nothing.expand(item=items())

with DAG("bench_sensors", params={"count": 1, "prefix": ""}):
    FileSensor.partial(task_id="wait", deferrable=True, poke_interval=30).expand(filepath=items())
