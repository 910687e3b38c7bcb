"""Gives a pod the connection `warehouse` with an address that it can reach."""

from airflow.sdk import Connection
from airflow.sdk.bases.secrets_backend import BaseSecretsBackend
from airflow.sdk.execution_time.secrets.execution_api import ExecutionAPISecretsBackend

from dropflow.settings.model import MAIN_CONNECTION


class WarehouseFromOutside(BaseSecretsBackend):
    """The stored host is a name on Compose's network. The password still comes from the Execution API."""

    def __init__(self, *, host: str, port: int) -> None:
        self._host, self._port = host, port

    def get_connection(self, conn_id: str, team_name: str | None = None) -> Connection | None:
        stored = ExecutionAPISecretsBackend().get_connection(conn_id) if conn_id == MAIN_CONNECTION else None
        if stored:
            stored.host, stored.port = self._host, self._port
        return stored

    def get_variable(self, key: str, team_name: str | None = None) -> None:
        return None
