"""One stack, in order: with workers only on a second host, then with none at all."""

import json
import os
from itertools import pairwise
from pathlib import Path

import httpx
import psycopg
import pytest
from dotenv import dotenv_values

from tests.support.hosts import mount_shared_folders, private_network, take_offer
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def private_address(clone):
    with private_network() as network:
        yield network.address


@pytest.fixture(scope="module")
def engine_socket(clone):
    address = docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    return address.removeprefix("unix://")


@pytest.fixture(scope="module")
def main(clone, private_address):
    stack = clone(
        PRIVATE_ADDRESS=private_address,
        WORKERS=0,
        REMOTE_SLOTS=4,
        FORWARDED_ALLOW_IPS="*",
        PRUNE_EVERY_SECONDS=30,
    )
    stack.up()
    stack.add_feeds("orders", settings="types: {id: integer}\n")
    return stack


@pytest.fixture(scope="module")
def second(main, clone):
    host = clone()
    take_offer(host, main)
    mount_shared_folders(host, main)
    host.make("worker")
    return host


def inspect(container):
    return json.loads(docker("inspect", container))[0]


def test_ports_open_on_the_private_address_and_loopback_only(main, private_address):
    ports = (inspect(container)["NetworkSettings"]["Ports"] for container in main.containers())
    addresses = [bound["HostIp"] for mapping in ports for each in mapping.values() for bound in each or ()]
    assert sorted(addresses) == sorted([private_address] * 3 + ["127.0.0.1"] * 2)


def test_behind_a_tls_proxy_redirects_stay_on_https(main):
    headers = {"Host": "airflow.example", "X-Forwarded-Proto": "https"}
    response = httpx.get(f"{main.url}/auth/login", headers=headers)
    assert response.headers["location"].startswith("https://airflow.example/")


def test_a_host_without_the_shared_folder_is_refused(main, clone):
    host = clone()
    take_offer(host, main)
    refused = host.make("worker", check=False)
    assert refused.returncode and "data/ is not the main stack's folder" in refused.stderr


def test_the_second_host_is_given_two_secrets(main, second):
    [worker] = second.containers()
    told = (second.root / ".worker.env").read_text() + docker("inspect", worker)
    given = {name for name, value in dotenv_values(main.root / ".secrets.env").items() if value in told}
    assert given == {"REDIS_PASSWORD", "WAREHOUSE_PASSWORD"}


def test_it_loads_files_and_losing_it_in_mid_load_loses_nothing(main, second):
    [worker] = second.containers()
    main.drop("orders", "0.csv", "id\n0\n")
    assert main.ledger("orders", at_least=1) == [("0.csv", "loaded", 1)]
    [(run_id,)] = main.sql("SELECT run_id FROM dropflow.files")
    assert main.finish("feed_orders", run_id) == "success"
    assert main.metadata(
        "SELECT DISTINCT hostname FROM task_instance WHERE task_id = 'load' AND map_index = 0"
    ) == [(worker,)]

    with psycopg.connect(main.dsn()) as holder:
        holder.execute("LOCK orders IN SHARE MODE")
        for number in range(1, 20):
            main.drop("orders", f"{number}.csv", f"id\n{number}\n")
        blocked = "SELECT 1 FROM pg_locks WHERE relation = 'orders'::regclass AND NOT granted"
        wait_until(lambda: main.sql(blocked), "a load to begin")
        second.destroy()
    assert "0.csv: loaded, 1 rows" in main.task_log("feed_orders", run_id, "load", map_index=0)

    main.up(WORKERS=1)
    wait_until(lambda: len(main.files_in("archive", "orders")) == 20, "the rest to load", timeout=180)
    assert [state for _, state, _ in main.ledger("orders")] == ["loaded"] * 20
    assert main.sql("SELECT id FROM orders ORDER BY 1") == [(number,) for number in range(20)]


def test_pruning_runs_by_itself(main):
    log = main.data / ".dropflow-logs" / "old.log"
    log.touch()
    os.utime(log, (0, 0))
    wait_until(lambda: not log.exists(), "the timer")


def squares(stack):
    wait_until(lambda: stack.metadata("SELECT 1 FROM dag WHERE dag_id = 'mapped_containers'"), "the example")
    run_id = stack.trigger("mapped_containers")
    assert stack.finish("mapped_containers", run_id) == "success"
    return [value for _, value in sorted(stack.results("mapped_containers", run_id).items())]


def holders_of(stack, socket):
    return [
        inspect(container)["Config"]["Labels"]["com.docker.compose.service"]
        for container in stack.containers()
        if any(Path(mount["Source"]).name == Path(socket).name for mount in inspect(container)["Mounts"])
    ]


def test_the_docker_example_needs_opting_in_and_then_runs(main, engine_socket):
    assert holders_of(main, engine_socket) == []
    assert not main.metadata("SELECT 1 FROM dag WHERE dag_id = 'mapped_containers'")
    main.up(WORKERS=1, DOCKER_SOCKET=engine_socket)
    assert holders_of(main, engine_socket) == ["worker"]
    assert squares(main) == ["4", "9", "16"]


def test_local_executor_runs_the_same_dags_one_task_at_a_time(main, engine_socket):
    main.configure(EXECUTOR="LocalExecutor", PARALLELISM=1, PRIVATE_ADDRESS="", DOCKER_SOCKET=engine_socket)
    main.up()
    assert main.containers("redis", stopped_too=True) == main.containers("worker", stopped_too=True) == []
    [(began,)] = main.metadata("SELECT now()")

    for number in range(3):
        main.drop("local", f"{number}.csv", f"id\n{number}\n")
    assert squares(main) == ["4", "9", "16"]
    assert main.ledger("local", at_least=3) == [(f"{number}.csv", "loaded", 1) for number in range(3)]
    spans = main.metadata(
        """SELECT start_date, end_date FROM task_instance
           WHERE start_date > %s AND state = 'success' AND task_id IN ('load', 'square') ORDER BY 1""",
        began,
    )
    assert len(spans) >= 3
    assert all(end <= next_start for (_, end), (next_start, _) in pairwise(spans))
