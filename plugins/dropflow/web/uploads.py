"""Puts an uploaded file into a feed: whole or not at all, and never over another."""

import os
import secrets
import time
import unicodedata
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from fastapi import HTTPException

from dropflow.feeds import Feed
from dropflow.files import disk, linux
from dropflow.files.names import NAME_MAX, is_temporary
from dropflow.sources import Rules

# No sensor takes a name that starts with a dot.
_PARTIAL_PREFIX = ".dropflow-upload-"
_ABANDONED_SECONDS = 24 * 3600


async def receive(feed: Feed, name: str, size: int, chunks: AsyncIterator[bytes]) -> None:
    """Store `size` bytes as `name`. What can be refused beforehand is refused before a byte is read."""
    rules = await run_sync(feed.rules)
    _check_name(name, rules)
    target = feed.source.places.waiting / name
    await run_sync(_prepare, target)
    partial = target.with_name(_PARTIAL_PREFIX + secrets.token_hex(8))
    try:
        async with await anyio.open_file(partial, "xb") as file:
            async for chunk in chunks:
                size -= await file.write(chunk)
                if size < 0:
                    break
            if size:
                raise HTTPException(HTTPStatus.BAD_REQUEST, "The upload is not as long as it was said to be.")
            await file.flush()
            await run_sync(os.fsync, file.wrapped.fileno())
        await run_sync(_publish, partial, target, rules)
    finally:
        partial.unlink(missing_ok=True)


def _check_name(name: str, rules: Rules) -> None:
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
            if time.time() - left_by_a_crash.lstat().st_mtime > _ABANDONED_SECONDS:
                left_by_a_crash.unlink()


def _publish(partial: Path, target: Path, rules: Rules) -> None:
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
