"""Airflow's own database: its tables, the first login and the two connections."""

import json
from urllib.parse import urlsplit

from airflow.cli.cli_parser import get_parser
from airflow.models import Connection
from airflow.utils.session import create_session
from sqlalchemy import select

from dropflow.airflow.connections import WAREHOUSE_CONNECTION
from dropflow.feeds import data_dir


def prepare_airflow(*, admin_password: str, warehouse_dsn: str) -> None:
    _airflow("db", "migrate")
    # Leaves an existing admin, and a password changed in the UI, as they are.
    _airflow(
        *("users", "create", "--role", "Admin", "--username", "admin", "--password", admin_password),
        *("--firstname", "Dropflow", "--lastname", "Admin", "--email", "admin@localhost"),
    )
    # Airflow shows a plugin's link, and so Drops, only to those who may list the plugins.
    _airflow("roles", "add-perms", "Viewer", "User", "--action", "can_read", "--resource", "Plugins")
    warehouse = urlsplit(warehouse_dsn)
    with create_session() as session:
        stored = {connection.conn_id: connection for connection in session.scalars(select(Connection))}
        if "fs_default" not in stored:
            session.add(Connection("fs_default", "fs", extra=json.dumps({"path": str(data_dir())})))
        connection = stored.get(WAREHOUSE_CONNECTION) or Connection(WAREHOUSE_CONNECTION, "postgres")
        connection.host, connection.port, connection.schema = warehouse.hostname, warehouse.port, "warehouse"
        connection.login, connection.password = warehouse.username, warehouse.password
        session.add(connection)


def _airflow(*words: str) -> None:
    """Airflow's command line, in this process: it starts once, and no password is in a process list."""
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)
