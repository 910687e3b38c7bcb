"""Looks for problems and sends alerts, from a thread in the scheduler, if the connection `alerts` exists."""

import json
import logging
import os
import threading
import time
from pathlib import Path
from typing import Any

from airflow.sdk import conf

from dropflow.airflow.internals.database import connect_to_airflow
from dropflow.airflow.internals.failed_runs import dags_with_failed_runs
from dropflow.airflow.internals.outside_tasks import paused_dags, stored_connection, stored_dsn
from dropflow.feeds import data_dir, known_feeds
from dropflow.ledger.warehouses import Warehouses
from dropflow.monitor import alerts, problems
from dropflow.monitor.snapshot import by_database, snapshot
from dropflow.settings import short_hash

log = logging.getLogger(__name__)

CONNECTION = "alerts"
_ROUND_SECONDS = 15


def start() -> None:
    threading.Thread(target=_keep_looking, name="dropflow-alerter", daemon=True).start()


def _keep_looking() -> None:
    while True:
        time.sleep(_ROUND_SECONDS)
        try:
            if connection := stored_connection(CONNECTION):
                _look_and_tell(_receivers(connection.extra_dejson.get("config")))
        except Exception:
            log.exception("Could not look for problems, and will look again")


def _look_and_tell(receivers: dict[str, alerts.Send]) -> None:
    feeds = known_feeds()
    with connect_to_airflow() as airflow:
        # A feed's red run is told as what caused it: a quarantined file, or a feed that is not moving.
        failed = dags_with_failed_runs(airflow, 4 * _ROUND_SECONDS) - {feed.dag_id for feed in feeds}
    found = [
        *problems.of_dags(sorted(failed)),
        *problems.of_disk("data/", data_dir()),
        *problems.of_disk("the task logs", Path(conf.get("logging", "base_log_folder"))),
    ]
    paused, unknown = paused_dags(), []
    with Warehouses(stored_dsn) as warehouses:
        for ledger, group in by_database(warehouses, feeds):
            for state in snapshot(warehouses, group):
                is_paused = state.feed.dag_id in paused
                found += problems.of_feed(
                    state, None if isinstance(ledger, str) else ledger, is_paused=is_paused
                )
                if state.problem:
                    unknown.append(f"late {state.feed.name}/")
                if state.in_quarantine is None:
                    unknown.append("quarantine ")
        alerts.note(warehouses.main, found, unknown)
        if receivers:
            alerts.deliver(
                warehouses.main,
                receivers,
                (conf.get("api", "base_url", fallback="") or _own_url()).rstrip("/"),
            )


def _own_url() -> str:
    return f"http://localhost:{os.environ.get('PORT', '8080')}"


def _receivers(config: Any) -> dict[str, alerts.Send]:
    """:param config: as Airflow's Apprise connection has it: {"path": URL}, or a list of those."""
    from apprise import Apprise, NotifyFormat

    config = json.loads(config) if isinstance(config, str) else config or []
    receivers: dict[str, alerts.Send] = {}
    for place, each in enumerate(config if isinstance(config, list) else [config], 1):
        receiver = Apprise()
        if not receiver.add(each["path"]):
            log.error("Apprise does not know address %d of the connection '%s'", place, CONNECTION)
            continue

        def send(title: str, body: str, receiver: Apprise = receiver) -> bool:
            return bool(receiver.notify(title=title, body=body, body_format=NotifyFormat.TEXT))

        receivers[short_hash(each["path"])] = send
    return receivers
