"""The faults. Each returns at its end, and raises if it did not really strike."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

import psycopg

from tests.faults.dropper import LARGE_ROWS
from tests.faults.engine import all_running, crash, cut_off, frozen, running
from tests.faults.volume import ballast
from tests.support.stack import docker, wait_until

OUTAGE_SECONDS = 15
_FEEDS_QUEUE = "dropflow_feeds"
SERVICES = ("postgres", "redis", "webserver", "scheduler", "dag-processor", "triggerer", "worker")


@dataclass(frozen=True)
class Fault:
    strike: Callable
    needs_work: bool = False  # it aims at work in progress, so the stack must have recovered first


def kill(service, stack, dropper):
    crash(*all_running(stack, service))


def kill_worker_in_mid_load(stack, dropper):
    worker = running(stack, "worker")
    with _load_in_progress(stack, dropper):
        crash(worker)


def kill_everything(stack, dropper):
    containers = [container for service in SERVICES for container in all_running(stack, service)]
    with _load_in_progress(stack, dropper):
        crash(*containers)


def redis_away(stack, dropper):
    with cut_off(running(stack, "redis")):
        time.sleep(OUTAGE_SECONDS)


def redis_back_empty(stack, dropper):
    """The worker is held still meanwhile, so that Redis has a task to lose."""
    redis = running(stack, "redis")
    ask = partial(docker, "exec", redis, "redis-cli")
    wait_until(lambda: stack.waiting_run(f"feed_{dropper.quiet}"), "the quiet feed to wait")
    with frozen(running(stack, "worker")):
        dropper.good(dropper.quiet)
        message = wait_until(lambda: ask("lindex", _FEEDS_QUEUE, "0"), "a task to be queued in Redis")
        docker("restart", "--time=0", redis)
        assert message not in ask("lrange", _FEEDS_QUEUE, "0", "-1"), "Redis kept its queue"


def restart_postgres(stack, dropper):
    postgres = running(stack, "postgres")
    before = once_postgres_answers(stack, "SELECT pg_postmaster_start_time()")
    docker("restart", postgres)
    assert once_postgres_answers(stack, "SELECT pg_postmaster_start_time()") != before


def cut_worker_off(stack, dropper):
    """In mid-load, and until Airflow has given the load up: the worker then comes back with stale work."""
    worker = running(stack, "worker")
    loads = "SELECT id FROM task_instance WHERE dag_id = %s AND task_id = 'load' AND state = 'running'"
    with ExitStack() as outage:
        with _load_in_progress(stack, dropper) as drop:
            outage.enter_context(cut_off(worker))
        stranded = set(stack.metadata(loads, f"feed_{drop.feed}"))
        assert stranded, "no load was running"
        wait_until(
            lambda: stranded.isdisjoint(stack.metadata(loads, f"feed_{drop.feed}")),
            "Airflow to give up the loads of a worker that is cut off",
            interval=1,
        )


def freeze_triggerer(stack, dropper):
    """Until the other has taken its trigger over: it thaws with a stale copy, and a file to fire for."""
    assert len(stack.containers("triggerer")) == 2, "this fault needs TRIGGERERS=2"
    holder = wait_until(lambda: _quiet_feeds_triggerer(stack, dropper), "the quiet feed to wait")
    with frozen(holder):
        dropper.good(dropper.quiet)
        wait_until(lambda: _quiet_feeds_triggerer(stack, dropper) != holder, "the other triggerer to step in")


def fill_data_volume(stack, dropper):
    refused = dropper.refused
    with ballast(stack.data) as fill:
        # Filling takes longer than a file takes to settle, so the room for these is made afterwards.
        spare = [stack.data / f".spare-{number}" for number in range(8)]
        for path in spare:
            path.write_bytes(bytes(8192))
        fill()
        for path in spare:
            path.unlink()
        dropper.good(dropper.quiet)
        dropper.bad(dropper.quiet)
        end = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < end:
            fill()
            time.sleep(0.05)
        stuck = stack.files_in("feeds", dropper.quiet) + stack.files_in("processing", dropper.quiet)
        assert stuck and dropper.refused > refused, "the full volume held nothing up"


FAULTS = {
    **{f"kill-{service}": Fault(partial(kill, service)) for service in SERVICES},
    "kill-worker-in-mid-load": Fault(kill_worker_in_mid_load, needs_work=True),
    "kill-everything": Fault(kill_everything, needs_work=True),
    "redis-away": Fault(redis_away),
    "redis-back-empty": Fault(redis_back_empty, needs_work=True),
    "restart-postgres": Fault(restart_postgres),
    "cut-worker-off": Fault(cut_worker_off, needs_work=True),
    "freeze-triggerer": Fault(freeze_triggerer, needs_work=True),
    "fill-data-volume": Fault(fill_data_volume),
}


def once_postgres_answers(stack, query, *params):
    def ask():
        try:
            return [stack.sql(query, *params)]
        except psycopg.OperationalError:
            return None

    return wait_until(ask, "Postgres to answer")[0]


def _quiet_feeds_triggerer(stack, dropper):
    """A container's host name is its id."""
    query = """
        SELECT job.hostname FROM task_instance
        JOIN trigger ON trigger.id = trigger_id JOIN job ON job.id = triggerer_id
        WHERE task_instance.dag_id = %s AND task_instance.state = 'deferred'
    """
    return next((host for (host,) in stack.metadata(query, f"feed_{dropper.quiet}")), None)


@contextmanager
def _load_in_progress(stack, dropper):
    """Runs the block while a large file has rows written and not committed.

    Docker takes longer to strike than the file takes to load, so a lock on the ledger holds the commit back.
    """
    feed = dropper.appending[0]
    entry = "SELECT 1 FROM dropflow.files WHERE feed = %s AND name = %s"
    copying = "SELECT 1 FROM pg_stat_progress_copy WHERE relid = to_regclass(%s) AND tuples_processed > 100"
    with closing(psycopg.connect(stack.dsn(), autocommit=True)) as connection:

        def catch():
            drop = dropper.good(feed, rows=LARGE_ROWS)

            def has_entry():
                return connection.execute(entry, (feed, drop.name)).fetchone()

            wait_until(
                lambda: connection.execute(copying, (feed,)).fetchone() or has_entry(),
                "a large file to start loading",
                interval=0.02,
            )
            connection.execute("BEGIN; LOCK dropflow.files IN SHARE MODE")
            if not has_entry():
                return drop
            connection.execute("ROLLBACK")
            return None

        drop = wait_until(catch, "a large file to be caught in mid-load")
        yield drop
    assert drop.name in stack.files_in("processing", feed), "the load ended before the fault struck"
