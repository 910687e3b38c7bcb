"""The warehouses' addresses, from Airflow's connections."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from dropflow.errors import SettingsError

if TYPE_CHECKING:
    from dropflow.ledger.warehouses import Warehouses

_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")


def open_warehouses() -> "Warehouses":
    """For tasks and the Drops page."""
    from dropflow.ledger.warehouses import Warehouses  # parsing the DAGs needs no Postgres client

    def dsn_of(name: str) -> str:
        try:
            return dsn_from(name, Connection.get(name))
        except AirflowNotFoundException:
            return dsn_from(name, None)

    return Warehouses(dsn_of)


def dsn_from(name: str, stored: Any) -> str:
    from psycopg.conninfo import make_conninfo

    if stored is None:
        raise SettingsError(f"Airflow has no connection '{name}'. Add it, as a Postgres connection.")
    options = {key: stored.extra_dejson.get(key) for key in _OPTIONS}
    return make_conninfo(
        host=stored.host,
        port=stored.port,
        dbname=stored.schema,
        user=stored.login,
        password=stored.password,
        **options,
    )
