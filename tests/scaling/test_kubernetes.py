"""One stack and a real cluster, in order: with every task a pod, then with pods beside Celery.

A fault's length is the only fixed time here.
"""

import json
import os
import time

import pytest
import yaml
from dotenv import dotenv_values

from tests.faults import engine
from tests.support.cluster import CONTEXT, PROGRAMS, running_cluster
from tests.support.hosts import take_offer
from tests.support.s3 import running_s3
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

# Each pod starts Python and Airflow anew, and on a small machine they take turns.
PATIENCE = 900
ROWS = 50_000
# It runs once a load has written its rows, and before they are committed.
WAIT_WHILE_HELD = "DO $$ BEGIN WHILE EXISTS (SELECT FROM held) LOOP PERFORM pg_sleep(0.2); END LOOP; END $$"
OWN_DAGS = """
import socket

from airflow.sdk import DAG, task
from kubernetes.client import V1Container, V1Pod, V1PodSpec

with DAG("one_pod", is_paused_upon_creation=False):
    task(lambda: socket.gethostname(), task_id="asks", executor="KubernetesExecutor")()

with DAG("one_task", is_paused_upon_creation=False):
    task(lambda: socket.gethostname(), task_id="plain")()

with DAG("no_image", is_paused_upon_creation=False):
    pod = V1Pod(spec=V1PodSpec(containers=[V1Container(name="base", image="127.0.0.1:1/missing:1")]))
    task(lambda: None, task_id="never", executor_config={"pod_override": pod})()
"""


@pytest.fixture(scope="module")
def s3(network):
    with running_s3("minio", network.address) as server:
        yield server


@pytest.fixture(scope="module")
def cluster(network, clone, tmp_path_factory):
    building = '. scripts/lib/stack.sh; choose_images; prepare_airflow_image; echo "$BASE_IMAGE"'
    base_image = clone().run("bash", "-euc", building).stdout.strip()
    with running_cluster(network, tmp_path_factory.mktemp("cluster"), base_image) as made:
        yield made


def prepare_cluster(stack, cluster, **variables):
    kubectl = {"KUBECONFIG": cluster.kubeconfig, "KUBECACHEDIR": cluster.kubeconfig.parent}
    return stack.make("cluster", PATH=f"{os.environ['PATH']}:{PROGRAMS}", check=False, **kubectl, **variables)


@pytest.fixture(scope="module")
def main(network, s3, cluster, clone):
    stack = clone(
        EXECUTOR="KubernetesExecutor",
        KUBE_CONTEXT=CONTEXT,
        POD_IMAGE=f"{cluster.registry}/tasks",
        STORE=f"s3://{s3.new_bucket()}/airflow",
        PRIVATE_ADDRESS=network.address,
        PARALLELISM=3,
    )
    (stack.root / ".private.env").write_text(f"S3_SECRET={s3.secret_key}\n")
    connection = s3.connection() | {"password": "${S3_SECRET}"}
    declared = {"connections": {"store": connection, "partner": connection}}
    (stack.root / "config" / "declarations.yaml").write_text(yaml.safe_dump(declared))
    (stack.root / "dags" / "own.py").write_text(OWN_DAGS)
    prepared = prepare_cluster(stack, cluster)
    assert prepared.returncode == 0, prepared.stderr
    stack.make("image", PUSH="yes")
    # On a slow machine the first pull outlasts the wait of `make up`, which then says so.
    started = stack.make("up", check=False)
    assert started.returncode == 0 or "A slow pod is left to start" in started.stderr, started.stderr
    wait_until(lambda: stack.waiting_run("wait_for_report"), "the first pod", PATIENCE)
    yield stack
    stack.destroy()


def run(stack, dag_id, **conf):
    run_id = stack.trigger(dag_id, **conf)
    assert stack.finish(dag_id, run_id, PATIENCE) == "success"
    return run_id, stack.results(dag_id, run_id)


def wait_for_states(stack, dag_id, run_id, wanted):
    def has_them():
        return wanted.items() <= stack.states(dag_id, run_id).items()

    wait_until(has_them, f"{wanted} in {dag_id}", PATIENCE)


def wait_for_log(stack, text, *task, **which):
    wait_until(lambda: text in stack.task_log(*task, **which), f"'{text}' in the log of {task}", interval=2)


