"""Decides when the scheduler's next loop is worth running.

Airflow sleeps a fixed time when idle and not at all when busy. So a short sleep burns an idle machine, a long
one delays every hop from task to task, and under a large map the loop takes the CPU that the tasks need.
"""

import time

import psycopg

_POLL_BUSY_SECONDS = 0.015
_POLL_IDLE_SECONDS = 0.08
_BUSY_FOR_SECONDS = 3
_URGENT_SECONDS = 1
# Timetables, retries and timeouts show in no row until a loop has run, so one runs this often regardless.
_SHORTEST_TICK_SECONDS = 1.0
_LONGEST_TICK_SECONDS = 4.0
_TICK_PER_LOOP_SECOND = 30
# A loop can leave work for the next that changes no row watched here, such as skipping a task.
_FOLLOW_UP_LOOPS = 2
# From a task's death to its retry are three steps that each wait for a timer, so the ticks are short then.
_RETRYING_TICK_SECONDS = 0.25
_RETRYING_SECONDS = 5

# From queued to running is no news: the scheduler has nothing to do about it.
# A heartbeat that the watchdog has set far back is news, because the task is to be retried.
# So is a retry in the urgent pool. Other retries are mostly minutes away.
_ACTIVITY = """
    SELECT count(*) FILTER (WHERE state = 'queued' AND pool <> %(urgent)s),
           sum(hashtext(id::text || (state = 'scheduled'))) FILTER (WHERE pool = %(urgent)s),
           count(*) FILTER (WHERE state = 'up_for_retry' OR
                                  state = 'running' AND last_heartbeat_at < now() - interval '1 day'),
           sum(hashtext(id::text || (state = 'scheduled'))),
           (SELECT sum(hashtext(id || state)) FROM dag_run WHERE state IN ('queued', 'running'))
    FROM task_instance
    WHERE state IN ('scheduled', 'queued', 'running', 'up_for_retry')
      AND (state <> 'up_for_retry' OR pool = %(urgent)s)
"""


class Pacer:
    """Waits between the scheduler's loops.

    :param deep_queue: with this many tasks queued, the workers are not about to run dry.
    :param urgent_pool: its tasks have slots of their own, so a deep queue of others must not delay them.
    """

    def __init__(self, connection: psycopg.Connection, *, deep_queue: int, urgent_pool: str) -> None:
        self._connection = connection
        self._deep_queue = deep_queue
        self._urgent_pool = urgent_pool
        self._urgent_seen: object = None
        self._urgent_at = 0.0
        self._seen: object = None
        self._changed_at = self._loop_began = time.monotonic()
        self._follow_ups = 0

    def wait(self) -> None:
        """Return when a task or run has changed since the last loop began, or when a tick is due."""
        began = time.monotonic()
        tick = _TICK_PER_LOOP_SECOND * (began - self._loop_began)
        deadline = began + min(max(tick, _SHORTEST_TICK_SECONDS), _LONGEST_TICK_SECONDS)
        while True:
            found = self._connection.execute(_ACTIVITY, {"urgent": self._urgent_pool}, prepare=True)
            [(queued, urgent, retrying, tasks, runs)] = found
            now, activity = time.monotonic(), (retrying, tasks, runs)
            if urgent != self._urgent_seen:
                self._urgent_seen, self._urgent_at = urgent, now
            if activity != self._seen:
                self._seen, self._changed_at, self._follow_ups = activity, now, _FOLLOW_UP_LOOPS + 1
            if retrying and now - self._changed_at < _RETRYING_SECONDS:
                deadline = began + _RETRYING_TICK_SECONDS
            workers_need_more = queued < self._deep_queue or now - self._urgent_at < _URGENT_SECONDS
            if now >= deadline or (self._follow_ups and workers_need_more):
                break
            is_busy = workers_need_more and now - self._changed_at < _BUSY_FOR_SECONDS
            time.sleep(_POLL_BUSY_SECONDS if is_busy else _POLL_IDLE_SECONDS)
        self._follow_ups = max(0, self._follow_ups - 1)
        self._loop_began = time.monotonic()
