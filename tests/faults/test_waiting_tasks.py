"""Tasks that wait behind long ones, and feeds beside them. A fault's length is the only fixed time here."""

import secrets
import time

import pytest

from tests.faults import engine
from tests.support.long_tasks import long_tasks, size_of
from tests.support.stack import docker, wait_until


@pytest.fixture
def slots(containers):
    return size_of(containers, "CELERY__WORKER_CONCURRENCY")


def test_a_file_loads_while_long_tasks_fill_every_slot_and_the_queue(containers, slots):
    stack, feed = containers, f"beside_{secrets.token_hex(3)}"
    stack.add_feeds(feed)
    [(in_flight,)] = stack.metadata("SELECT least(slots, 64) FROM slot_pool WHERE pool = 'default_pool'")
    with long_tasks(stack, in_flight + 2) as tasks:
        tasks.start()
        tasks.wait_for(running=slots, queued=12, scheduled=1)
        stack.drop(feed, "a.csv", "id\n1\n")

        assert stack.ledger(feed, at_least=1) == [("a.csv", "loaded", 1)]
        assert tasks.states()["running"] == slots and not tasks.states()["success"]
        assert tasks.finish() == "success"


@pytest.mark.slow
def test_queued_tasks_wait_through_a_stopped_scheduler_and_are_sent_once(containers, slots):
    sent = (
        "SELECT map_index, external_executor_id, queued_dttm FROM task_instance WHERE dag_id = %s ORDER BY 1"
    )
    with long_tasks(containers, slots + 12) as tasks:
        tasks.start()
        tasks.wait_for(running=slots, queued=12)
        before = containers.metadata(sent, tasks.dag_id)
        time.sleep(40)
        with engine.frozen(engine.running(containers, "scheduler")):
            time.sleep(45)
            tasks.let_go()
            wait_until(lambda: tasks.states()["success"] == slots + 12, "the queued tasks to run", timeout=90)

        assert tasks.finish() == "success"
        assert containers.metadata(sent, tasks.dag_id) == before


@pytest.mark.slow
def test_a_task_that_redis_lost_is_back_within_a_minute(containers, slots):
    def redis(*words):
        return docker("exec", engine.running(containers, "redis"), "redis-cli", *words)

    with long_tasks(containers, slots + 3) as tasks:
        tasks.start()
        tasks.wait_for(running=slots, queued=3)
        wait_until(lambda: redis("llen", "default") == "3", "the tasks to be sent")
        redis("del", "default")

        wait_until(lambda: redis("llen", "default") == "3", "the tasks to be sent again", timeout=60)
        assert tasks.finish() == "success"


@pytest.mark.slow
def test_a_task_waits_for_a_redis_that_is_away(containers):
    redis = engine.running(containers, "redis")
    with long_tasks(containers, 1) as tasks:
        docker("stop", redis)
        try:
            tasks.start()
            time.sleep(30)
        finally:
            docker("start", redis)
        assert tasks.finish() == "success"


@pytest.mark.slow
def test_a_task_that_died_with_its_worker_and_the_scheduler_is_given_up(containers):
    with long_tasks(containers, 1) as tasks:
        tasks.start()
        tasks.wait_for(running=1)
        engine.crash(engine.running(containers, "worker"), engine.running(containers, "scheduler"))
        wait_until(lambda: tasks.states() == {"failed": 1}, "the task to fail", timeout=100)
    engine.wait_until_healthy(containers)
