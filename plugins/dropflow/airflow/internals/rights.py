"""What Airflow's auth manager and tables say about a logged-in user and the DAGs."""

from collections.abc import Collection

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser as BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep as GetUserDep
from airflow.models.dag import DagModel


def may_read_dags(user: BaseUser) -> bool:
    return get_auth_manager().is_authorized_dag(method="GET", user=user)


def rights_on(user: BaseUser, dag_ids: Collection[str]) -> dict[str, bool]:
    """For each of these DAGs that the user may read, whether they may also trigger it."""
    allows = get_auth_manager().is_authorized_dag
    teams = DagModel.get_dag_id_to_team_name_mapping(list(dag_ids))
    rights = {}
    for dag_id in dag_ids:
        dag = DagDetails(id=dag_id, team_name=teams.get(dag_id))
        if allows(method="GET", details=dag, user=user):
            rights[dag_id] = allows(method="POST", access_entity=DagAccessEntity.RUN, details=dag, user=user)
    return rights
