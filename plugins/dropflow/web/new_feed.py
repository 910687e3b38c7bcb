"""Making a feed from a name and a first file. Nothing loads until its rows have been seen."""

import secrets
import shutil
import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Form, HTTPException, Request
from fastapi import Path as PathPart
from fastapi.responses import PlainTextResponse, Response

from dropflow.errors import FolderError, SettingsError
from dropflow.feeds import Feed, data_dir
from dropflow.files import disk
from dropflow.files.names import NAME_MAX
from dropflow.pipeline.preview import Help, Preview, preview
from dropflow.settings.editing import checked_edit
from dropflow.sources import Rules
from dropflow.web import uploads
from dropflow.web.access import Access, UserAccess
from dropflow.web.feed_settings import SettingsText, save_settings, typed_text, version_of
from dropflow.web.lookups import done
from dropflow.web.pages import HEADERS, page, root_of

router = APIRouter(prefix="/drafts")

# Each draft is TOKEN/FEED/FILE in here. Backups leave out what starts with .dropflow-.
_DRAFTS = ".dropflow-drafts"
Token = Annotated[str, PathPart(pattern=r"^[0-9a-f]{32}$")]


@router.post("")
async def upload_first_file(
    request: Request, access: UserAccess, feed: str, name: str, size: uploads.Size
) -> Response:
    token = secrets.token_hex(16)
    folder = await run_sync(_new_draft, access, feed, token)
    await uploads.receive(folder, Rules(), name, size, request.stream())
    return PlainTextResponse(f"{root_of(request)}/drafts/{token}", HTTPStatus.CREATED, HEADERS)


@router.get("/{token}")
def show_draft(request: Request, access: UserAccess, token: Token) -> Response:
    feed, file = _draft(access, token)
    return _form(request, feed, file, _previewed(file, "", "types"))


@router.post("/{token}")
def create(
    request: Request,
    access: UserAccess,
    token: Token,
    text: SettingsText = "",
    save: Annotated[bool, Form()] = False,
) -> Response:
    (feed, file), text = _draft(access, token), typed_text(text)
    try:
        checked_edit("", text)
    except SettingsError as error:
        return _form(request, feed, file, Preview(text, str(error)), HTTPStatus.BAD_REQUEST)
    if not save:
        return _form(request, feed, file, _previewed(file, text, "none"))
    rules = feed.rules(text)
    uploads.check_name(file.name, rules)
    if text:
        save_settings(feed, text, version_of(""))
    disk.make_directories(feed.folder.places.waiting)
    uploads.publish(file, feed.folder.places.waiting / file.name, rules)
    shutil.rmtree(file.parents[1])
    return done(request, access, f"created feed {feed.name!r}")


def _new_feed(access: Access, name: str) -> Feed:
    try:
        feed = Feed(name)
    except FolderError:
        feed = None
    if not feed or not name.isprintable() or name != name.strip() or len(f"{name}.yaml".encode()) > NAME_MAX:
        raise HTTPException(
            HTTPStatus.BAD_REQUEST, "Give a short name with no slash, that is not a temporary name."
        )
    if not access.may_create:
        raise HTTPException(HTTPStatus.FORBIDDEN, "This needs permission to edit and trigger every DAG.")
    if feed.folder.places.waiting.exists() or feed.settings_path.exists():
        raise HTTPException(HTTPStatus.CONFLICT, "There is a feed or a settings file of that name already.")
    return feed


def _new_draft(access: Access, name: str, token: str) -> Path:
    folder = data_dir() / _DRAFTS / token / _new_feed(access, name).name
    for draft in folder.parents[1].glob("*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > uploads.ABANDONED_SECONDS:
                shutil.rmtree(draft)
    disk.make_directories(folder)
    return folder


def _draft(access: Access, token: str) -> tuple[Feed, Path]:
    file = next((data_dir() / _DRAFTS / token).glob("*/[!.]*"), None)
    if file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such draft. Start again with the first file.")
    return _new_feed(access, file.parent.name), file


def _previewed(file: Path, text: str, wanted: Help) -> Preview:
    with file.open("rb") as opened:
        return preview(opened, file.name, text, wanted)


def _form(request: Request, feed: Feed, file: Path, result: Preview, status: int = HTTPStatus.OK) -> Response:
    return page(request, "new_feed.html", status=status, feed=feed, file_name=file.name, result=result)