def secrets_of(stack):
    logins = (json.loads(path.read_text()) for path in (stack.root / ".local/cluster").iterdir())
    return [
        *dotenv_values(stack.root / ".secrets.env").values(),
        *dotenv_values(stack.root / ".private.env").values(),
        *(login["users"][0]["user"]["token"] for login in logins),
    ]


def test_each_task_is_a_pod_whose_log_outlives_it(main, cluster):
    assert main.containers("worker", stopped_too=True) == main.containers("redis", stopped_too=True) == []
    run_id, results = run(main, "double_mapped")
    assert results["total", -1] == 120
    hosts = {
        host for (host,) in main.metadata("SELECT hostname FROM task_instance WHERE run_id = %s", run_id)
    }
    assert len(hosts) == 5 and all(host.startswith("double-mapped-") for host in hosts)

    wait_until(lambda: not cluster.pods(dag_id="double_mapped"), "the pods to be deleted")
    assert "Returned value was: 40" in main.task_log("double_mapped", run_id, "double_value", map_index=1)
    assert main.make("status").stdout.endswith("Needs attention\n  nothing\n")


def test_the_pod_example_maps_and_defers(main, cluster):
    run_id = main.trigger("mapped_pods")
    assert main.finish("mapped_pods", run_id, PATIENCE) == "success"
    for index, square in enumerate((4, 9, 16)):
        wait_for_log(main, f"The square is {square}", "mapped_pods", run_id, "square", map_index=index)
    logs = "".join(main.task_log("mapped_pods", run_id, "square", map_index=index) for index in range(3))
    assert "Pausing task as DEFERRED" in logs
    assert not [secret for secret in secrets_of(main) if secret in logs]
    assert cluster.pods("dropflow-operator") == []


def test_a_feed_from_s3_loses_no_row_to_a_pod_deleted_in_mid_load(main, cluster, s3):
    inbox = s3.new_bucket()
    settings = {
        "source": {"url": f"s3://{inbox}/in/", "connection": "partner"},
        "after_load": WAIT_WHILE_HELD,
    }
    main.sql("CREATE TABLE held ()")
    (main.root / "config" / "feeds" / "orders.yaml").write_text(yaml.safe_dump(settings))
    s3.client.put_object(Bucket=inbox, Key="in/first.csv", Body=b"id\n0\n")
    wait_until(lambda: main.ledger("orders") == [("first.csv", "loaded", 1)], "the first file", PATIENCE)

    main.sql("INSERT INTO held DEFAULT VALUES")
    rows = "id\n" + "".join(f"{number}\n" for number in range(1, ROWS + 1))
    s3.client.put_object(Bucket=inbox, Key="in/large.csv", Body=rows.encode())
    asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until(lambda: main.sql(asleep), "the rows to be written", PATIENCE)
    [pod] = cluster.pods(dag_id="feed_orders", task_id="load")
    load = "feed_orders", pod["metadata"]["annotations"]["run_id"], "load"
    assert "Found logs through kube API" in main.task_log(*load, map_index=0)
    assert_is_confined(main, cluster, pod)
    cluster.kubectl("delete", "pod", "--namespace=dropflow", pod["metadata"]["name"])
    assert main.sql("SELECT count(*) FROM orders") == [(1,)]
    main.sql("DELETE FROM held")

    wait_until(lambda: len(main.ledger("orders")) == 2, "the load's second try", PATIENCE)
    assert main.ledger("orders") == [("first.csv", "loaded", 1), ("large.csv", "loaded", ROWS)]
    assert main.sql("SELECT count(*), count(DISTINCT id) FROM orders") == [(ROWS + 1, ROWS + 1)]
    wait_for_log(main, f"large.csv: loaded, {ROWS} rows", *load, map_index=0, try_number=2)
    assert "attempt=1.log" in main.task_log(*load, map_index=0, try_number=1)
    assert "SIGKILL" in main.task_log(*load, map_index=0, try_number=1)


def assert_is_confined(stack, cluster, pod):
    def inside(*command):
        return cluster.kubectl("exec", "--namespace=dropflow", pod["metadata"]["name"], "--", *command).stdout

    status = " ".join(inside("cat", "/proc/1/status").split())
    assert "Uid: 50000" in status and "CapBnd: 0000000000000000" in status and "NoNewPrivs: 1" in status
    held = json.dumps(pod) + inside("env") + inside("grep", "-rI", "", "/opt/airflow")
    assert "DEFAULT_DEFERRABLE=True" in held
    assert not [secret for secret in secrets_of(stack) if secret in held]
    assert "serviceaccount" not in inside("cat", "/proc/mounts")


