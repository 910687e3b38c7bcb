"""Claim keys, such as 20260304T101502.000123-9f86d081-2040.

The parts are the time of the claim in UTC, a random number, and the milliseconds that the file had
waited. The last is kept here because the claim's rename overwrites the file's own record of its arrival.
"""

import re
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

_STAMP = "%Y%m%dT%H%M%S.%f"
_KEY = re.compile(r"\d{8}T\d{6}\.\d{6}-[0-9a-f]{8}-\d+", re.ASCII)


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def new_keys(arrivals: Iterable[float], *, after: str | None) -> Iterator[str]:
    """One key for each arrival time, ascending, and past `after` even if this host's clock is behind."""
    moment = datetime.now(UTC)
    if after:
        moment = max(moment, _claimed_at(after))
    for arrival in arrivals:
        moment += timedelta(microseconds=1)
        waited = max(0, round((moment.timestamp() - arrival) * 1000))
        yield f"{moment.strftime(_STAMP)}-{secrets.token_hex(4)}-{waited}"


def arrived_at(key: str) -> datetime:
    return _claimed_at(key) - timedelta(milliseconds=int(key.rpartition("-")[2]))


def _claimed_at(key: str) -> datetime:
    return datetime.fromisoformat(key.partition("-")[0]).replace(tzinfo=UTC)
