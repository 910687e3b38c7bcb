"""The one-shot `init` service. When nothing has changed it ends in a moment, without importing Airflow."""

import hashlib
import os
import sys
import time
from importlib.metadata import distributions
from urllib.parse import urlsplit

import psycopg

from dropflow.errors import DropflowError
from dropflow.stack.databases import create_databases
from dropflow.warehouse import Connection, connect, migrate

_POSTGRES_WAIT_SECONDS = 120


def main() -> None:
    admin_dsn, warehouse_dsn = os.environ["DROPFLOW_POSTGRES_ADMIN"], os.environ["DROPFLOW_WAREHOUSE"]
    passwords = {
        "airflow": urlsplit(os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]).password or "",
        "warehouse": urlsplit(warehouse_dsn).password or "",
        "reader": os.environ["READER_PASSWORD"],
    }
    with _connect_when_up(admin_dsn) as admin:
        admin.execute("SELECT pg_advisory_lock(hashtext('dropflow init'))")
        stamp = _stamp(passwords)
        if _stored_stamp(admin) != stamp:
            create_databases(admin, admin_dsn, passwords)
            from dropflow.stack.metadata import prepare_airflow

            prepare_airflow(admin_password=os.environ["ADMIN_PASSWORD"], warehouse_dsn=warehouse_dsn)
            admin.execute(psycopg.sql.SQL("COMMENT ON DATABASE airflow IS {}").format(stamp))
    with connect(warehouse_dsn) as warehouse:
        migrate(warehouse)


def _connect_when_up(dsn: str) -> Connection:
    deadline = time.monotonic() + _POSTGRES_WAIT_SECONDS
    while True:
        try:
            return psycopg.connect(dsn, autocommit=True, connect_timeout=5)
        except psycopg.OperationalError as error:
            if time.monotonic() > deadline or "authentication failed" in str(error):
                raise DropflowError(f"Cannot log in to Postgres: {error}") from error
            time.sleep(0.3)


def _stamp(passwords: dict[str, str]) -> str:
    """Differs whenever the databases may need work."""
    versions = sorted(
        f"{found.name} {found.version}"
        for name in ("apache-airflow-core", "apache-airflow-providers-fab")
        for found in distributions(name=name)
    )
    return f"{', '.join(versions)}, logins {hashlib.sha256(repr(passwords).encode()).hexdigest()[:12]}"


def _stored_stamp(admin: Connection) -> str | None:
    query = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = 'airflow'"
    row = admin.execute(query).fetchone()
    return row[0] if row else None


if __name__ == "__main__":
    try:
        main()
    except DropflowError as problem:
        sys.exit(str(problem))
