"""A service that is alive and does no work is restarted, with nobody's help."""

import secrets

import pytest

from tests.faults import engine
from tests.support.long_tasks import long_tasks, size_of
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

STOP_CONSUMING = """
import os, sys
from celery import Celery
app = Celery(broker=os.environ["AIRFLOW__CELERY__BROKER_URL"])
print(app.control.cancel_consumer(sys.argv[1], reply=True, timeout=5))
"""


def stop_consuming(worker, queue="default"):
    assert "no longer consuming" in docker("exec", worker, "python", "-c", STOP_CONSUMING, queue)


def freeze(container):
    """Not `docker pause`, which would freeze the health check too."""
    docker("exec", container, "bash", "-c", "kill -STOP -1")


@pytest.mark.parametrize(("service", "jam"), [("worker", stop_consuming), ("scheduler", freeze)])
def test_a_stuck_service_is_restarted_and_work_resumes(containers, service, jam):
    engine.wait_until_healthy(containers)
    container = engine.running(containers, service)
    restarts = engine.inspect(container)["RestartCount"]

    jam(container)
    run_id = containers.trigger("operators_and_decorators")

    wait_until(lambda: engine.inspect(container)["RestartCount"] > restarts, "a restart", interval=1)
    assert containers.finish("operators_and_decorators", run_id) == "success"
    engine.wait_until_healthy(containers)


def test_a_stuck_feed_worker_is_restarted_and_long_tasks_go_on(containers):
    feed, slots = f"stuck_{secrets.token_hex(3)}", size_of(containers, "CELERY__WORKER_CONCURRENCY")
    containers.add_feeds(feed)
    with long_tasks(containers, slots) as tasks:
        tasks.start()
        tasks.wait_for(running=slots)
        stop_consuming(engine.running(containers, "worker"), "dropflow_feeds")
        containers.drop(feed, "a.csv", "id\n1\n")

        assert containers.ledger(feed, at_least=1) == [("a.csv", "loaded", 1)]
        assert tasks.states() == {"running": slots}
        assert tasks.finish() == "success"
    containers.run("scripts/compose", "restart", "worker")  # its main worker still ignores the feeds
    engine.wait_until_healthy(containers)