def test_the_logins_allow_no_more_than_pods_in_their_own_namespace(main, cluster):
    def may(login, namespace, *action):
        file = main.root / ".local/cluster" / f"{login}.json"
        assert file.stat().st_mode & 0o077 == 0
        asked = cluster.kubectl(
            "auth", "can-i", f"--namespace={namespace}", *action, kubeconfig=file, check=False
        )
        return {"yes": True, "no": False}[asked.stdout.strip()]

    assert may("scheduler", "dropflow", "create", "pods") and may(
        "operator", "dropflow-operator", "create", "pods"
    )
    assert not may("operator", "dropflow", "list", "pods")
    assert not may("scheduler", "default", "create", "pods")
    assert not may("scheduler", "dropflow", "get", "secrets")
    assert not may("scheduler", "dropflow", "create", "pods", "--subresource=exec")
    as_root = "run", "root", "--namespace=dropflow-operator", "--image=any", "--dry-run=server"
    assert "violates PodSecurity" in cluster.kubectl(*as_root, check=False).stderr
    assert "is not Dropflow's" in prepare_cluster(main, cluster, KUBE_NAMESPACE="default").stderr


def test_a_slow_pod_is_left_to_start_and_a_lost_one_is_made_again(main, cluster):
    def names():
        return [pod["metadata"]["name"] for pod in cluster.pods(dag_id="one_task")]

    cluster.kubectl("cordon", "node")
    try:
        run_id = main.trigger("one_task")
        [first] = wait_until(names, "the pod", interval=1)
        assert f"The pod {first} has not started. Unschedulable" in main.make("status", check=False).stdout
        time.sleep(45)
        assert names() == [first]

        cluster.kubectl("delete", "pod", "--namespace=dropflow", first)
        [second] = wait_until(names, "another pod", timeout=60, interval=1)
        scheduler = engine.running(main, "scheduler")
        docker("restart", scheduler)
        [(job,)] = wait_until(
            lambda: main.metadata(
                """SELECT job.id FROM job JOIN task_instance ON queued_by_job_id = job.id
                   WHERE job.state = 'running' AND run_id = %s""",
                run_id,
            ),
            "the new scheduler to take the task over",
        )
        assert [pod["metadata"]["labels"]["airflow-worker"] for pod in cluster.pods(dag_id="one_task")] == [
            str(job)
        ]
    finally:
        cluster.kubectl("uncordon", "node")
    assert main.finish("one_task", run_id, PATIENCE) == "success"
    assert main.results("one_task", run_id) == {("plain", -1): second}


def test_a_task_waits_for_a_quota_and_then_runs_once(main, cluster):
    cluster.kubectl("create", "quota", "none", "--namespace=dropflow", "--hard=pods=0")
    try:
        run_id = main.trigger("one_task")
        wait_for_states(main, "one_task", run_id, {("plain", -1): "queued"})
        queued = "SELECT queued_dttm, try_number FROM task_instance WHERE run_id = %s"
        before = main.metadata(queued, run_id)
        time.sleep(40)
        assert cluster.pods(dag_id="one_task") == []
    finally:
        cluster.kubectl("delete", "quota", "none", "--namespace=dropflow")
    assert main.finish("one_task", run_id, PATIENCE) == "success"
    assert main.metadata(queued, run_id) == before


def test_an_image_that_cannot_be_pulled_fails_its_task_and_leaves_no_pod(main, cluster):
    assert main.finish("no_image", main.trigger("no_image")) == "failed"
    assert "ErrImagePull" in main.run("scripts/compose", "logs", "scheduler").stdout
    wait_until(lambda: not cluster.pods(dag_id="no_image"), "its pods to be deleted")


