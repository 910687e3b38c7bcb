"""`source`: the bucket or SFTP server that a feed's files come from."""

import re
from collections.abc import Mapping

from typing_extensions import TypedDict  # the one that Pydantic takes on Python 3.11

from dropflow.settings import fields

DEFAULT_EVERY_SECONDS = 10.0
_AFTER = ("keep", "move", "delete")
_SERVER = re.compile(r"s3://[A-Za-z0-9][\w.-]*|sftp://(([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?)?", re.ASCII)

SCHEMA = {
    "type": "object",
    "properties": {
        "url": {"type": "string"},
        "connection": {"type": "string"},
        "after": {"enum": list(_AFTER)},
        "every_seconds": {"type": "number", "exclusiveMinimum": 0},
    },
    "required": ["url", "connection"],
    "additionalProperties": False,
}


class SourceSettings(TypedDict):
    """`url` ends in a slash."""

    url: str
    connection: str
    after: str
    every_seconds: float


def parse(value: object) -> SourceSettings:
    if not isinstance(value, Mapping) or not value.get("url") or not value.get("connection"):
        raise ValueError("expected `url` and `connection`: {url: s3://bucket/in/, connection: partner}")
    if not value.keys() <= SourceSettings.__annotations__.keys():
        raise ValueError("its keys are url, connection, after and every_seconds. Logins go in the connection")
    every_seconds = fields.seconds(value.get("every_seconds") or DEFAULT_EVERY_SECONDS)
    if not 0 < every_seconds <= 86400:
        raise ValueError("`every_seconds` must be above 0, and a day at most")
    return SourceSettings(
        url=_url(fields.text(value["url"])),
        connection=fields.text(value["connection"]),
        after=fields.one_of(value.get("after") or "keep", _AFTER),
        every_seconds=every_seconds,
    )


def _url(text: str) -> str:
    """No message repeats it, because a wrong one may hold a password."""
    scheme, _, rest = text.strip().partition("://")
    server, _, path = rest.partition("/")
    start = f"{scheme.lower()}://{server}"
    if not _SERVER.fullmatch(start) or not rest or not path.isprintable():
        raise ValueError(
            "`url` must be s3://bucket/folder/ or sftp://host/folder/, with no login. "
            "Logins go in the connection"
        )
    if "*" in path or "?" in path:
        raise ValueError("`url` names a folder, with no * or ?. To choose among its files, set `pattern`")
    return f"{start}/{path}".rstrip("/") + "/" if path.strip("/") else f"{start}/"
