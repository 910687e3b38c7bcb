"""Who may do what. A feed has the permissions of its DAG."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from fastapi import Depends, HTTPException, Request
from sqlalchemy import select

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
    allows = get_auth_manager().is_authorized_dag
    if not allows(method="GET", user=user):
        raise HTTPException(HTTPStatus.FORBIDDEN, "This needs permission to read DAGs.")
    feeds = known_feeds()
    teams = DagModel.get_dag_id_to_team_name_mapping([feed.dag_id for feed in feeds])
    readable, writable = {}, set()
    for feed in feeds:
        dag = DagDetails(id=feed.dag_id, team_name=teams.get(feed.dag_id))
        if allows(method="GET", details=dag, user=user):
            readable[feed.name] = feed
            if allows(method="POST", access_entity=DagAccessEntity.RUN, details=dag, user=user):
                writable.add(feed.name)
    return Access(user, readable, writable, sees_all=len(readable) == len(feeds))


UserAccess = Annotated[Access, Depends(_access)]


def paused_dags() -> set[str]:
    with create_session(scoped=False) as session:
        return set(session.scalars(select(DagModel.dag_id).where(DagModel.is_paused)))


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