def check_the_examples_that_wait_for_files(stack):
    """No task has the main host's disk."""
    incoming = stack.data / "incoming"
    for name in ("lines.txt", "north.ready"):
        (incoming / name).unlink(missing_ok=True)
    lines, flags = stack.trigger("own_deferrable"), stack.trigger("mapped_sensor", shops=["north"])
    wait_for_states(stack, "own_deferrable", lines, {("wait", -1): "deferred"})
    wait_for_states(stack, "mapped_sensor", flags, {("wait", 0): "deferred"})
    photos = wait_until(lambda: stack.waiting_run("own_files"), "own_files to wait", PATIENCE)
    wait_until(lambda: stack.waiting_run("wait_for_report"), "wait_for_report to wait", PATIENCE)
    announced = (
        "SELECT value FROM xcom WHERE dag_id = 'after_report' AND key = 'return_value' ORDER BY timestamp"
    )
    before = stack.metadata(announced)

    (incoming / "lines.txt").write_text("a\nb\nc\n")
    (incoming / "north.ready").touch()
    (incoming / "anything" / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    (incoming / "report.csv").write_text(f"id,run\n1,{photos}\n2,{photos}\n")

    for dag_id, run_id in (("own_deferrable", lines), ("mapped_sensor", flags), ("own_files", photos)):
        assert stack.finish(dag_id, run_id, PATIENCE) == "success"
    assert stack.results("own_deferrable", lines) == {("wait", -1): 3}
    assert stack.results("own_files", photos)["measure", 0][0]["bytes"] == 3
    assert wait_until(lambda: stack.metadata(announced)[len(before) :], "after_report", PATIENCE) == [(2,)]
    assert stack.sql("SELECT id FROM report WHERE run = %s ORDER BY 1", photos) == [("1",), ("2",)]
    assert not (incoming / "report.csv").exists()

    run_id, _ = run(stack, "sensor_modes")
    ended = (
        "SELECT min(task.end_date) - run_after FROM task_instance AS task JOIN dag_run USING (dag_id, run_id)"
    )
    [(waited,)] = stack.metadata(f"{ended} WHERE run_id = %s GROUP BY run_after", run_id)
    assert waited.total_seconds() >= 60


def test_the_examples_that_wait_for_files_run_as_pods(main):
    check_the_examples_that_wait_for_files(main)


@pytest.mark.parametrize(
    ("dag_id", "task", "result"),
    [
        ("double_static", ("double_third", -1), 60),
        ("cartesian_product", ("report", 5), "south-2026-EUR"),
        ("mapped_group", ("group.C2", 1), 49),
        ("operators_and_decorators", ("shout", -1), "The result is 30"),
    ],
)
def test_the_other_examples_run_as_pods(main, dag_id, task, result):
    assert run(main, dag_id)[1][task] == result


def test_an_edit_that_the_pods_lack_needs_attention(main):
    (edit := main.root / "dags" / "notes.txt").write_text("new")
    try:
        assert "before your latest edit" in main.make("status", check=False).stdout
    finally:
        edit.unlink()


@pytest.fixture(scope="module")
def second(main, clone):
    """The only Celery worker, on a host that shares no folder."""
    main.configure(EXECUTOR="CeleryExecutor", WORKERS=0, REMOTE_SLOTS=4, PARALLELISM="auto")
    main.up()
    host = clone()
    (host.root / "dags" / "own.py").write_text(OWN_DAGS)
    take_offer(host, main)
    host.make("worker")
    return host


def test_beside_celery_only_a_task_that_asks_is_a_pod(main, second):
    assert run(main, "one_pod")[1]["asks", -1].startswith("one-pod-asks-")
    run_id, results = run(main, "one_task")
    assert [results["plain", -1]] == second.containers("worker")
    wait_for_log(main, "Returned value was", "one_task", run_id, "plain")
    run(main, "mapped_pods")


def test_the_examples_that_wait_for_files_run_on_a_worker_with_no_disk(main, second):
    assert not second.data.exists()
    check_the_examples_that_wait_for_files(main)


def test_while_the_cluster_is_away_its_tasks_wait_and_celerys_go_on(main, second, cluster):
    scheduler = engine.running(main, "scheduler")
    restarts = engine.inspect(scheduler)["RestartCount"]
    with cluster.api_server_stopped():
        assert "does not answer" in main.make("status", check=False).stdout
        run_id = main.trigger("one_pod")
        time.sleep(45)
        assert main.finish("one_task", main.trigger("one_task")) == "success"
    assert main.finish("one_pod", run_id, PATIENCE) == "success"
    assert engine.inspect(scheduler)["RestartCount"] == restarts
