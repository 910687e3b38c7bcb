"""What several routes share: finding a ledger entry, and answering a request that changes something."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import HTTPException, Request
from fastapi.responses import RedirectResponse, Response

from dropflow.airflow.connections import open_warehouses
from dropflow.errors import DropflowError
from dropflow.ledger.entries import Entry
from dropflow.ledger.warehouses import NoSuchLoad
from dropflow.postgres import Connection
from dropflow.web.access import Access
from dropflow.web.pages import root_of

log = logging.getLogger(__name__)


def limit_query_time(connection: Connection) -> None:
    """The webserver's threads also serve running tasks, so a page may not keep one for long."""
    connection.execute("SET statement_timeout = '10s'")


@contextmanager
def visible_entry(access: Access, load_id: int) -> Iterator[tuple[Connection, Entry]]:
    with open_warehouses() as warehouses:
        try:
            connection, entry = warehouses.find(load_id)
        except NoSuchLoad:
            entry = None
        if entry is None or entry.feed not in access.readable:
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such file, or you may not see it.")
        limit_query_time(connection)
        yield connection, entry


@contextmanager
def as_conflict() -> Iterator[None]:
    try:
        yield
    except DropflowError as error:
        raise HTTPException(HTTPStatus.CONFLICT, str(error)) from None


def done(request: Request, access: Access, deed: str) -> Response:
    log.info("%r %s", access.user.get_name(), deed)
    return RedirectResponse(f"{root_of(request)}/", HTTPStatus.SEE_OTHER)
