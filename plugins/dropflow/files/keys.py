"""Claim keys, such as 20260304T101502.000123-9f86d081.

The parts are the file's place in its feed's order, as a time in UTC, and a random number. So keys sort in
that order, and a file that is restored without its claim keeps its place. Keys from ledger version 1 have a
third part: the milliseconds that the file had waited by then.
"""

import hashlib
import re
import secrets
from datetime import UTC, datetime, timedelta

_KEY = re.compile(r"\d{8}T\d{6}\.\d{6}-[0-9a-f]{8}(?:-(\d+))?", re.ASCII)


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def new_key(seen_at: datetime) -> str:
    return f"{seen_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(4)}"


def key_after(key: str) -> str:
    """For the same file's next claim. Always the same one, so that two retries at once make one claim."""
    return f"{key.partition('-')[0]}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"


def seen_at(key: str) -> datetime:
    return datetime.fromisoformat(key.partition("-")[0]).replace(tzinfo=UTC)


def arrived_at(key: str) -> datetime:
    """The best guess for a file whose claim is not in the ledger."""
    waited = key.split("-")[2:]
    return seen_at(key) - timedelta(milliseconds=int(waited[0]) if waited else 0)
