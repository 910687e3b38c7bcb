"""Who may do what. A feed has the permissions of its DAG."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request

from dropflow.airflow.internals.rights import BaseUser, GetUserDep, may_read_dags, rights_on
from dropflow.airflow.internals.rights import paused_dags as paused_dags
from dropflow.feeds import Feed, known_feeds


@dataclass(frozen=True)
class Access:
    """A logged-in user's rights.

    :param readable: the feeds, by name, whose DAG the user may read.
    :param writable: the names of those whose DAG the user may also trigger.
    :param sees_all: whether no feed is hidden from the user.
    """

    user: BaseUser
    readable: dict[str, Feed]
    writable: set[str]
    sees_all: bool

    def feed_to_change(self, name: str) -> Feed:
        if name not in self.readable:
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such feed, or you may not see it.")
        feed = self.readable[name]
        if name not in self.writable:
            raise HTTPException(HTTPStatus.FORBIDDEN, f"This needs permission to trigger {feed.dag_id}.")
        return feed


def _access(user: GetUserDep) -> Access:
    if not may_read_dags(user):
        raise HTTPException(HTTPStatus.FORBIDDEN, "This needs permission to read DAGs.")
    feeds = known_feeds()
    rights = rights_on(user, [feed.dag_id for feed in feeds])
    readable = {feed.name: feed for feed in feeds if feed.dag_id in rights}
    writable = {name for name, feed in readable.items() if rights[feed.dag_id]}
    return Access(user, readable, writable, sees_all=len(readable) == len(feeds))


UserAccess = Annotated[Access, Depends(_access)]


async def refuse_other_sites(request: Request) -> None:
    """The login cookie also travels with requests from other ports of this host, and from sibling hosts.

    Browsers name the sender in Sec-Fetch-Site, or over plain HTTP only in Origin. Scripts send neither.
    """
    if request.method == "GET":
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        is_ours = site == "same-origin"
    else:
        is_ours = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    if not is_ours:
        raise HTTPException(HTTPStatus.FORBIDDEN, "A request from another site is refused.")
