"""Looking a connection up before its hook does."""

from dropflow.errors import SettingsError


def check_connection(name: str, *kinds: str) -> None:
    """Amazon's hook would go on without one, and try whatever keys the machine has."""
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        kind = Connection.get(name).conn_type
    except AirflowNotFoundException:
        kind = None
    if kind not in kinds:
        raise SettingsError(
            f"Airflow has no connection '{name}' of type {kinds[0]}. "
            "Declare it in config/declarations.yaml, then run: make up"
        )
