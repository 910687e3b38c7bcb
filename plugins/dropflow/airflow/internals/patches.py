"""The changes we make to Airflow's insides, for one version only. Any other version runs unpatched.

tests/stack/test_patches.py says of each when it can go.
"""

import asyncio
import logging
import os
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from dropflow.airflow.internals import gate

log = logging.getLogger(__name__)

_REVISIT_WAITING_FEEDS = timedelta(minutes=10)
# Many triggers that fire together share their messages.
_BETWEEN_EVENTS_SECONDS = 0.1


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
        _pass_over_waiting_feeds()
    if service == "triggerer":
        _hand_events_on_at_once()
        _start_triggers_a_tick_sooner()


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


def _pass_over_waiting_feeds() -> None:
    """Each loop examines every running DAG run, at about 5 ms each. Every feed has one, which mostly waits.

    All other tasks of a feed come after its sensor, so there is nothing to decide while that is deferred.
    """
    from airflow.models.dag import DagTag
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance
    from sqlalchemy import and_, event, exists, func

    from dropflow.feeds import DAG_PREFIX, DAG_TAG, WAIT_TASK

    is_waiting = and_(
        DagRun.dag_id.startswith(DAG_PREFIX, autoescape=True),
        exists().where(DagTag.dag_id == DagRun.dag_id, DagTag.name == DAG_TAG),
        exists().where(
            TaskInstance.dag_id == DagRun.dag_id,
            TaskInstance.run_id == DagRun.run_id,
            TaskInstance.task_id == WAIT_TASK,
            TaskInstance.operator == "DropSensor",
            TaskInstance.state == "deferred",
        ),
        DagRun.last_scheduling_decision.is_not(None),
        DagRun.last_scheduling_decision > func.now() - _REVISIT_WAITING_FEEDS,
    )
    to_examine = DagRun.get_running_dag_runs_to_examine

    def narrow(execution: Any) -> None:
        if not execution.is_relationship_load:
            execution.statement = execution.statement.where(~is_waiting)

    def all_but_waiting_feeds(session: Any) -> Any:
        event.listen(session, "do_orm_execute", narrow)
        try:
            return to_examine(session=session)
        finally:
            event.remove(session, "do_orm_execute", narrow)

    DagRun.get_running_dag_runs_to_examine = all_but_waiting_feeds  # type: ignore[method-assign]


def _hand_events_on_at_once() -> None:
    """An event waits for the triggerer's next tick, which comes once a second."""
    from airflow.jobs.triggerer_job_runner import TriggerRunner

    run_trigger = TriggerRunner.run_trigger
    sending: set[asyncio.Task[None]] = set()

    async def send(runner: Any) -> None:
        while runner.events:
            await runner.sync_state_to_supervisor([])
            await asyncio.sleep(_BETWEEN_EVENTS_SECONDS)

    async def run_and_tell(self: Any, *args: Any, **kwargs: Any) -> None:
        await run_trigger(self, *args, **kwargs)
        if not sending:
            # Not in the trigger's own task, which may be cancelled while the answer brings new triggers.
            sending.add(task := asyncio.create_task(send(self)))
            task.add_done_callback(sending.discard)

    TriggerRunner.run_trigger = run_and_tell  # type: ignore[method-assign]


def _start_triggers_a_tick_sooner() -> None:
    """New triggers are looked up after one tick and handed over at the next. A file would wait for both."""
    from airflow.jobs.triggerer_job_runner import TriggerRunnerSupervisor, messages
    from sqlalchemy.exc import SQLAlchemyError

    handle, look_up = TriggerRunnerSupervisor._handle_request, TriggerRunnerSupervisor.load_triggers
    has_just_looked = False

    def look_up_and_handle(self: Any, msg: Any, *args: Any, **kwargs: Any) -> None:
        nonlocal has_just_looked
        if isinstance(msg, messages.TriggerStateChanges) and not msg.events:
            with suppress(SQLAlchemyError):  # the tick must be answered, and the main loop meets the same
                look_up(self)
                has_just_looked = True
        handle(self, msg, *args, **kwargs)

    def look_up_unless_done(self: Any) -> None:
        nonlocal has_just_looked
        if not has_just_looked:
            look_up(self)
        has_just_looked = False

    TriggerRunnerSupervisor.load_triggers = look_up_unless_done  # type: ignore[method-assign]
    TriggerRunnerSupervisor._handle_request = look_up_and_handle  # type: ignore[method-assign]
