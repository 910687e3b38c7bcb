"""What commands and threads need of Airflow, where there is no task to ask for it."""

from airflow.assets.manager import asset_manager
from airflow.models import Connection, DagModel, DagRun
from airflow.models.asset import AssetModel
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState, State, TaskInstanceState
from sqlalchemy import select, tuple_, update

from dropflow.airflow.connections import dsn_from


def stored_connection(name: str) -> Connection | None:
    try:
        return Connection.get_connection_from_secrets(name)
    except AirflowNotFoundException:
        return None


def stored_dsn(name: str) -> str:
    """The address of a Postgres connection. Raises SettingsError if Airflow has none of that name."""
    return dsn_from(name, stored_connection(name))


def emit_asset_event(name: str, *, change: str, files: int = 0, rows: int = 0) -> None:
    """Does nothing for an Asset that no DAG has yet."""
    extra = {"files": files, "rows": rows, "change": change, "run_id": None}
    with create_session() as session:
        if asset := session.scalar(select(AssetModel).where(AssetModel.name == name)):
            asset_manager.register_asset_change(asset=asset, extra=extra, session=session)


def retire_dag(dag_id: str) -> None:
    """End its waiting run and let no other start. Airflow would take two minutes to see that it is gone."""
    with create_session() as session:
        session.execute(update(DagModel).where(DagModel.dag_id == dag_id).values(is_stale=True))
        unfinished = select(DagRun).where(
            DagRun.dag_id == dag_id, DagRun.state.in_(State.unfinished_dr_states)
        )
        for run in session.scalars(unfinished).all():
            for task in run.get_task_instances(state=State.unfinished, session=session):
                task.set_state(TaskInstanceState.SKIPPED, session=session)
            run.set_state(DagRunState.SUCCESS)


def paused_dags() -> set[str]:
    with create_session(scoped=False) as session:
        return set(session.scalars(select(DagModel.dag_id).where(DagModel.is_paused)))


def kept_runs(runs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those of these DAG ids and run ids that have not been pruned."""
    key = DagRun.dag_id, DagRun.run_id
    with create_session(scoped=False) as session:
        return {(dag, run) for dag, run in session.execute(select(*key).where(tuple_(*key).in_(runs)))}


def create_login(name: str, password: str, role: str) -> bool:
    """Makes the role too if it is new, with no rights. False if the name is taken."""
    from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

    with get_application_builder() as builder:
        if builder.sm.find_user(name):
            return False
        email = name if "@" in name else f"{name}@localhost"
        return bool(builder.sm.add_user(name, name, "", email, builder.sm.add_role(role), password))
