"""A throwaway Postgres server, run from the host's own programs."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

OWNER = "loader"


class Postgres:
    """A running server, reached through a socket in its own directory."""

    def __init__(self, directory: Path) -> None:
        self.admin_dsn = make_conninfo(host=str(directory), port=5432, user="postgres", dbname="postgres")
        self._numbers = itertools.count()

    def new_database(self) -> str:
        """The address of an empty database, as its owner, who like the stack's is no superuser."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.admin_dsn, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} OWNER {OWNER}")
        return make_conninfo(self.admin_dsn, user=OWNER, dbname=name)


@contextmanager
def running_postgres(*, fsync: bool = False) -> Iterator[Postgres]:
    """`fsync` matters only to measurements: tests kill clients, never the machine."""
    programs = _programs()
    with tempfile.TemporaryDirectory(prefix="dropflow-pg-") as directory:
        account = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(directory, nobody.pw_uid, nobody.pw_gid)
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, check=True, cwd=directory, stdout=subprocess.DEVNULL, **account)

        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-c listen_addresses='' -k {directory} -p 5432 -c fsync={'on' if fsync else 'off'}"
        run("pg_ctl", "--wait", "--log", f"{directory}/log", "--options", options, "start")
        try:
            server = Postgres(Path(directory))
            with psycopg.connect(server.admin_dsn, autocommit=True) as admin:
                admin.execute(f"CREATE ROLE {OWNER} LOGIN")
            yield server
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


def _programs() -> Path:
    """The directory of the Postgres on PATH, or else of the newest that Debian's packages installed."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    if installed := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(installed, key=lambda path: float(path.parts[-3])).parent
    raise RuntimeError("These tests need Postgres's server programs. On Debian: apt-get install postgresql")
