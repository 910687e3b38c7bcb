"""The two databases and their three logins."""

import os
import time
from urllib.parse import urlsplit

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from dropflow.errors import DropflowError
from dropflow.postgres import Connection

DATABASES = ("airflow", "warehouse")
_POSTGRES_WAIT_SECONDS = 120


def connect_when_up(dsn: str) -> Connection:
    deadline = time.monotonic() + _POSTGRES_WAIT_SECONDS
    while True:
        try:
            return psycopg.connect(dsn, autocommit=True, connect_timeout=5)
        except psycopg.OperationalError as error:
            if time.monotonic() > deadline or "authentication failed" in str(error):
                raise DropflowError(f"Cannot log in to Postgres: {error}") from error
            time.sleep(0.3)


def passwords_from_environment() -> dict[str, str]:
    return {
        "airflow": urlsplit(os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]).password or "",
        "warehouse": urlsplit(os.environ["DROPFLOW_WAREHOUSE"]).password or "",
        "reader": os.environ["READER_PASSWORD"],
    }


def create_databases(admin: Connection, admin_dsn: str, passwords: dict[str, str]) -> None:
    """Make what is missing of the roles `airflow`, `warehouse` and `reader`, and of the two databases."""
    for role, password in passwords.items():
        if not admin.execute("SELECT FROM pg_roles WHERE rolname = %s", (role,)).rowcount:
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(role)))
        # Hashed here, so that not even a failed statement puts a password in the server's log.
        hashed = admin.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
        admin.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(sql.Identifier(role), hashed))

    for name in DATABASES:
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", (name,)).rowcount:
            admin.execute(sql.SQL("CREATE DATABASE {0} OWNER {0}").format(sql.Identifier(name)))
    admin.execute("REVOKE ALL ON DATABASE airflow, warehouse, postgres, template1 FROM PUBLIC")
    admin.execute("GRANT CONNECT ON DATABASE warehouse TO reader")

    with psycopg.connect(make_conninfo(admin_dsn, dbname="warehouse")) as warehouse:
        warehouse.execute("ALTER DEFAULT PRIVILEGES FOR ROLE warehouse GRANT USAGE ON SCHEMAS TO reader")
        warehouse.execute("ALTER DEFAULT PRIVILEGES FOR ROLE warehouse GRANT SELECT ON TABLES TO reader")
