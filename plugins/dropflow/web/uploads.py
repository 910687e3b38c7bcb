"""Puts an uploaded file into a feed: whole or not at all, and never over another."""

import hashlib
import logging
import os
import secrets
import time
import unicodedata
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import anyio
from airflow.sdk import conf
from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Header, HTTPException, Request
from fastapi.responses import PlainTextResponse, Response
from starlette.requests import ClientDisconnect

from dropflow.airflow.connections import open_warehouses
from dropflow.files import disk, linux
from dropflow.files.names import NAME_MAX, is_temporary
from dropflow.ledger import sent_files
from dropflow.sources import Rules
from dropflow.web.access import UserAccess
from dropflow.web.pages import HEADERS

log = logging.getLogger(__name__)
router = APIRouter()

# No sensor takes a name that starts with a dot.
_PARTIAL_PREFIX = ".dropflow-upload-"
ABANDONED_SECONDS = 24 * 3600


def limit_mib() -> int:
    return conf.getint("dropflow", "max_upload_mib", fallback=1024)


def _size(content_length: Annotated[int | None, Header()] = None) -> int:
    if content_length is None:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED, "An upload must state its Content-Length.")
    if content_length == 0:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "The file is empty.")
    if content_length > limit_mib() * 2**20:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The file is over {limit_mib():,} MiB.")
    return content_length


Size = Annotated[int, Depends(_size)]


@router.post("/upload")
async def upload(request: Request, access: UserAccess, feed: str, name: str, size: Size) -> Response:
    """The body is the file itself, so it goes to the disk as it comes."""
    target = access.feed_to_send_to(feed)
    if await run_sync(target.has_remote_source):
        raise HTTPException(
            HTTPStatus.CONFLICT, "This feed takes its files from a server. Send the file there."
        )
    folder, rules = target.folder.places.waiting, await run_sync(target.rules)
    began = datetime.fromtimestamp(await run_sync(disk.file_system_time, target.folder.root), UTC)
    sha256 = await receive(folder, rules, name, size, request.stream())
    if feed in access.sends_to:
        await run_sync(_note_sender, access.user.get_id(), sent_files.SentFile(feed, name, sha256, began))
    log.info("%r uploaded %r to feed %r", access.user.get_name(), name, feed)
    return PlainTextResponse("Uploaded.", HTTPStatus.CREATED, HEADERS)


def _note_sender(sender: str, file: sent_files.SentFile) -> None:
    with open_warehouses() as warehouses:
        sent_files.add(warehouses.main, sender, file)


async def receive(folder: Path, rules: Rules, name: str, size: int, chunks: AsyncIterator[bytes]) -> str:
    """Store `size` bytes as `name`, and return their SHA-256. What can be refused beforehand, is."""
    check_name(name, rules)
    target, digest = folder / name, hashlib.sha256()
    await run_sync(_prepare, target)
    partial = target.with_name(_PARTIAL_PREFIX + secrets.token_hex(8))
    try:
        async with await anyio.open_file(partial, "xb") as file:
            async for chunk in chunks:
                digest.update(chunk)
                size -= await file.write(chunk)
                if size < 0:
                    break
            if size:
                raise HTTPException(HTTPStatus.BAD_REQUEST, "The upload is not as long as it was said to be.")
            await file.flush()
            await run_sync(os.fsync, file.wrapped.fileno())
        await run_sync(publish, partial, target, rules)
    except ClientDisconnect:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "The upload was cut short.") from None
    finally:
        partial.unlink(missing_ok=True)
    return digest.hexdigest()


def check_name(name: str, rules: Rules) -> None:
    longest = NAME_MAX - len((rules.done_marker or "").encode())
    if not name or any(letter in "/\\" or unicodedata.category(letter) == "Cc" for letter in name):
        problem = "Give a file name with no slash, backslash or control character."
    elif len(name.encode()) > longest:
        problem = f"The name is longer than {longest} bytes. Shorten it."
    elif is_temporary(name):
        problem = "That is a hidden or temporary name, which is never loaded. Rename the file."
    elif rules.done_marker and name.endswith(rules.done_marker):
        problem = "An upload needs no done marker: it gets one when it is complete."
    elif not rules.wants(name):
        problem = f"This feed takes only files named {rules.pattern}."
    else:
        return
    raise HTTPException(HTTPStatus.BAD_REQUEST, problem)


def _prepare(target: Path) -> None:
    folder = target.parent
    if folder.is_symlink() or not folder.is_dir():
        raise HTTPException(HTTPStatus.CONFLICT, "The feed's folder is gone. Create it again.")
    if os.path.lexists(target):
        raise _name_is_taken()
    for left_by_a_crash in folder.glob(f"{_PARTIAL_PREFIX}*"):
        with suppress(OSError):
            if time.time() - left_by_a_crash.lstat().st_mtime > ABANDONED_SECONDS:
                left_by_a_crash.unlink()


def publish(partial: Path, target: Path, rules: Rules) -> None:
    disk.give_to_parents_owner(partial)
    if not linux.rename_if_free(partial, target):
        try:
            target.hardlink_to(partial)  # where a rename cannot refuse to overwrite, as on NFS, a link can
        except FileExistsError:
            raise _name_is_taken() from None
    if rules.done_marker:
        marker = target.with_name(target.name + rules.done_marker)
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            disk.give_to_parents_owner(marker)
    disk.sync_directory(target.parent)


def _name_is_taken() -> HTTPException:
    message = "A file of this name is waiting in the feed. Try again once it has been taken."
    return HTTPException(HTTPStatus.CONFLICT, message)
