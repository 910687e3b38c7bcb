"""The Drops page's routes."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Literal, get_args
from urllib.parse import quote

import psycopg
from airflow.sdk import conf
from airflow.sdk.exceptions import AirflowNotFoundException
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHTTPException
from starlette.requests import ClientDisconnect

from dropflow.airflow.connections import WAREHOUSE_CONNECTION, open_warehouses
from dropflow.errors import DropflowError
from dropflow.feeds import strays
from dropflow.files.names import display
from dropflow.ledger import bad_rows
from dropflow.ledger.entries import Entry, State
from dropflow.ledger.reports import merged, rows_over_time, search
from dropflow.ledger.warehouses import NoSuchLoad
from dropflow.monitor.snapshot import by_database, snapshot
from dropflow.pipeline import retrying
from dropflow.postgres import Connection
from dropflow.warehouse.stored_rows import Sample, first_rows
from dropflow.warehouse.tables import Target, describe
from dropflow.web import uploads
from dropflow.web.access import Access, UserAccess, paused_dags, refuse_other_sites
from dropflow.web.pages import HEADERS, page, refusal, root_of

log = logging.getLogger(__name__)

# The chart's spans, each as the time that one bar covers and the number of bars.
_SPANS = {
    "hour": (timedelta(minutes=2), 30),
    "day": (timedelta(hours=1), 24),
    "month": (timedelta(days=1), 30),
}
_MIB = 1 << 20

Text = Annotated[str, Query(pattern=r"^[^\x00]*$")]  # Postgres has no NUL in text

app = FastAPI(openapi_url=None, dependencies=[Depends(refuse_other_sites)])
app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))


@app.get("/")
def show_overview(
    request: Request,
    access: UserAccess,
    q: Text = "",
    feed: Text = "",
    state: Text = "",
    before: int | None = None,
    span: Literal["hour", "day", "month"] = "day",
) -> Response:
    feeds = list(access.readable.values())
    series: defaultdict[str, list[int]] = defaultdict(lambda: [0] * _SPANS[span][1])
    pages = []
    with open_warehouses() as warehouses:
        for connection, group in by_database(warehouses, feeds):
            if not isinstance(connection, str):
                _be_quick(connection)
                names, rows = [each.name for each in group], rows_over_time(connection, *_SPANS[span])
                series.update((name, rows[name]) for name in names)
                searched = [name for name in names if feed in ("", name)]
                pages.append(search(connection, searched, text=q.strip(), state=state, before=before))
        states = snapshot(warehouses, feeds)
    return page(
        request,
        "overview.html",
        access=access,
        feeds=states,
        series=series,
        ledger=merged(pages),
        strays=strays() if access.sees_all else [],
        paused=paused_dags(),
        limit_mib=_upload_limit_mib(),
        asked={"q": q, "feed": feed, "state": state, "before": before, "span": span},
        states=get_args(State),
        spans=_SPANS,
    )


@app.get("/files/{load_id}")
def show_file(request: Request, access: UserAccess, load_id: int) -> Response:
    with _visible_entry(access, load_id) as (connection, entry):
        sample = _first_rows(connection, entry) if entry.state == "loaded" else None
        set_aside = bad_rows.of_load(connection, load_id) if entry.set_aside else []
    return page(
        request,
        "file.html",
        entry=entry,
        sample=sample,
        set_aside=set_aside,
        can_download_rows=_can_be_dropped_alone(entry, set_aside),
        in_quarantine=access.readable[entry.feed].store.quarantined(entry.claim_key) is not None,
        may_retry=entry.feed in access.writable,
    )


@app.get("/files/{load_id}/download")
def download(access: UserAccess, load_id: int) -> Response:
    with _visible_entry(access, load_id) as (_, entry):
        file = access.readable[entry.feed].store.quarantined(entry.claim_key)
    if file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The file is not in quarantine.")
    return FileResponse(
        file.path, filename=display(file.path.name), media_type="application/octet-stream", headers=HEADERS
    )


@app.get("/files/{load_id}/bad-rows")
def download_bad_rows(access: UserAccess, load_id: int) -> Response:
    with _visible_entry(access, load_id) as (connection, entry):
        rows = bad_rows.of_load(connection, load_id)
    if not _can_be_dropped_alone(entry, rows):
        raise HTTPException(HTTPStatus.NOT_FOUND, "This load has no rows to download.")
    name = quote(bad_rows.file_name(entry.name, load_id, access.readable[entry.feed].settings()), safe="")
    headers = {**HEADERS, "Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(bad_rows.as_file(rows), media_type="text/csv", headers=headers)


@app.post("/files/{load_id}/retry")
def retry(request: Request, access: UserAccess, load_id: int) -> Response:
    with _visible_entry(access, load_id) as (connection, entry):
        if not retrying.retry(connection, access.feed_to_change(entry.feed), entry.claim_key):
            raise HTTPException(HTTPStatus.CONFLICT, "The file is not in quarantine.")
    return _done(request, access, "retried", entry)


@app.post("/files/{load_id}/accept")
def accept(request: Request, access: UserAccess, load_id: int) -> Response:
    with _visible_entry(access, load_id) as (connection, entry), _as_conflict():
        access.feed_to_change(entry.feed)
        retrying.accept(connection, entry)
    return _done(request, access, "accepted", entry)


@app.post("/upload")
async def upload(
    request: Request,
    access: UserAccess,
    feed: str,
    name: str,
    content_length: Annotated[int | None, Header()] = None,
) -> Response:
    """The body is the file itself, so it goes to the disk as it comes."""
    target, limit = access.feed_to_change(feed), _upload_limit_mib()
    if content_length is None:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED, "An upload must state its Content-Length.")
    if content_length == 0:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "The file is empty.")
    if content_length > limit * _MIB:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The file is over {limit:,} MiB.")
    try:
        await uploads.receive(target, name, content_length, request.stream())
    except ClientDisconnect:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "The upload was cut short.") from None
    log.info("%r uploaded %r to feed %r", access.user.get_name(), name, feed)
    return PlainTextResponse("Uploaded.", HTTPStatus.CREATED, HEADERS)


@app.exception_handler(AnyHTTPException)
def _refused(request: Request, error: AnyHTTPException) -> Response:
    return refusal(request, error.status_code, error.detail)


@app.exception_handler(RequestValidationError)
def _misread(request: Request, error: RequestValidationError) -> Response:
    problems = (f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
    return refusal(request, HTTPStatus.BAD_REQUEST, " ".join(problems))


@app.exception_handler(DropflowError)
@app.exception_handler(OSError)
def _needs_fixing(request: Request, error: Exception) -> Response:
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, str(error))


@app.exception_handler(AirflowNotFoundException)
@app.exception_handler(psycopg.Error)
def _warehouse_is_away(request: Request, error: Exception) -> Response:
    log.warning("Could not read the warehouse: %s", error)  # names hosts and roles, so it is not shown
    message = f"The warehouse does not answer. Check it, and Airflow's connection '{WAREHOUSE_CONNECTION}'."
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, message)


def _be_quick(connection: Connection) -> None:
    """The webserver's threads also serve running tasks, so a page may not keep one for long."""
    connection.execute("SET statement_timeout = '10s'")


