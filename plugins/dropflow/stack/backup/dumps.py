"""Postgres's roles and the two databases, out and back in, through its own programs."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from dropflow.airflow.internals.database import end_running_jobs
from dropflow.errors import DropflowError
from dropflow.stack.backup.archive import Writer
from dropflow.stack.databases import DATABASES, connect_when_up

_ROLES = "databases/roles.sql"
NAMES = (_ROLES, *(f"databases/{database}.dump" for database in DATABASES))
_SUPERUSER = re.compile(rb"^ALTER ROLE postgres WITH .*\n", re.MULTILINE)
_LOCK_WAIT = "10min"


def dump(writer: Writer, admin_dsn: str, scratch: Path) -> dict[str, int]:
    """Airflow's database goes first, so that no task is recorded as done whose rows are missing."""

    def add(name: str, *command: str) -> None:
        with TemporaryFile(dir=scratch) as file:
            _run(admin_dsn, *command, output=file)
            file.seek(0)
            places[name] = writer.add(name, os.fstat(file.fileno()), file)

    places: dict[str, int] = {}
    add(_ROLES, "pg_dumpall", "--roles-only")
    for database in DATABASES:
        with _tables_held_in_shape(make_conninfo(admin_dsn, dbname=database)):
            options = "--format=custom", "--compress=1", f"--lock-wait-timeout={_LOCK_WAIT}"
            add(f"databases/{database}.dump", "pg_dump", *options, database)
    return places


@contextmanager
def _tables_held_in_shape(dsn: str) -> Iterator[None]:
    """pg_dump takes its snapshot before its locks, and would see a table retyped in between as empty."""
    with psycopg.connect(dsn, options=f"-c lock_timeout={_LOCK_WAIT}") as connection:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        tables = [sql.Identifier("public", name) for (name,) in connection.execute(query)]
        if tables:
            connection.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(sql.SQL(", ").join(tables)))
        yield


def load(unpacked: Path, admin_dsn: str) -> None:
    """Fill a new, empty server. Its superuser gets the backup's password last, since we log in as it."""
    connect_when_up(admin_dsn).close()
    roles = (unpacked / _ROLES).read_bytes().replace(b"CREATE ROLE postgres;\n", b"")
    run_sql = "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "postgres"
    _run(admin_dsn, *run_sql, given=_SUPERUSER.sub(b"", roles))
    for database in DATABASES:
        file = unpacked / "databases" / f"{database}.dump"
        _run(admin_dsn, "pg_restore", "--create", "--exit-on-error", "--dbname=postgres", str(file))
        _run(admin_dsn, "vacuumdb", "--analyze-only", database)
    with psycopg.connect(make_conninfo(admin_dsn, dbname="airflow")) as airflow:
        end_running_jobs(airflow)
    _run(admin_dsn, *run_sql, given=b"".join(_SUPERUSER.findall(roles)))


def load_into(admin_dsn: str, database: str, dump: Path) -> None:
    """Fill one empty database, for the role of its name."""
    options = "--exit-on-error", "--no-owner", "--no-privileges", f"--role={database}"
    _run(admin_dsn, "pg_restore", *options, f"--dbname={database}", str(dump))


def _run(dsn: str, *command: str, output: IO[bytes] | int = subprocess.DEVNULL, given: bytes = b"") -> None:
    """The login goes in the environment, out of the process list."""
    login = conninfo_to_dict(dsn)
    environment = {f"PG{name.upper()}": str(login[name]) for name in ("host", "port", "user", "password")}
    # The server's own programs, because older ones refuse it.
    if programs := os.environ.get("DROPFLOW_POSTGRES_PROGRAMS"):
        environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "LD_LIBRARY_PATH": programs}
    done = subprocess.run(
        command, env=os.environ | environment, input=given, stdout=output, stderr=subprocess.PIPE, check=False
    )
    if done.returncode:
        raise DropflowError(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()}")
