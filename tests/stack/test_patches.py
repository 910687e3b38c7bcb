"""A failure here means that Airflow has changed under internals/patches.py. Each says what to do."""

import inspect

import airflow
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.jobs.triggerer_job_runner import TriggerRunner, TriggerRunnerSupervisor
from airflow.models.dagrun import DagRun
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.supervisor import ActivitySubprocess

from dropflow.airflow.internals.gate import PATCHED_VERSION


def test_the_patches_are_for_the_locked_version():
    assert airflow.__version__ == PATCHED_VERSION, (
        "Check each patch with `make bench`, then move PATCHED_VERSION."
    )


def test_the_supervisor_still_sleeps_with_no_socket_open():
    class Waited(Exception):
        pass

    class TaskAboutToExit:
        _exit_code, _open_sockets, _last_successful_heartbeat = None, (), float("inf")

        def _service_subprocess(self, max_wait_time):
            raise Waited(max_wait_time)

    try:
        ActivitySubprocess._monitor_subprocess(TaskAboutToExit())
    except Waited as waited:
        seconds = waited.args[0]
    assert seconds >= 1, "Airflow no longer stalls: remove _free_slots_promptly."


def test_the_scheduler_still_sleeps_a_fixed_time():
    loop = inspect.getsource(SchedulerJobRunner._run_scheduler_loop)
    assert "time.sleep(min(self._scheduler_idle_sleep_time" in loop, "See if _pace_the_scheduler can go."


def test_the_supervisor_still_beats_twice_at_the_start():
    start = inspect.getsource(ActivitySubprocess._on_child_started)
    assert "_last_heartbeat_attempt" not in start, "Remove _skip_first_heartbeat."


def test_a_task_still_builds_its_own_validators():
    assert "TypeAdapter(JsonValue)" in inspect.getsource(task_runner._serialize_rendered_fields), (
        "See if _build_validators_once can go."
    )


def test_the_scheduler_still_examines_runs_that_only_wait():
    query = inspect.getsource(DagRun.get_running_dag_runs_to_examine)
    assert "deferred" not in query.lower(), "See if _pass_over_waiting_feeds can go."


def test_the_triggerer_still_hands_events_on_once_a_second():
    assert "move_on_after(1)" in inspect.getsource(TriggerRunner.arun), "Remove _hand_events_on_at_once."


def test_the_triggerer_still_looks_triggers_up_before_it_waits():
    turn = inspect.getsource(TriggerRunnerSupervisor.run_once)
    assert turn.index("load_triggers") < turn.index("_service_subprocess"), (
        "See if _start_triggers_a_tick_sooner can go."
    )
