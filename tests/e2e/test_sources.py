"""Feeds and sensors on a real S3 server and a real OpenSSH, through the triggerer and the workers."""

import json
import secrets

import pytest

from tests.support.hosts import private_network
from tests.support.s3 import running_s3
from tests.support.sftp import running_sftp
from tests.support.stack import wait_until

OWN_DAG = """
from airflow.sdk import DAG

from dropflow import DropSensor, drop_task


@drop_task()
def read(file):
    return [file.name, file.path.read_text()]


with DAG("{dag_id}", max_active_runs=1):
    for name, deferrable in (("deferred", True), ("poking", False)):
        wait = DropSensor(
            task_id=name, url="{url}", connection="{connection}", deferrable=deferrable, poke_interval=1
        )
        read.override(task_id=f"read_{{name}}").expand(batch=wait.output)
"""


@pytest.fixture(scope="module")
def address(stack):
    if stack.in_containers:
        with private_network() as network:
            yield network.address
    else:
        yield "127.0.0.1"


@pytest.fixture(scope="module")
def s3(address):
    with running_s3("minio", address) as server:
        yield server


@pytest.fixture
def name(stack):
    """For a feed and its connection."""
    name = f"remote_{secrets.token_hex(3)}"
    yield name
    if (settings := stack.root / "config" / "feeds" / f"{name}.yaml").exists():
        settings.unlink()
        stack.make("remove", FEED=name, CONFIRM="yes")


def declare(stack, name, connection, method="POST"):
    body = connection | {"connection_id": name, "extra": json.dumps(connection["extra"])}
    stack.api(method, "connections" if method == "POST" else f"connections/{name}", json=body)


def add_feed(stack, name, url, more=""):
    source = {"url": url, "connection": name, "every_seconds": 1}
    (stack.root / "config" / "feeds" / f"{name}.yaml").write_text(f"source: {json.dumps(source)}\n{more}")


def test_a_bucket_goes_red_with_wrong_keys_and_loads_once_they_are_right(stack, s3, name):
    bucket, wrong = s3.new_bucket(), secrets.token_hex(12)
    s3.client.put_object(Bucket=bucket, Key="in/a.csv", Body=b"id\n1\n")
    declare(stack, name, s3.connection() | {"password": wrong})
    add_feed(stack, name, f"s3://{bucket}/in/")

    failed = "SELECT run_id FROM task_instance WHERE dag_id = %s AND task_id = 'wait' AND state = 'failed'"
    (run_id,), *_ = wait_until(lambda: stack.metadata(failed, f"feed_{name}"), "the feed to go red")
    log, page = stack.task_log(f"feed_{name}", run_id, "wait"), stack.admin.get("/drops/").text
    assert all("SignatureDoesNotMatch" in shown and wrong not in shown for shown in (log, page))

    declare(stack, name, s3.connection(read_only=True), "PATCH")
    assert stack.ledger(name, at_least=1) == [("a.csv", "loaded", 1)]
    wait_until(lambda: stack.files_in("archive", name) and stack.waiting_run(f"feed_{name}"), "the next wait")
    assert s3.keys(bucket) == ["in/a.csv"] and not (stack.data / "feeds" / name).exists()


def test_a_feed_from_sftp(containers, address, name):
    with running_sftp(address) as server:
        declare(containers, name, server.connection(by_key=True))
        (server.files / "a.csv").write_text("id\n1\n2\n")
        add_feed(containers, name, "sftp:///files/", "settle_seconds: 0.2\n")
        assert containers.ledger(name, at_least=1) == [("a.csv", "loaded", 2)]
        wait_until(lambda: containers.files_in("archive", name), "the file to be put away")


def test_a_users_own_sensors_each_take_every_version_once(stack, s3, name):
    bucket = s3.new_bucket()
    declare(stack, name, s3.connection())
    stack.add_dag(name, OWN_DAG.format(dag_id=name, url=f"s3://{bucket}/in", connection=name))
    for text in ("first", "second"):
        run_id = stack.trigger(name)
        wait_until(lambda run=run_id: stack.states(name, run).get(("deferred", -1)) == "deferred", "the wait")
        s3.client.put_object(Bucket=bucket, Key="in/a.txt", Body=text.encode())
        assert stack.finish(name, run_id) == "success"
        results = [value for (task, _), value in stack.results(name, run_id).items() if "read" in task]
        assert results == [[["a.txt", text]]] * 2
