"""The first page: the feeds and the ledger, or a sender's own files."""

import re
from collections import defaultdict
from datetime import timedelta
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from dropflow.airflow.connections import open_warehouses
from dropflow.airflow.internals.outside_tasks import paused_dags
from dropflow.feeds import strays
from dropflow.ledger import sent_files
from dropflow.ledger.entries import State
from dropflow.ledger.reports import merged, rows_over_time, search
from dropflow.monitor.snapshot import by_database, snapshot
from dropflow.web.access import Access, UserAccess
from dropflow.web.lookups import limit_query_time
from dropflow.web.pages import page
from dropflow.web.task_links import task_paths
from dropflow.web.uploads import limit_mib

router = APIRouter()

# The chart's spans, each as the time that one bar covers and the number of bars.
_SPANS = {
    "hour": (timedelta(minutes=2), 30),
    "day": (timedelta(hours=1), 24),
    "month": (timedelta(days=1), 30),
}
# The parts of a reason that name someone else's file, or a command that a sender cannot run.
_NOT_FOR_SENDERS = re.compile(r"(?s)\bload \d+ \(.*\)|(?<=To load it as it is): make accept.*")

Text = Annotated[str, Query(pattern=r"^[^\x00]*$")]  # Postgres has no NUL in text


@router.get("/")
def show_overview(
    request: Request,
    access: UserAccess,
    q: Text = "",
    feed: Text = "",
    state: Text = "",
    before: int | None = None,
    span: Literal["hour", "day", "month"] = "day",
) -> Response:
    if access.sends_to and not access.readable:
        return _own_files(request, access)
    feeds = list(access.readable.values())
    series: defaultdict[str, list[int]] = defaultdict(lambda: [0] * _SPANS[span][1])
    pages = []
    with open_warehouses() as warehouses:
        for connection, group in by_database(warehouses, feeds):
            if not isinstance(connection, str):
                limit_query_time(connection)
                names, rows = [each.name for each in group], rows_over_time(connection, *_SPANS[span])
                series.update((name, rows[name]) for name in names)
                searched = [name for name in names if feed in ("", name)]
                pages.append(search(connection, searched, text=q.strip(), state=state, before=before))
        states = snapshot(warehouses, feeds)
    ledger = merged(pages)
    return page(
        request,
        "overview.html",
        access=access,
        feeds=states,
        series=series,
        ledger=ledger,
        tasks=task_paths(ledger.entries),
        strays=strays() if access.sees_all else [],
        paused=paused_dags(),
        limit_mib=limit_mib(),
        asked={"q": q, "feed": feed, "state": state, "before": before, "span": span},
        states=get_args(State),
        spans=_SPANS,
    )


def _own_files(request: Request, access: Access) -> Response:
    with open_warehouses() as warehouses:
        sent = sent_files.of_sender(warehouses, access.user.get_id(), list(access.sends_to))

    def for_senders(reason: str) -> str:
        return _NOT_FOR_SENDERS.sub(
            lambda part: "an earlier file" if part[0][0] == "l" else ", ask the feed's owner.", reason
        )

    return page(
        request, "sender.html", access=access, sent=sent, limit_mib=limit_mib(), for_senders=for_senders
    )
