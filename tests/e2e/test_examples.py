"""Every example DAG, run on the stack's workers."""

from tests.support.stack import docker, wait_until


def run(stack, dag_id, **conf):
    run_id = stack.trigger(dag_id, **conf)
    assert stack.finish(dag_id, run_id) == "success"
    return run_id, stack.results(dag_id, run_id)


def of_task(results, task_id):
    return {index: value for (task, index), value in results.items() if task == task_id}


def test_double_static(stack):
    _, results = run(stack, "double_static")
    assert [results[f"double_{nth}", -1] for nth in ("first", "second", "third")] == [20, 40, 60]


def test_double_mapped_runs_on_celery_workers(stack):
    run_id, results = run(stack, "double_mapped")
    assert of_task(results, "double_value") == {0: 20, 1: 40, 2: 60}
    assert results["total", -1] == 120
    query = "SELECT external_executor_id FROM task_instance WHERE dag_id = 'double_mapped' AND run_id = %s"
    assert all(celery_id for (celery_id,) in stack.metadata(query, run_id))


def test_double_mapped_takes_any_number_of_values(stack):
    for values in ([], [7], [1, 2.5]):
        _, results = run(stack, "double_mapped", values=values)
        assert of_task(results, "double_value") == {index: 2 * value for index, value in enumerate(values)}
        assert results["total", -1] == 2 * sum(values)


def test_cartesian_product(stack):
    run_id, results = run(stack, "cartesian_product")
    pairs = [(region, year) for region in ("north", "south") for year in (2024, 2025, 2026)]
    assert of_task(results, "report") == {index: f"{r}-{y}-EUR" for index, (r, y) in enumerate(pairs)}
    query = "SELECT rendered_map_index FROM task_instance WHERE run_id = %s ORDER BY map_index"
    assert stack.metadata(query, run_id) == [(f"{region} {year}",) for region, year in pairs]


def test_a_slow_group_holds_back_no_other(stack):
    run_id = stack.trigger("mapped_group", slow_seconds=8)

    def states_once_group_1_is_done():
        states = stack.states("mapped_group", run_id)
        return states.get(("group.C1", 1)) == states.get(("group.C2", 1)) == "success" and states

    assert wait_until(states_once_group_1_is_done, "group 1")["group.B", 0] == "running"
    assert stack.finish("mapped_group", run_id) == "success"
    results = stack.results("mapped_group", run_id)
    assert [of_task(results, f"group.{task}") for task in ("B", "C1", "C2")] == [
        {0: 3, 1: 7},
        {0: 6, 1: 14},
        {0: 9, 1: 49},
    ]


def test_operators_and_decorators(stack):
    _, results = run(stack, "operators_and_decorators")
    assert results == {("add", -1): 3, ("times_ten", -1): 30, ("shout", -1): "The result is 30"}


def test_sensor_modes(stack):
    flag = stack.data / "incoming" / "modes.csv"
    flag.unlink(missing_ok=True)
    run_id = stack.trigger("sensor_modes")
    waiting = {
        ("poke", -1): "running",
        ("reschedule", -1): "up_for_reschedule",
        ("deferrable", -1): "deferred",
        ("inherits", -1): "deferred",
    }
    try:
        wait_until(lambda: stack.states("sensor_modes", run_id) == waiting, "the four ways to wait")
        wait_until(lambda: stack.api("GET", "pools/default_pool")["occupied_slots"] == 1, "one slot in use")
        if stack.in_containers:
            [worker] = stack.containers("worker")
            ids = dict(
                stack.metadata("SELECT task_id, id::text FROM task_instance WHERE run_id = %s", run_id)
            )

            def on_worker():
                # A task's own process is titled with its id, and is gone when the task is.
                titles = docker("top", worker)
                return {task for task, id_ in ids.items() if f"airflow worker -- {id_}" in titles}

            wait_until(lambda: on_worker() == {"poke"}, "only the poking sensor to be on the worker", 20)
    finally:
        flag.touch()
    assert stack.finish("sensor_modes", run_id) == "success"
    flag.unlink()


def test_a_report_is_handed_to_its_feed_and_wakes_the_dag_on_its_asset(stack):
    first_run = wait_until(lambda: stack.waiting_run("wait_for_report"), "wait_for_report to be deferred")
    before = len(stack.ledger("report"))
    query = "SELECT value FROM xcom WHERE dag_id = 'after_report' AND key = 'return_value' ORDER BY timestamp"
    announced = len(stack.metadata(query))

    (stack.data / "incoming" / "report.csv").write_text(f"id,run\n1,{first_run}\n2,{first_run}\n")

    assert stack.ledger("report", before + 1)[-1] == ("report.csv", "loaded", 2)
    assert stack.sql("SELECT id FROM report WHERE run = %s ORDER BY _row", first_run) == [("1",), ("2",)]
    wait_until(lambda: stack.waiting_run("wait_for_report") not in (None, first_run), "the next run")
    assert wait_until(lambda: stack.metadata(query)[announced:], "after_report") == [(2,)]


def test_own_files(stack):
    run_id = wait_until(lambda: stack.waiting_run("own_files"), "own_files to be deferred")
    folder = stack.data / "incoming" / "anything"
    (folder / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "setup.exe").write_bytes(b"MZ")

    assert stack.finish("own_files", run_id) == "failed"
    [[measured]] = of_task(stack.results("own_files", run_id), "measure").values()
    assert (measured["name"], measured["bytes"]) == ("photo.jpg", 3)
    assert list((stack.data / "archive").glob(f"*/*/{measured['key']}/photo.jpg"))
    reason = max((stack.data / "quarantine").glob("*/*/setup.exe.quarantine-reason.txt"))
    assert reason.read_text() == "Programs are not accepted.\n"
    assert not list(folder.iterdir())
