"""When the scheduler's next loop is due. The clock is the test's own, so nothing here waits."""

from types import SimpleNamespace

import psycopg
import pytest

from dropflow.airflow.internals import pacing

TABLES = """
    CREATE TEMPORARY TABLE task_instance (id serial, state text, pool text, last_heartbeat_at timestamptz);
    CREATE TEMPORARY TABLE dag_run (id int, state text);
"""
# So slow a loop makes the tick its longest.
LOOP_SECONDS, TICK = 0.2, pytest.approx(4, abs=0.1)


class Scheduler:
    def __init__(self, connection):
        self.now, self._connection = 0.0, connection
        self.clock = SimpleNamespace(monotonic=lambda: self.now, sleep=self._sleep)

    def _sleep(self, seconds):
        self.now += seconds

    def start(self):
        self._pacer = pacing.Pacer(self._connection, deep_queue=8, urgent_pool="feeds")
        self.rests(4)

    def add(self, state, pool="default", count=1, silent_days=0):
        self._connection.execute(
            """INSERT INTO task_instance (state, pool, last_heartbeat_at)
               SELECT %s, %s, now() - make_interval(days => %s) FROM generate_series(1, %s)""",
            (state, pool, silent_days, count),
        )

    def rests(self, loops):
        rests = []
        for _ in range(loops):
            self.now += LOOP_SECONDS
            began = self.now
            self._pacer.wait()
            rests.append(self.now - began)
        return rests


@pytest.fixture
def scheduler(postgres, monkeypatch):
    with psycopg.connect(postgres.admin_dsn, autocommit=True) as connection:
        connection.execute(TABLES)
        scheduler = Scheduler(connection)
        monkeypatch.setattr(pacing, "time", scheduler.clock)
        scheduler.start()
        yield scheduler


def test_a_change_brings_three_loops_at_once_and_then_only_ticks(scheduler):
    assert scheduler.rests(1) == [TICK]
    scheduler.add("scheduled")
    assert scheduler.rests(5) == [0, 0, 0, TICK, TICK]


def test_a_deep_queue_delays_all_but_the_feeds(scheduler):
    scheduler.add("queued", count=8)
    assert scheduler.rests(1) == [TICK]
    scheduler.add("scheduled", "feeds")
    assert scheduler.rests(1) == [0]


@pytest.mark.parametrize("task", [("running", "default", 1, 7), ("up_for_retry", "feeds")])
def test_a_task_on_its_way_to_a_retry_shortens_the_ticks_for_a_while(scheduler, task):
    scheduler.add(*task)
    rests = scheduler.rests(16)
    assert max(rests[:10]) < 0.4
    assert rests[-1] == TICK


def test_a_users_retry_waits_for_a_tick(scheduler):
    scheduler.add("up_for_retry")
    assert scheduler.rests(1) == [TICK]
