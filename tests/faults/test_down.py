import secrets

import pytest

from tests.support.stack import wait_until

# Longer than the health check takes to restart a stuck worker, which one that is stopping must not count as.
TASK_SECONDS = 75

DAG = f"""
import time

from airflow.sdk import DAG, task

from dropflow import data_dir

with DAG("NAME"):

    @task
    def work():
        (data_dir() / "incoming" / "NAME.started").touch()
        time.sleep({TASK_SECONDS})
        return "finished"

    work()
"""


@pytest.mark.slow
def test_make_down_lets_a_running_task_finish(containers):
    stack, name = containers, f"down_{secrets.token_hex(3)}"
    assert int(stack.setting("STOP_SECONDS")) > TASK_SECONDS
    stack.add_dag(name, DAG.replace("NAME", name))
    run_id = stack.trigger(name)
    wait_until((stack.data / "incoming" / f"{name}.started").exists, "the task to start")

    try:
        stack.down()
        assert stack.containers(stopped_too=True) == []
    finally:
        stack.up()

    # The task has no retries, so it succeeded before the stack stopped or not at all.
    assert stack.finish(name, run_id) == "success"
    assert stack.results(name, run_id) == {("work", -1): "finished"}
    (stack.root / "dags" / f"{name}.py").unlink()
