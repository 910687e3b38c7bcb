"""/drops/metrics, for Prometheus. It is off until a token is set."""

import os
import secrets
from http import HTTPStatus
from typing import Annotated

from airflow.sdk import conf
from fastapi import APIRouter, Header, HTTPException
from fastapi.responses import Response

from dropflow.airflow.connections import open_warehouses
from dropflow.errors import DropflowError
from dropflow.feeds import known_feeds
from dropflow.web.pages import HEADERS

router = APIRouter()


@router.get("/metrics")
def metrics(authorization: Annotated[str, Header()] = "") -> Response:
    from dropflow.monitor.metrics import metrics_text

    token = conf.get("dropflow", "metrics_token", fallback="")
    if not token:
        raise HTTPException(HTTPStatus.NOT_FOUND, "Metrics are off. Set AIRFLOW__DROPFLOW__METRICS_TOKEN.")
    if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "This needs the metrics token.")
    with open_warehouses() as warehouses:
        text = metrics_text(warehouses, known_feeds(), _services())
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8", headers=HEADERS)


def _services() -> dict[str, bool]:
    """Only the stack's. An Airflow that merely has Dropflow installed is watched by its own means."""
    if "DROPFLOW_WAREHOUSE" not in os.environ:
        return {}
    from dropflow.airflow.internals import broker
    from dropflow.airflow.internals.activity import read_activity
    from dropflow.airflow.internals.database import connect_to_airflow

    with connect_to_airflow() as airflow:
        silent = read_activity(airflow).silent
    services = {name: name not in silent for name in ("scheduler", "dag-processor", "triggerer")}
    if "CeleryExecutor" in conf.get("core", "executor"):
        url = os.environ["AIRFLOW__CELERY__BROKER_URL"]
        try:
            services |= {"worker": bool(broker.worker_slots(url)), broker.name_of(url).lower(): True}
        except DropflowError:
            services |= {"worker": False, broker.name_of(url).lower(): False}
    return services | {"webserver": True, "postgres": True}