@contextmanager
def _visible_entry(access: Access, load_id: int) -> Iterator[tuple[Connection, Entry]]:
    with open_warehouses() as warehouses:
        try:
            connection, entry = warehouses.find(load_id)
        except NoSuchLoad:
            entry = None
        if entry is None or entry.feed not in access.readable:
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such file, or you may not see it.")
        _be_quick(connection)
        yield connection, entry


@contextmanager
def _as_conflict() -> Iterator[None]:
    try:
        yield
    except DropflowError as error:
        raise HTTPException(HTTPStatus.CONFLICT, str(error)) from None


def _done(request: Request, access: Access, deed: str, entry: Entry) -> Response:
    log.info("%r %s %r in feed %r", access.user.get_name(), deed, entry.name, entry.feed)
    return RedirectResponse(f"{root_of(request)}/", HTTPStatus.SEE_OTHER)


def _can_be_dropped_alone(entry: Entry, rows: list[bad_rows.BadRow]) -> bool:
    """Where files replace rows, a file of only these would replace the good ones."""
    return entry.mode in ("append", "merge") and any(row.text for row in rows)


def _first_rows(connection: Connection, entry: Entry) -> Sample:
    suffix = next(iter(entry.columns or {}), "")
    table = describe(connection, Target(entry.feed, entry.target), suffix, is_ours=True)
    return first_rows(connection, table, entry.load_id, after_row=entry.rows_before, at_most=entry.rows)


def _upload_limit_mib() -> int:
    return conf.getint("dropflow", "max_upload_mib", fallback=1024)
