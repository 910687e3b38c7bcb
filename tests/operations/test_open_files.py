"""Docker 29 starts a container with 1,024 open files, and the triggerer keeps a log open for each trigger."""

import pytest

from tests.faults import engine
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

RUNS, TASKS = 100, 20
LIMIT = "{ulimits: {nofile: {soft: 1024, hard: 16384}}}"
SERVICES = ("webserver", "scheduler", "dag-processor", "triggerer", "worker")
DAG = f"""
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG

with DAG("many", max_active_runs={RUNS}):
    for number in range({TASKS}):
        FileSensor(task_id=f"wait_{{number}}", filepath="never", poke_interval=300, start_from_trigger=True)
"""


def test_2000_sensors_defer(clone):
    stack = clone()
    override = "services:\n" + "".join(f"  {service}: {LIMIT}\n" for service in SERVICES)
    (stack.root / "docker-compose.override.yaml").write_text(override)
    assert stack.make("demo").stdout.count("| loaded") == 3  # it runs `make up`
    [triggerer] = stack.containers("triggerer")
    assert docker("exec", triggerer, "sh", "-c", "ulimit -n") == "1024"
    stack.add_dag("many", DAG)
    for _ in range(RUNS):
        stack.trigger("many")

    def all_logs_are_open():
        assert engine.inspect(triggerer)["RestartCount"] == 0
        listing = docker("exec", triggerer, "/opt/dropflow/entrypoint", "sh", "-c", "ls -l /proc/*/fd; true")
        return listing.count("dag_id=many") >= RUNS * TASKS

    wait_until(all_logs_are_open, "every trigger to start", timeout=900, interval=5)
    states = stack.metadata("SELECT state, count(*) FROM task_instance WHERE dag_id = 'many' GROUP BY 1")
    assert states == [("deferred", RUNS * TASKS)]
