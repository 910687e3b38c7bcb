"""What the faults ask of Docker. Every container named here was found by its Compose project."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from tests.support.stack import docker, wait_until


def inspect(container):
    return json.loads(docker("inspect", container))[0]


def all_running(stack, service):
    """The service's containers, once an earlier fault no longer keeps any of them down."""
    containers = stack.containers(service, stopped_too=True)
    assert containers, f"the stack has no {service}"
    wait_until(lambda: all(inspect(found)["State"]["Pid"] for found in containers), f"{service} to run")
    return containers


def running(stack, service):
    return all_running(stack, service)[0]


def crash(*containers):
    """SIGKILL the containers' first processes at the same moment, which takes all the others with them.

    `docker kill` would count as a manual stop and turn the restart policy off, and no process inside a
    container can kill its first one. So the signal comes from a container that sees the engine's pids.
    """
    before = [inspect(container) for container in containers]
    pids = [str(details["State"]["Pid"]) for details in before]
    assert "0" not in pids, "a container to be killed is not running"
    docker(
        *("run", "--rm", "--pid=host", "--network=none", "--user=0", "--cap-drop=ALL", "--cap-add=KILL"),
        *("--entrypoint=bash", before[0]["Image"], "-c", 'kill -KILL "$@"', "kill", *pids),
    )
    for details in before:
        wait_until(
            lambda old=details: inspect(old["Id"])["State"]["FinishedAt"] != old["State"]["FinishedAt"],
            f"{details['Name']} to die",
            timeout=30,
        )


@contextmanager
def frozen(container):
    """Paused just after a health check: Docker 20.10 can hang for good if one is starting at that moment."""

    def was_just_checked():
        checks = inspect(container)["State"]["Health"]["Log"]
        return checks and datetime.now(UTC) - datetime.fromisoformat(checks[-1]["End"]) < timedelta(seconds=6)

    wait_until(was_just_checked, "a health check to end")
    docker("pause", container)
    try:
        assert inspect(container)["State"]["Paused"]
        yield
    finally:
        docker("unpause", container)


@contextmanager
def cut_off(container):
    networks = inspect(container)["NetworkSettings"]["Networks"]
    for network in networks:
        docker("network", "disconnect", network, container)
    try:
        assert not inspect(container)["NetworkSettings"]["Networks"]
        yield
    finally:
        for network, link in networks.items():
            aliases = (f"--alias={alias}" for alias in link["Aliases"] or ())
            docker("network", "connect", *aliases, network, container)


def wait_until_healthy(stack):
    for container in stack.containers():
        wait_until(
            lambda container=container: inspect(container)["State"]["Health"]["Status"] == "healthy",
            f"{inspect(container)['Name']} to be healthy",
            interval=1,
        )
