"""Timeouts, soft_fail and deferrable=False, for DropSensor and the stock FileSensor."""

import pytest

from tests.support.stack import wait_until

DAG = """
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG
from dropflow import DropSensor, drop_task

@drop_task(retries=1, retry_delay=0)
def flaky(file):
    with open(file.path.parents[3] / "incoming" / "flaky-tries", "a") as tries:
        print(file.key, file=tries)
    raise ValueError("no luck")

with DAG("sensor_cases", max_active_runs=1):
    FileSensor(task_id="stock_timeout", filepath="incoming/never", timeout=2)
    DropSensor(task_id="timeout", folder="incoming/empty", timeout=2)
    DropSensor(task_id="soft_timeout", folder="incoming/empty", timeout=2, soft_fail=True)
    DropSensor(task_id="poke_timeout", folder="incoming/empty", timeout=1, soft_fail=True, deferrable=False)
    DropSensor(task_id="missing", folder="incoming/not-there", soft_fail=True)
    poke = DropSensor(task_id="poke", folder="incoming/poked", pattern="*.TXT", deferrable=False)
    flaky.expand(batch=poke.output)
"""


@pytest.fixture(scope="module")
def run_id(stack):
    for name in ("empty", "poked"):
        (stack.data / "incoming" / name).mkdir(exist_ok=True)
    (stack.data / "incoming" / "flaky-tries").unlink(missing_ok=True)
    stack.add_dag("sensor_cases", DAG)
    run_id = stack.trigger("sensor_cases")
    wait_until(lambda: stack.states("sensor_cases", run_id).get(("poke", -1)) == "running", "a poking sensor")
    for name in ("a.txt", "b.csv"):
        (stack.data / "incoming" / "poked" / name).write_text("x\n")
    stack.finish("sensor_cases", run_id)
    yield run_id
    (stack.root / "dags" / "sensor_cases.py").unlink()


@pytest.mark.parametrize(
    ("task", "state"),
    [
        ("stock_timeout", "failed"),
        ("timeout", "failed"),
        ("soft_timeout", "skipped"),
        ("poke_timeout", "skipped"),
        ("missing", "failed"),
        ("poke", "success"),
    ],
)
def test_end_state(stack, run_id, task, state):
    assert stack.states("sensor_cases", run_id)[task, -1] == state


def test_a_missing_folder_is_named(stack, run_id):
    assert "incoming/not-there" in stack.task_log("sensor_cases", run_id, "missing")


def test_only_files_of_the_pattern_are_claimed(stack, run_id):
    assert [path.name for path in (stack.data / "incoming" / "poked").iterdir()] == ["b.csv"]


def test_a_failing_function_is_retried_under_one_key_and_its_file_then_quarantined(stack, run_id):
    first, second = (stack.data / "incoming" / "flaky-tries").read_text().split()
    assert first == second
    [reason] = (stack.data / "quarantine").glob(f"*/{first}/a.txt.quarantine-reason.txt")
    assert reason.read_text() == "ValueError: no luck\n"
