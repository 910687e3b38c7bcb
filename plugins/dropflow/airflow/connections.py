"""The warehouse's address, from Airflow's connections."""

from airflow.sdk import Connection

WAREHOUSE_CONNECTION = "warehouse"


def warehouse_dsn() -> str:
    from psycopg.conninfo import make_conninfo

    stored = Connection.get(WAREHOUSE_CONNECTION)
    return make_conninfo(
        host=stored.host,
        port=stored.port,
        dbname=stored.schema,
        user=stored.login,
        password=stored.password,
        sslmode=stored.extra_dejson.get("sslmode"),
    )
