"""One file's page, and what can be done with it."""

import json
from contextlib import ExitStack
from http import HTTPStatus
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import FileResponse, Response
from starlette.background import BackgroundTask

from dropflow.airflow.feed_dag import table_asset
from dropflow.airflow.internals.outside_tasks import emit_asset_event
from dropflow.ledger import bad_rows
from dropflow.ledger.entries import Entry
from dropflow.pipeline import retrying
from dropflow.pipeline.unloading import unload
from dropflow.postgres import Connection
from dropflow.settings.editing import with_changes
from dropflow.warehouse.stored_rows import Sample, first_rows
from dropflow.warehouse.tables import Target, describe
from dropflow.web.access import UserAccess
from dropflow.web.cures import advise
from dropflow.web.feed_settings import save_settings, version_of
from dropflow.web.lookups import as_conflict, done, visible_entry
from dropflow.web.pages import HEADERS, page
from dropflow.web.task_links import task_paths

router = APIRouter(prefix="/files/{load_id}")

_NOT_IN_QUARANTINE = "The file is not in quarantine."


@router.get("")
def show_file(request: Request, access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (connection, entry):
        feed = access.readable[entry.feed]
        held = feed.store.quarantined(entry.claim_key)
        set_aside = bad_rows.of_load(connection, load_id) if entry.set_aside else []
        return page(
            request,
            "file.html",
            entry=entry,
            task=task_paths([entry]).get(load_id),
            sample=_first_rows(connection, entry) if entry.state == "loaded" else None,
            set_aside=set_aside,
            can_download_rows=_can_be_dropped_alone(entry, set_aside),
            in_quarantine=held is not None,
            # A preview costs seconds, so only those who can act on it get one.
            advice=advise(connection, feed, entry, held) if held and entry.feed in access.writable else None,
            may_retry=entry.feed in access.writable,
            may_edit=access.may_edit(feed),
            version_of=version_of,
        )


@router.get("/download")
def download(access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (_, entry):
        file = access.readable[entry.feed].store.quarantined(entry.claim_key)
    if file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, _NOT_IN_QUARANTINE)
    until_sent = ExitStack()
    return FileResponse(
        until_sent.enter_context(file.on_disk()),
        filename=file.name.rpartition("/")[2],
        media_type="application/octet-stream",
        headers=HEADERS,
        background=BackgroundTask(until_sent.close),
    )


@router.get("/bad-rows")
def download_bad_rows(access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (connection, entry):
        rows = bad_rows.of_load(connection, load_id)
    if not _can_be_dropped_alone(entry, rows):
        raise HTTPException(HTTPStatus.NOT_FOUND, "This load has no rows to download.")
    name = quote(bad_rows.file_name(entry.name, load_id, access.readable[entry.feed].settings()), safe="")
    headers = {**HEADERS, "Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(bad_rows.as_file(rows), media_type="text/csv", headers=headers)


@router.post("/retry")
def retry(request: Request, access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (connection, entry):
        if not retrying.retry(connection, access.feed_to_change(entry.feed), entry.claim_key):
            raise HTTPException(HTTPStatus.CONFLICT, _NOT_IN_QUARANTINE)
    return done(request, access, f"retried load {load_id} of feed {entry.feed!r}")


@router.post("/cure")
def cure(
    request: Request,
    access: UserAccess,
    load_id: int,
    changes: Annotated[str, Form()],
    version: Annotated[str, Form()],
) -> Response:
    """:param changes: settings, as a JSON object."""
    with visible_entry(access, load_id) as (connection, entry):
        feed = access.feed_to_edit(entry.feed)
        if not feed.store.quarantined(entry.claim_key):
            raise HTTPException(HTTPStatus.CONFLICT, _NOT_IN_QUARANTINE)
        try:
            added = dict(json.loads(changes))
        except (ValueError, TypeError):
            raise HTTPException(HTTPStatus.BAD_REQUEST, "The changes must be a JSON object.") from None
        with as_conflict():
            save_settings(feed, with_changes(feed.settings_text() or "", added), version)
        retrying.retry(connection, feed, entry.claim_key)
    return done(request, access, f"set {list(added)!r} for feed {entry.feed!r}, and retried load {load_id}")


@router.post("/accept")
def accept(request: Request, access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (connection, entry), as_conflict():
        access.feed_to_change(entry.feed)
        retrying.accept(connection, entry)
    return done(request, access, f"accepted load {load_id} of feed {entry.feed!r}")


@router.post("/undo")
def undo(request: Request, access: UserAccess, load_id: int) -> Response:
    with visible_entry(access, load_id) as (connection, entry), as_conflict():
        access.feed_to_edit(entry.feed)
        connection.execute("SET statement_timeout = '2min'")
        unload(connection, entry)
    emit_asset_event(table_asset(entry.feed).name, change="unloaded")
    return done(request, access, f"unloaded load {load_id} of feed {entry.feed!r}")


def _can_be_dropped_alone(entry: Entry, rows: list[bad_rows.BadRow]) -> bool:
    """Where files replace rows, a file of only these would replace the good ones."""
    return entry.mode in ("append", "merge") and any(row.text for row in rows)


def _first_rows(connection: Connection, entry: Entry) -> Sample:
    suffix = next(iter(entry.columns or {}), "")
    table = describe(connection, Target(entry.feed, entry.target), suffix, is_ours=True)
    return first_rows(connection, table, entry.load_id, after_row=entry.rows_before, at_most=entry.rows)
