"""Who may do what. A feed has the permissions of its DAG."""

from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request

from dropflow.airflow.internals.people import may_edit, role_names
from dropflow.airflow.internals.rights import BaseUser, GetUserDep, may_read_dags, rights_on
from dropflow.feeds import SENDER_ROLE, Feed, known_feeds

_NO_DAG = "feed_..new"


@dataclass(frozen=True)
class Access:
    """A logged-in user's rights.

    :param readable: the feeds, by name, whose DAG the user may read.
    :param writable: the names of those whose DAG the user may also trigger.
    :param sees_all: whether no feed is hidden from the user.
    :param sends_to: the feeds that the user may send files to as a sender, without seeing them.
    """

    user: BaseUser
    readable: dict[str, Feed]
    writable: set[str]
    sees_all: bool
    sends_to: dict[str, Feed]

    @cached_property
    def may_create(self) -> bool:
        """Rights on a DAG that does not exist can only be rights on all DAGs."""
        return rights_on(self.user, [_NO_DAG]).get(_NO_DAG, False) and may_edit(self.user, _NO_DAG)

    def may_edit(self, feed: Feed) -> bool:
        return feed.name in self.writable and may_edit(self.user, feed.dag_id)

    def feed_to_send_to(self, name: str) -> Feed:
        return self.sends_to.get(name) or self.feed_to_change(name)

    def feed_to_edit(self, name: str) -> Feed:
        feed = self.feed_to_change(name)
        if not self.may_edit(feed):
            raise HTTPException(HTTPStatus.FORBIDDEN, f"This needs permission to edit {feed.dag_id}.")
        return feed

    def feed_to_change(self, name: str) -> Feed:
        if name not in self.readable:
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such feed, or you may not see it.")
        feed = self.readable[name]
        if name not in self.writable:
            raise HTTPException(HTTPStatus.FORBIDDEN, f"This needs permission to trigger {feed.dag_id}.")
        return feed


def is_sender(user: BaseUser) -> bool:
    """Whether the user has no other role."""
    roles = role_names(user)
    return bool(roles) and all(role.startswith(SENDER_ROLE) for role in roles)


def _access(user: GetUserDep) -> Access:
    feeds, roles = known_feeds(), role_names(user)
    sends_to = {feed.name: feed for feed in feeds if feed.sender_role in roles}
    if not (sends_to or may_read_dags(user)):
        raise HTTPException(HTTPStatus.FORBIDDEN, "This needs permission to read DAGs.")
    rights = rights_on(user, [feed.dag_id for feed in feeds])
    readable = {feed.name: feed for feed in feeds if feed.dag_id in rights}
    writable = {name for name, feed in readable.items() if rights[feed.dag_id]}
    return Access(user, readable, writable, sees_all=len(readable) == len(feeds), sends_to=sends_to)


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
