"""Logins and their roles, beyond the rights on single DAGs."""

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.base_auth_manager import COOKIE_NAME_JWT_TOKEN
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import resolve_user_from_token
from fastapi import HTTPException, Request


def role_names(user: BaseUser) -> set[str]:
    """Empty under an auth manager that has no roles."""
    return {getattr(role, "name", role) for role in getattr(user, "roles", None) or ()}


def may_edit(user: BaseUser, dag_id: str) -> bool:
    return get_auth_manager().is_authorized_dag(method="PUT", details=DagDetails(id=dag_id), user=user)


async def user_of_cookie(request: Request) -> BaseUser | None:
    try:
        return await resolve_user_from_token(request.cookies.get(COOKIE_NAME_JWT_TOKEN))
    except HTTPException:
        return None
