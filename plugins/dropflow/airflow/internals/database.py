"""Airflow's own database, reached without importing Airflow."""

import os
import zlib

import psycopg

from dropflow.postgres import Connection

# Airflow's name for the pool of a task that names none, and the size that Dropflow 0.1.0 gave it.
DEFAULT_POOL = "default_pool"
_FIRST_SIZE = 512
_SIZED_BY_US = "Sized by make up, to "

# The names under which Dropflow 0.1.0 stored its trigger, and today's.
_OLD_TRIGGER = "dropflow.adapters.trigger.DropTrigger"
_TRIGGER = "dropflow.airflow.trigger.DropTrigger"


def connect_to_airflow() -> Connection:
    dsn = os.environ["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].replace("+psycopg2", "")
    return psycopg.connect(dsn, autocommit=True, connect_timeout=10)


def size_pool(airflow: Connection, name: str, slots: int) -> None:
    """Make the pool or set its size. A size that the user has chosen since stays."""
    airflow.execute(
        """INSERT INTO slot_pool AS old (pool, slots, description, include_deferred)
           VALUES (%(name)s, %(slots)s, %(note)s, false)
           ON CONFLICT (pool) DO UPDATE SET slots = excluded.slots, description = excluded.description
           WHERE old.description = %(prefix)s || old.slots
              OR (old.description = 'Default pool' AND old.slots = %(first)s)""",
        {
            "name": name,
            "slots": slots,
            "note": f"{_SIZED_BY_US}{slots}",
            "prefix": _SIZED_BY_US,
            "first": _FIRST_SIZE,
        },
    )


def rename_stored_triggers(airflow: Connection) -> None:
    """Waiting sensors, and the stored DAGs that start new ones, name their trigger's class by its path."""
    names = {"old": _OLD_TRIGGER, "new": _TRIGGER}
    with airflow.transaction():
        airflow.execute("UPDATE trigger SET classpath = %(new)s WHERE classpath = %(old)s", names)
        airflow.execute(
            """UPDATE serialized_dag SET data = replace(data::text, %(old)s, %(new)s)::jsonb
               WHERE strpos(data::text, %(old)s) > 0""",
            names,
        )
        # With [core] compress_serialized_dags.
        query = "SELECT id, data_compressed FROM serialized_dag WHERE data_compressed IS NOT NULL"
        for row, packed in airflow.execute(query).fetchall():
            if _OLD_TRIGGER.encode() in (text := zlib.decompress(packed)):
                renamed = zlib.compress(text.replace(_OLD_TRIGGER.encode(), _TRIGGER.encode()))
                airflow.execute(
                    "UPDATE serialized_dag SET data_compressed = %s WHERE id = %s", (renamed, row)
                )


def end_running_jobs(airflow: Connection) -> None:
    """After a restore those processes are gone, so their tasks and triggers need not wait for a heartbeat."""
    airflow.execute("UPDATE job SET state = 'failed', end_date = now() WHERE state = 'running'")


def waiting_triggers(airflow: Connection) -> dict[str, int]:
    """How many stored triggers there are of each class."""
    return dict(airflow.execute("SELECT classpath, count(*) FROM trigger GROUP BY 1").fetchall())
