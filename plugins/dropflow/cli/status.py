"""`dropflow status`: the part of `make status` that runs inside the stack."""

import argparse
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dropflow.cli import reaching
from dropflow.errors import DropflowError

if TYPE_CHECKING:
    from dropflow.airflow.internals.activity import Activity
    from dropflow.monitor.snapshot import FeedState

_STAGES = ("waiting", "loading", "loaded", "duplicate", "quarantined")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "show slots, sensors, feeds and failures, and exit 1 if something needs attention"
    parser = subparsers.add_parser(
        "status", help=summary, description=summary, epilog="It runs inside the stack: use `make status`."
    )
    parser.add_argument(
        "--down",
        action="append",
        default=[],
        metavar="SERVICE",
        help="a service already known to be unhealthy",
    )
    parser.add_argument("--old-pod-image", action="store_true", help="the pods' image lacks the latest edits")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "DROPFLOW_WAREHOUSE"} <= os.environ.keys():
        raise DropflowError(
            "This reads a running stack from the inside. In the project's folder, run: make status"
        )

    from dropflow.airflow.internals.activity import read_activity
    from dropflow.airflow.internals.database import connect_to_airflow
    from dropflow.feeds import known_feeds, strays
    from dropflow.monitor.snapshot import snapshot
    from dropflow.stack import cluster

    with reaching.warehouses() as warehouses, connect_to_airflow() as airflow:
        activity, states = read_activity(airflow), snapshot(warehouses, known_feeds())
    problems = [
        f"The {service} service is not healthy. See: make logs SERVICE={service}" for service in args.down
    ]
    problems += [
        f"The {service} has no heartbeat." for service in activity.silent if service not in args.down
    ]
    try:
        slots = _slots()
    except DropflowError as error:
        slots = 0
        problems.append(str(error))
    # Only the scheduler and the webserver can log in to the cluster.
    if "AIRFLOW__KUBERNETES_EXECUTOR__CONFIG_FILE" in os.environ:
        problems += cluster.problems()
    if args.old_pod_image:
        problems.append("Pods run dags/ and plugins/ as they were before your latest edit. Run: make up")
    problems += _feed_problems(states, activity)
    problems += [f"data/feeds/{name} is in no feed's folder, so it is never loaded." for name in strays()]
    problems += [f"dags/{name} does not import: {error}" for name, error in activity.import_errors.items()]

    _section("Tasks", _task_lines(activity, slots))
    _section("Feeds", _feed_lines(states, activity))
    _section("Latest failures", _failure_lines(activity))
    _section("Needs attention", problems or ["nothing"])
    return 1 if problems else 0


def _slots() -> int:
    from dropflow.airflow.internals.broker import worker_slots

    if os.environ["AIRFLOW__CORE__EXECUTOR"] == "LocalExecutor":
        return int(os.environ["AIRFLOW__CORE__PARALLELISM"])
    if os.environ["AIRFLOW__CORE__EXECUTOR"] == "KubernetesExecutor":
        return int(os.environ["DROPFLOW_DEFAULT_POOL"]) + int(os.environ["DROPFLOW_FEED_POOL"])
    if slots := sum(worker_slots(os.environ["AIRFLOW__CELERY__BROKER_URL"])):
        return slots
    raise DropflowError("No worker answers, so no task can run.")


def _feed_problems(states: Sequence["FeedState"], activity: "Activity") -> Iterator[str]:
    # A feed's last run stays red after its bad file is dealt with. Files left claimed are the real sign.
    idle = {state.feed.dag_id for state in states if not state.loading}
    yield from (f"The last run of {dag_id} failed." for dag_id in activity.red_dags if dag_id not in idle)
    for state in states:
        name = state.feed.name
        if state.problem:
            yield f"Feed {name}: {state.problem}"
        if state.stall and state.feed.dag_id not in activity.paused_dags:
            yield f"Feed {name} is not moving. {state.stall}"
        if state.late:
            yield f"Feed {name} is late. {state.late}"
        if state.quarantined:
            yield (
                f"Feed {name} has {state.quarantined:,} in quarantine. "
                f"Retry or accept them, or delete them from data/quarantine/{name}/."
            )


def _task_lines(activity: "Activity", slots: int) -> list[str]:
    running, queued, deferred, rescheduled = (
        activity.tasks.get(state, 0) for state in ("running", "queued", "deferred", "up_for_reschedule")
    )
    return [
        f"Worker slots     {running} of {slots} busy, {queued} queued",
        f"Waiting sensors  {deferred} deferred, {rescheduled} rescheduled",
    ]


def _feed_lines(states: Sequence["FeedState"], activity: "Activity") -> list[str]:
    if not states:
        return ["none; each folder in data/feeds/ is one"]
    lines = ["  ".join([*(f"{stage:>9}" for stage in _STAGES), "feed"])]
    for state in states:
        counts = (f"{getattr(state, stage):>{max(9, len(stage))},}" for stage in _STAGES)
        paused = " (paused)" if state.feed.dag_id in activity.paused_dags else ""
        lines.append("  ".join([*counts, state.feed.name + paused]))
    return lines


def _failure_lines(activity: "Activity") -> list[str]:
    return [
        f"{at:%Y-%m-%d %H:%M:%S} UTC  {dag_id}  {task_id}" + (f"  {label}" if label else "")
        for at, dag_id, task_id, label in activity.failures
    ] or ["none in the last day"]


def _section(title: str, lines: Sequence[str]) -> None:
    print(f"\n{title}")
    for line in lines:
        # A file's name must not be able to drive the terminal.
        print(" ", "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line))
