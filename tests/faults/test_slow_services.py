"""A service that is only slow, or has slept, is left alone, and so are its tasks."""

import time
from contextlib import ExitStack

import psycopg
import pytest

from tests.faults import engine
from tests.support.long_tasks import long_tasks
from tests.support.stack import docker

pytestmark = pytest.mark.slow

# Longer than a stuck service, or a dead worker's task, is given.
FAULT_SECONDS = 75

# The scheduler shares one core with a loop, and gets what that leaves. Health checks run at full speed.
STARVE = f"""
pid=$(grep -lsa 'launch.scheduler' /proc/[0-9]*/cmdline | cut -d/ -f3 | sort -n | sed -n 2p)
core=$(taskset --cpu-list --pid $pid | grep -oE '[0-9]+$')
taskset --cpu-list --pid $core $pid
chrt --idle --pid 0 $pid
for loop in $(seq 20); do
  timeout {FAULT_SECONDS} taskset --cpu-list $core sh -c 'while :; do :; done' &
done
wait
"""


def starts(stack):
    return {container: engine.inspect(container)["State"]["StartedAt"] for container in stack.containers()}


def test_a_scheduler_that_gets_little_cpu_is_not_ended(containers):
    engine.wait_until_healthy(containers)
    scheduler, before = engine.running(containers, "scheduler"), starts(containers)
    age = "SELECT extract(epoch FROM now() - max(latest_heartbeat)) FROM job WHERE job_type ~ 'Scheduler'"
    try:
        docker("exec", scheduler, "/opt/dropflow/entrypoint", "bash", "-ec", STARVE)
        assert starts(containers) == before
        assert containers.metadata(age)[0][0] > 40, "the scheduler was not starved"
    finally:
        docker("restart", scheduler)  # it cannot be given its priority back
    engine.wait_until_healthy(containers)


def test_services_that_wait_for_a_slow_postgres_are_not_ended(containers):
    engine.wait_until_healthy(containers)
    before = starts(containers)
    with long_tasks(containers, 1) as tasks:
        tasks.start()
        tasks.wait_for(running=1)
        with psycopg.connect(containers.dsn("airflow", "airflow")) as holder:
            holder.execute("LOCK dag_run")
            time.sleep(FAULT_SECONDS)
        assert tasks.finish() == "success"
    assert starts(containers) == before


def test_after_a_sleep_nothing_is_ended_or_failed(containers):
    engine.wait_until_healthy(containers)
    before = starts(containers)
    with long_tasks(containers, 2) as tasks:
        tasks.start()
        tasks.wait_for(running=2)
        [worker] = containers.containers("worker")
        with engine.frozen(worker):
            with ExitStack() as asleep:
                for container in before.keys() - {worker}:
                    asleep.enter_context(engine.frozen(container))
                time.sleep(FAULT_SECONDS)
            time.sleep(12)  # the worst order of waking: the scheduler looks before the tasks can beat
        time.sleep(20)
        assert tasks.states() == {"running": 2}
        assert tasks.finish() == "success"
    assert starts(containers) == before
