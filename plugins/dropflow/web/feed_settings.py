"""Editing a feed's settings. The YAML file stays the truth."""

import os
import secrets
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import Response

from dropflow.airflow.connections import open_warehouses
from dropflow.errors import SettingsError
from dropflow.feeds import Feed
from dropflow.files import disk
from dropflow.ledger.reports import search
from dropflow.settings import FeedSettings, short_hash
from dropflow.settings.editing import FILE_ONLY_KEYS, checked_edit
from dropflow.web.access import UserAccess
from dropflow.web.cures import known_columns, previewed
from dropflow.web.lookups import done
from dropflow.web.pages import page

router = APIRouter()

SettingsText = Annotated[str, Form(max_length=50_000, pattern=r"^[^\x00]*$")]


def version_of(text: str) -> str:
    return short_hash(text)


def typed_text(text: str) -> str:
    """Browsers send a text area's line ends as CRLF."""
    return "".join(f"{line}\n" for line in text.replace("\r\n", "\n").rstrip().split("\n") if text.strip())


def save_settings(feed: Feed, text: str, version: str) -> None:
    """:param version: of the text that the user started from."""
    old = feed.settings_text() or ""
    if version_of(old) != version:
        raise HTTPException(
            HTTPStatus.CONFLICT, "The settings have changed since you opened this page. Open it again."
        )
    checked_edit(old, text)
    path = feed.settings_path
    partial = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with partial.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        disk.give_to_parents_owner(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@router.get("/settings")
def show_settings(request: Request, access: UserAccess, feed: str) -> Response:
    target = access.feed_to_edit(feed)
    text = target.settings_text() or ""
    return _form(request, target, text, version_of(text))


@router.post("/settings")
def edit_settings(
    request: Request,
    access: UserAccess,
    feed: str,
    version: Annotated[str, Form()],
    text: SettingsText = "",
    save: Annotated[bool, Form()] = False,
) -> Response:
    target, text = access.feed_to_edit(feed), typed_text(text)
    try:
        settings = checked_edit(target.settings_text() or "", text)
    except SettingsError as error:
        return _form(request, target, text, version, error=str(error), status=HTTPStatus.BAD_REQUEST)
    if save:
        save_settings(target, text, version)
        return done(request, access, f"edited the settings of feed {feed!r}")
    with open_warehouses() as warehouses:
        ledger = warehouses.of_feed(feed)
        whole = (entry for entry in search(ledger, [feed]).entries if not entry.bytes_before)
        latest = next(filter(None, (target.store.find(entry.claim_key) for entry in whole)), None)
        only = known_columns(ledger, target, settings) if settings.is_private else None
    result = previewed(latest, text, "none", only) if latest else None
    return _form(
        request, target, text, version, result=result, file_name=latest and latest.name, is_checked=True
    )


def _form(request: Request, feed: Feed, text: str, version: str, **shown: object) -> Response:
    keys = {
        name: each.description
        for name, each in FeedSettings.model_fields.items()
        if name not in FILE_ONLY_KEYS
    }
    values = {"error": None, "result": None, "file_name": None, "is_checked": False, **shown}
    return page(request, "settings.html", feed=feed, text=text, version=version, keys=keys, **values)  # type: ignore[arg-type]
