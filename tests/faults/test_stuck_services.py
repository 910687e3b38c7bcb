"""A service that is alive and does no work is restarted, with nobody's help."""

import secrets

import pytest

from tests.faults import engine
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

STOP_CONSUMING = """
import os
from celery import Celery
app = Celery(broker=os.environ["AIRFLOW__CELERY__BROKER_URL"])
print(app.control.cancel_consumer("default", reply=True, timeout=5))
"""


def stop_consuming(worker):
    assert "no longer consuming" in docker("exec", worker, "python", "-c", STOP_CONSUMING)


def freeze(container):
    """Not `docker pause`, which would freeze the health check too."""
    docker("exec", container, "bash", "-c", "kill -STOP -1")


@pytest.mark.parametrize(("service", "jam"), [("worker", stop_consuming), ("scheduler", freeze)])
def test_a_stuck_service_is_restarted_and_work_resumes(containers, service, jam):
    feed = f"stuck_{secrets.token_hex(3)}"
    containers.add_feeds(feed)
    engine.wait_until_healthy(containers)
    container = engine.running(containers, service)
    restarts = engine.inspect(container)["RestartCount"]

    jam(container)
    containers.drop(feed, "a.csv", "id\n1\n")

    wait_until(lambda: engine.inspect(container)["RestartCount"] > restarts, "a restart", interval=1)
    assert containers.ledger(feed, at_least=1) == [("a.csv", "loaded", 1)]
    engine.wait_until_healthy(containers)
