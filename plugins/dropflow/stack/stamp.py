"""The comment on Airflow's database that says which packages last prepared it, and with which logins."""

import hashlib
import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from packaging.version import Version
from psycopg import sql

from dropflow.errors import DropflowError
from dropflow.postgres import Connection

_TEXT = re.compile(r"apache-airflow-core (\S+), apache-airflow-providers-fab (\S+), logins (\S+)")


@dataclass(frozen=True)
class Stamp:
    """`airflow` and `fab` are the versions of the two packages that own tables in the database."""

    airflow: str
    fab: str
    logins: str = ""

    @classmethod
    def installed(cls, *logins: str) -> Self:
        digest = hashlib.sha256(repr(logins).encode()).hexdigest()[:12]
        return cls(version("apache-airflow-core"), version("apache-airflow-providers-fab"), digest)

    @classmethod
    def stored(cls, admin: Connection) -> Self | None:
        query = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = 'airflow'"
        row = admin.execute(query).fetchone()
        found = _TEXT.fullmatch(row[0] or "") if row else None
        return cls(*found.groups()) if found else None

    def store(self, admin: Connection) -> None:
        text = f"apache-airflow-core {self.airflow}, apache-airflow-providers-fab {self.fab}"
        admin.execute(sql.SQL("COMMENT ON DATABASE airflow IS {}").format(f"{text}, logins {self.logins}"))

    def has_versions_of(self, other: "Stamp") -> bool:
        return (self.airflow, self.fab) == (other.airflow, other.fab)

    def refuse_if_newer_than_installed(self, *, otherwise: str) -> None:
        here = self.installed()
        if Version(self.airflow) > Version(here.airflow):
            raise DropflowError(
                f"The data is from Airflow {self.airflow}, and this is the older {here.airflow}. Nothing was "
                f"changed.\nSet AIRFLOW_VERSION={self.airflow} in .env and run `make lock`, or {otherwise}"
            )
        if Version(self.fab) > Version(here.fab):
            raise DropflowError(
                f"The logins are from apache-airflow-providers-fab {self.fab}, and this is the older "
                f"{here.fab}. Nothing was changed.\nPin {self.fab} in requirements/stack.in and run "
                f"`make lock`, or {otherwise}"
            )
