"""The two databases and their three logins. With RabbitMQ, Celery's results have one more of each."""

import os
import time
from urllib.parse import urlsplit

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from dropflow.errors import DropflowError
from dropflow.postgres import Connection

DATABASES = ("airflow", "warehouse")
# Not among those, because a backup has no use for it.
_RESULTS = "celery"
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
    passwords = {
        "airflow": urlsplit(os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]).password or "",
        "warehouse": urlsplit(os.environ["DROPFLOW_WAREHOUSE"]).password or "",
        "reader": os.environ["READER_PASSWORD"],
    }
    if celery := os.environ.get("CELERY_DB_PASSWORD"):
        passwords[_RESULTS] = celery
    return passwords


def create_databases(admin: Connection, admin_dsn: str, passwords: dict[str, str]) -> None:
    """Make what is missing of the roles, and of their databases."""
    for role, password in passwords.items():
        if not admin.execute("SELECT FROM pg_roles WHERE rolname = %s", (role,)).rowcount:
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(role)))
        # Hashed here, so that not even a failed statement puts a password in the server's log.
        hashed = admin.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
        admin.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(sql.Identifier(role), hashed))

    for name in sorted(passwords.keys() & {*DATABASES, _RESULTS}):
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", (name,)).rowcount:
            admin.execute(sql.SQL("CREATE DATABASE {0} OWNER {0}").format(sql.Identifier(name)))
    admin.execute("REVOKE ALL ON DATABASE airflow, warehouse, postgres, template1 FROM PUBLIC")
    admin.execute("GRANT CONNECT ON DATABASE warehouse TO reader")

    with psycopg.connect(make_conninfo(admin_dsn, dbname="warehouse")) as warehouse:
        warehouse.execute("ALTER DEFAULT PRIVILEGES FOR ROLE warehouse GRANT USAGE ON SCHEMAS TO reader")
        warehouse.execute("ALTER DEFAULT PRIVILEGES FOR ROLE warehouse GRANT SELECT ON TABLES TO reader")

    if _RESULTS in passwords:
        from dropflow.stack import results  # only such a stack pays for importing Celery

        admin.execute("REVOKE ALL ON DATABASE celery FROM PUBLIC")
        login = {"dbname": _RESULTS, "user": _RESULTS, "password": passwords[_RESULTS]}
        with psycopg.connect(make_conninfo(admin_dsn, **login)) as celery:
            results.create_table(celery)
