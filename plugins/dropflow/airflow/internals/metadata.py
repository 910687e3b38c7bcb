"""Fills Airflow's own database: its tables, the first login, connections, variables and pools."""

import json
from pathlib import Path
from typing import Any

from airflow.cli.cli_parser import get_parser
from airflow.models import Connection, Pool, Variable
from airflow.utils.session import create_session
from sqlalchemy import select


def migrate_airflow() -> None:
    _airflow("db", "migrate")


def create_admin(password: str) -> None:
    """Leaves an existing admin, and a password changed in the UI, as they are."""
    _airflow(
        *("users", "create", "--role", "Admin", "--username", "admin", "--password", password),
        *("--firstname", "Dropflow", "--lastname", "Admin", "--email", "admin@localhost"),
    )
    # Airflow shows a plugin's link, and so Drops, only to those who may list the plugins.
    _airflow("roles", "add-perms", "Viewer", "User", "--action", "can_read", "--resource", "Plugins")


def store_connection(name: str, fields: dict[str, Any], *, only_if_new: bool = False) -> None:
    """Fields that are not given stay as they are."""
    with create_session() as session:
        stored = session.scalar(select(Connection).where(Connection.conn_id == name))
        if stored and only_if_new:
            return
        connection = stored or Connection(name)
        for field, value in fields.items():
            setattr(connection, field, value)
        session.add(connection)


def store_files_connection(root: Path) -> None:
    """FileSensor needs this one, and a new database lacks it."""
    store_connection(
        "fs_default", {"conn_type": "fs", "extra": json.dumps({"path": str(root)})}, only_if_new=True
    )


def store_variable(name: str, text: str) -> None:
    with create_session() as session:
        variable = session.scalar(select(Variable).where(Variable.key == name)) or Variable(key=name)
        variable.val = text
        session.add(variable)


def store_pool(name: str, slots: int, description: str, *, include_deferred: bool) -> None:
    Pool.create_or_update_pool(name, slots, description, include_deferred)


def _airflow(*words: str) -> None:
    """Airflow's command line, in this process: it starts once, and no password is in a process list."""
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)
