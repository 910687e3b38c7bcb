"""What a command needs of Airflow, where there is no task to ask for it."""

from typing import Any

from airflow.assets.manager import asset_manager
from airflow.models import Connection
from airflow.models.asset import AssetModel
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.utils.session import create_session
from sqlalchemy import select


def stored_connection(name: str) -> Connection | None:
    try:
        return Connection.get_connection_from_secrets(name)
    except AirflowNotFoundException:
        return None


def emit_asset_event(name: str, extra: dict[str, Any]) -> None:
    """Does nothing for an Asset that no DAG has yet."""
    with create_session() as session:
        if asset := session.scalar(select(AssetModel).where(AssetModel.name == name)):
            asset_manager.register_asset_change(asset=asset, extra=extra, session=session)
