"""What `make up` and `make down` promise."""

import json
import socket
import stat
from functools import partial

import httpx

from tests.support.stack import Stack, docker


def test_containers_are_healthy_unprivileged_and_closed(containers):
    running = json.loads(docker("inspect", *containers.containers()))
    services = {container["Config"]["Labels"]["com.docker.compose.service"] for container in running}
    assert services == {"postgres", "redis", "webserver", "scheduler", "dag-processor", "triggerer", "worker"}
    for container in running:
        host = container["HostConfig"]
        assert container["State"]["Health"]["Status"] == "healthy"
        assert docker("exec", container["Id"], "id", "-u") != "0"
        assert host["RestartPolicy"]["Name"] == "unless-stopped"
        assert host["LogConfig"]["Config"]["max-size"]
        assert all(port["HostIp"] == "127.0.0.1" for ports in host["PortBindings"].values() for port in ports)
        if "dropflow.code" in container["Config"]["Labels"]:
            assert "AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE=True" in container["Config"]["Env"]
    [redis] = containers.containers("redis")
    assert "NOAUTH" in docker("exec", redis, "env", "-u", "REDISCLI_AUTH", "redis-cli", "ping")


def test_finished_tasks_leave_no_subscription_in_redis(containers):
    assert containers.finish("double_mapped", containers.trigger("double_mapped")) == "success"
    ask = partial(docker, "exec", containers.containers("redis")[0], "redis-cli", "-n", "1")
    assert ask("keys", "celery-task-meta-*")
    assert not ask("pubsub", "channels", "celery-task-meta-*")


def test_the_login_is_real(stack):
    assert stat.S_IMODE((stack.root / ".secrets.env").stat().st_mode) == 0o600
    assert httpx.get(f"{stack.url}/api/v2/dags").status_code == 401
    guess = httpx.post(f"{stack.url}/auth/token", json={"username": "admin", "password": "admin"}, timeout=60)
    assert guess.status_code == 401
    assert stack.make("password").stdout.strip() == stack.setting("ADMIN_PASSWORD")


def test_up_again_changes_nothing(containers):
    def snapshot():
        started = docker(
            "inspect", "--format", "{{.Id}} {{.State.StartedAt}}", *sorted(containers.containers())
        )
        return started, (containers.root / ".secrets.env").read_text()

    before = snapshot()
    printed = containers.up()
    assert snapshot() == before
    assert containers.url in printed.stdout


def test_a_taken_port_is_refused_before_anything_changes(containers, tmp_path):
    second = Stack.throwaway(tmp_path)
    with socket.create_server(("127.0.0.1", int(second.setting("PORT")))):
        refused = second.make("up", check=False)
    assert refused.returncode != 0
    assert "Set another PORT" in refused.stderr
    assert not (tmp_path / ".secrets.env").exists()


def test_with_no_engine_up_points_to_local(tmp_path):
    refused = Stack.throwaway(tmp_path).make("up", check=False, DOCKER_HOST=f"unix://{tmp_path}/no-engine")
    assert refused.returncode != 0
    assert "make local" in refused.stderr


def test_everything_outlives_down_and_up(stack):
    stack.add_feeds("kept")
    before = len(stack.ledger("kept"))
    run_id = stack.trigger("operators_and_decorators")
    stack.drop("kept", "before.csv", f"run\nbefore {run_id}\n")
    stack.ledger("kept", before + 1)
    assert stack.finish("operators_and_decorators", run_id) == "success"

    stack.down()
    stack.drop("kept", "between.csv", f"run\nbetween {run_id}\n")
    stack.up()

    assert stack.login().get("/api/v2/dags").is_success
    assert stack.results("operators_and_decorators", run_id)["add", -1] == 3
    assert "The result is 30" in stack.task_log("operators_and_decorators", run_id, "shout")
    stack.ledger("kept", before + 2)
    assert stack.sql("SELECT run FROM kept WHERE run LIKE %s ORDER BY 1", f"%{run_id}") == [
        (f"before {run_id}",),
        (f"between {run_id}",),
    ]
