"""The faults. Each returns at its end, and raises if it did not really strike."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from subprocess import CalledProcessError

import psycopg

from tests.faults.dropper import LARGE_ROWS
from tests.faults.engine import all_running, crash, cut_off, frozen, running
from tests.faults.places import ENTRIES_OF_NAME
from tests.faults.volume import ballast
from tests.support.stack import docker, wait_until

OUTAGE_SECONDS = 15
_FEEDS_QUEUE = "dropflow_feeds"
BROKERS = ("redis", "rabbitmq")
SERVICES = ("postgres", *BROKERS, "webserver", "scheduler", "dag-processor", "triggerer", "worker")


@dataclass(frozen=True)
class Fault:
    strike: Callable
    needs_work: bool = False  # it aims at work in progress, so the stack must have recovered first


def kill(service, stack, dropper):
    """In a burst it may end by itself just before, of an earlier fault. Its successor is killed then."""

    def has_struck():
        try:
            crash(*all_running(stack, service))
        except CalledProcessError as error:
            if "No such process" not in error.stderr:
                raise
            return False
        return True

    wait_until(has_struck, f"{service} to be killed")


def kill_worker_in_mid_load(stack, dropper):
    all_running(stack, "worker")
    with _load_in_progress(stack, dropper) as drop:
        crash(*set(_loads_of(stack, drop.feed).values()))


def kill_everything(stack, dropper):
    present = [service for service in SERVICES if stack.containers(service, stopped_too=True)]
    containers = [container for service in present for container in all_running(stack, service)]
    with _load_in_progress(stack, dropper):
        crash(*containers)
        if server := dropper.places.server:
            server.kill()
            server.start()


def kill_s3_in_mid_load(stack, dropper):
    """The rows commit while it is away, so the file cannot be put away."""
    with _load_in_progress(stack, dropper, is_stopped=False):
        dropper.places.server.kill()
    time.sleep(OUTAGE_SECONDS)
    dropper.places.server.start()


def kill_s3(stack, dropper):
    dropper.places.server.kill()
    dropper.places.server.start()


def broker_away(broker, stack, dropper):
    with cut_off(running(stack, broker)):
        time.sleep(OUTAGE_SECONDS)


def broker_back_empty(broker, stack, dropper):
    """The workers are held still meanwhile, so that the broker has a task to lose."""
    container = running(stack, broker)
    wait_until(lambda: stack.waiting_run(f"feed_{dropper.feed['quiet']}"), "the quiet feed to wait")
    with ExitStack() as held:
        for worker in all_running(stack, "worker"):
            held.enter_context(frozen(worker))
        dropper.good(dropper.feed["quiet"])
        (_restart_redis if broker == "redis" else _restart_rabbitmq)(container)


def _restart_redis(container):
    ask = partial(docker, "exec", container, "redis-cli")
    message = wait_until(lambda: ask("lindex", _FEEDS_QUEUE, "0"), "a task to be queued in Redis")
    docker("restart", "--time=0", container)
    assert message not in ask("lrange", _FEEDS_QUEUE, "0", "-1"), "Redis kept its queue"


def _restart_rabbitmq(container):
    def has_a_task():
        listed = docker("exec", container, "rabbitmqctl", "list_queues", "--silent", "name", "messages")
        return int(dict(map(str.split, listed.splitlines())).get(_FEEDS_QUEUE, 0))

    wait_until(has_a_task, "a task to be queued in RabbitMQ")
    docker("exec", container, "touch", "/var/lib/rabbitmq/kept")
    docker("restart", "--time=0", container)
    assert "kept" not in docker("exec", container, "ls", "/var/lib/rabbitmq"), "RabbitMQ kept its files"


def restart_postgres(stack, dropper):
    postgres = running(stack, "postgres")
    before = once_postgres_answers(stack, "SELECT pg_postmaster_start_time()")
    docker("restart", postgres)
    assert once_postgres_answers(stack, "SELECT pg_postmaster_start_time()") != before


def cut_worker_off(stack, dropper):
    """In mid-load, and until Airflow has given the load up: the worker then comes back with stale work."""
    all_running(stack, "worker")
    with ExitStack() as outage:
        with _load_in_progress(stack, dropper) as drop:
            stranded = _loads_of(stack, drop.feed)
            for worker in set(stranded.values()):
                outage.enter_context(cut_off(worker))
        wait_until(
            lambda: stranded.keys().isdisjoint(_loads_of(stack, drop.feed, at_least=0)),
            "Airflow to give up the loads of a worker that is cut off",
            interval=1,
        )


def freeze_triggerer(stack, dropper):
    """Until the other has taken its trigger over: it thaws with a stale copy, and a file to fire for."""
    assert len(stack.containers("triggerer")) == 2, "this fault needs TRIGGERERS=2"
    holder = wait_until(lambda: _quiet_feeds_triggerer(stack, dropper), "the quiet feed to wait")
    with frozen(holder):
        dropper.good(dropper.feed["quiet"])
        wait_until(lambda: _quiet_feeds_triggerer(stack, dropper) != holder, "the other triggerer to step in")


def fill_data_volume(stack, dropper):
    refused, quiet = dropper.refused, dropper.feed["quiet"]
    with ballast(stack.data) as fill:
        # These are written while there is room, and show only when there is none.
        with dropper.places.holding_back(quiet):
            assert dropper.good(quiet) and dropper.bad(quiet), "the volume was full too early"
            fill()
        end = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < end:
            fill()
            time.sleep(0.05)
        stuck = stack.files_in("feeds", quiet) + stack.files_in("processing", quiet)
        assert stuck and dropper.refused > refused, "the full volume held nothing up"


FAULTS = {
    **{f"kill-{service}": Fault(partial(kill, service)) for service in SERVICES},
    "kill-worker-in-mid-load": Fault(kill_worker_in_mid_load, needs_work=True),
    "kill-everything": Fault(kill_everything, needs_work=True),
    **{f"{broker}-away": Fault(partial(broker_away, broker)) for broker in BROKERS},
    **{
        f"{broker}-back-empty": Fault(partial(broker_back_empty, broker), needs_work=True)
        for broker in BROKERS
    },
    "restart-postgres": Fault(restart_postgres),
    "cut-worker-off": Fault(cut_worker_off, needs_work=True),
    "freeze-triggerer": Fault(freeze_triggerer, needs_work=True),
    "fill-data-volume": Fault(fill_data_volume),
    "kill-s3": Fault(kill_s3),
    "kill-s3-in-mid-load": Fault(kill_s3_in_mid_load, needs_work=True),
}


def kinds_for(broker, *, in_buckets):
    unused = {*BROKERS, "volume" if in_buckets else "s3"} - {broker}
    return [kind for kind in FAULTS if unused.isdisjoint(kind.split("-"))]


def once_postgres_answers(stack, query, *params):
    def ask():
        try:
            return [stack.sql(query, *params)]
        except psycopg.OperationalError:
            return None

    return wait_until(ask, "Postgres to answer")[0]


def _loads_of(stack, feed, at_least=1):
    """The container of each load that is running, by the task's id."""
    query = (
        "SELECT id, hostname FROM task_instance WHERE dag_id = %s AND task_id = 'load' AND state = 'running'"
    )
    loads = dict(stack.metadata(query, f"feed_{feed}"))
    assert len(loads) >= at_least, "no load was running"
    return loads


def _quiet_feeds_triggerer(stack, dropper):
    """A container's host name is its id."""
    query = """
        SELECT job.hostname FROM task_instance
        JOIN trigger ON trigger.id = trigger_id JOIN job ON job.id = triggerer_id
        WHERE task_instance.dag_id = %s AND task_instance.state = 'deferred'
    """
    return next((host for (host,) in stack.metadata(query, f"feed_{dropper.feed['quiet']}")), None)


@contextmanager
def _load_in_progress(stack, dropper, *, is_stopped=True):
    """Runs the block while a large file has rows written and not committed.

    Docker takes longer to strike than the file takes to load, so a lock on the ledger holds the commit back.
    """
    feed = dropper.feed["append"]
    copying = "SELECT 1 FROM pg_stat_progress_copy WHERE relid = to_regclass(%s) AND tuples_processed > 100"
    with closing(psycopg.connect(stack.dsn(), autocommit=True)) as connection:

        def catch():
            drop = dropper.good(feed, rows=LARGE_ROWS)

            def has_entry():
                return connection.execute(ENTRIES_OF_NAME, (feed, drop.name)).fetchone()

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
    if is_stopped:
        assert drop.name in dropper.places.names_in("processing", feed), (
            "the load ended before the fault struck"
        )
