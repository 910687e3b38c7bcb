"""The changes we make to Airflow's insides, for one version only. Any other version runs unpatched.

tests/stack/test_patches.py says of each when it can go.
"""

import logging
import os
from functools import cache
from typing import Any

from dropflow.airflow.internals import gate

log = logging.getLogger(__name__)


def apply(service: str) -> None:
    if not gate.may_patch():
        log.warning("Dropflow's speed-ups are for Airflow %s, and are left out.", gate.PATCHED_VERSION)
        return
    if service in ("celery", "scheduler"):  # under LocalExecutor the scheduler runs the tasks
        _free_slots_promptly()
        _skip_first_heartbeat()
        _build_validators_once()
    if service == "scheduler":
        _pace_the_scheduler()


def _free_slots_promptly() -> None:
    """With its task's sockets closed, the supervisor sleeps out a heartbeat interval, holding the slot."""
    from airflow.sdk.execution_time.supervisor import ActivitySubprocess

    service = ActivitySubprocess._service_subprocess

    def service_briefly(self: Any, max_wait_time: float, *args: Any, **kwargs: Any) -> Any:
        return service(self, max_wait_time if self._open_sockets else 0.01, *args, **kwargs)

    ActivitySubprocess._service_subprocess = service_briefly  # type: ignore[method-assign]


def _skip_first_heartbeat() -> None:
    """Starting a task already records a heartbeat, and the supervisor sends another straight away."""
    from airflow.sdk.execution_time.supervisor import ActivitySubprocess

    started = ActivitySubprocess._on_child_started

    def started_with_a_beat(self: Any, *args: Any, **kwargs: Any) -> None:
        started(self, *args, **kwargs)
        self._last_heartbeat_attempt = self._last_successful_heartbeat

    ActivitySubprocess._on_child_started = started_with_a_beat  # type: ignore[method-assign]


def _build_validators_once() -> None:
    """Each task builds the same two Pydantic validators five times, which is a third of its own work."""
    from airflow.sdk.execution_time import comms, task_runner
    from pydantic import JsonValue, TypeAdapter

    kinds: tuple[Any, ...] = comms.ToTask, JsonValue
    built = {id(kind): TypeAdapter(kind) for kind in kinds}

    def validator(kind: Any) -> Any:
        return built.get(id(kind)) or TypeAdapter(kind)

    vars(comms)["TypeAdapter"] = vars(task_runner)["TypeAdapter"] = validator


def _pace_the_scheduler() -> None:
    """Replace the fixed idle sleep with `Pacer`, which waits before a loop and with no transaction open."""
    import psycopg
    from airflow.configuration import conf
    from airflow.jobs.scheduler_job_runner import SchedulerJobRunner

    from dropflow.airflow.internals.database import connect_to_airflow
    from dropflow.airflow.internals.pacing import Pacer

    schedule = SchedulerJobRunner._do_scheduling

    @cache
    def pacer() -> Pacer:
        deep_queue = max(8, int(os.environ.get("DROPFLOW_DEFAULT_POOL", 0)) // 3)
        lane = conf.get("dropflow", "feed_lane", fallback="")
        return Pacer(connect_to_airflow(), deep_queue=deep_queue, urgent_pool=lane)

    def schedule_when_due(self: Any, session: Any) -> int:
        self._scheduler_idle_sleep_time = 0
        try:
            pacer().wait()
        except psycopg.OperationalError:
            pacer.cache_clear()  # Postgres restarted; if it is still away, the loop itself will say so
        return schedule(self, session)

    SchedulerJobRunner._do_scheduling = schedule_when_due  # type: ignore[method-assign]
