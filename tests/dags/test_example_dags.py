"""Examples of tests for your own DAGs. Run them with `make test-dags`.

The fixture `dags` holds every DAG by its id. `dag.test()` runs one in this process, with a database and a
data folder that only the tests use.
"""

import pytest

from dropflow import data_dir


def example(dags, dag_id):
    return dags.get(dag_id) or pytest.skip("this example has been deleted from dags/examples/")


def test_a_mapped_dag_runs_a_task_for_each_value(dags):
    run = example(dags, "double_mapped").test(run_conf={"values": [1, 2, 5]})

    assert run.state == "success"
    assert [task.map_index for task in run.get_task_instances() if task.task_id == "double_value"] == [
        0,
        1,
        2,
    ]
    assert run.get_task_instance("total").xcom_pull(task_ids="total") == 16


def test_a_deferrable_sensor_defers_and_then_resumes(dags, monkeypatch):
    dag = example(dags, "own_deferrable")
    from line_count import LineCountTrigger

    # The file comes only once the trigger is running, so the task has to defer.
    wait = LineCountTrigger.run

    def write_then_wait(trigger):
        (data_dir() / "incoming" / "lines.txt").write_text("a\nb\nc\nd\n")
        return wait(trigger)

    monkeypatch.setattr(LineCountTrigger, "run", write_then_wait)
    run = dag.test()

    assert run.state == "success"
    assert run.get_task_instance("wait").xcom_pull(task_ids="wait") == 4
