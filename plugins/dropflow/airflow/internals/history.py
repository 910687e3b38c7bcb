"""Deletes Airflow's old history.

Not `airflow db clean`, which goes by start date alone: it deletes runs and triggers that are still waiting,
and its DAGs can cascade into a foreign key that aborts it. Here whole finished runs go, children first.
"""

from dropflow.airflow.internals import gate
from dropflow.errors import DropflowError
from dropflow.postgres import Connection

_BATCH = 1000
_OLD = "now() - make_interval(days => %(days)s)"
_UNFINISHED = "state NOT IN ('success', 'failed')"

# Which rows of each table can go. A run takes its task instances, XComs and notes along.
_HISTORY = {
    # The scheduler works out a DAG's next run from its latest scheduled one.
    "dag_run": f"""
        NOT ({_UNFINISHED}) AND coalesce(end_date, run_after) < {_OLD}
        AND (run_type <> 'scheduled' OR EXISTS (
            SELECT FROM dag_run AS later
            WHERE later.dag_id = old.dag_id AND later.run_type = 'scheduled'
              AND later.run_after > old.run_after
        ))""",
    "dag_version": f"""
        created_at < {_OLD}
        AND version_number < (SELECT max(version_number) FROM dag_version WHERE dag_id = old.dag_id)
        AND NOT EXISTS (SELECT FROM task_instance WHERE dag_version_id = old.id)
        AND NOT EXISTS (SELECT FROM dag_run WHERE created_dag_version_id = old.id)""",
    "asset_event": f"""
        timestamp < {_OLD}
        AND NOT EXISTS (SELECT FROM dagrun_asset_event WHERE event_id = old.id)
        AND NOT EXISTS (SELECT FROM asset_dag_run_queue WHERE asset_id = old.asset_id)""",
    "log": f"""
        dttm < {_OLD}
        AND NOT EXISTS (SELECT FROM dag_run WHERE (dag_id, run_id) = (old.dag_id, old.run_id))""",
    "callback": f"""
        created_at < {_OLD} AND state IN ('success', 'failed', 'scheduled')
        AND NOT EXISTS (SELECT FROM deadline WHERE callback_id = old.id)""",
    "job": f"latest_heartbeat < {_OLD}",
    "session": f"expiry < {_OLD}",
    "revoked_token": f"exp < {_OLD}",
}


def prune_history(airflow: Connection, days: int) -> int:
    """In small transactions that pass over locked rows, so that the scheduler never waits long."""
    if not gate.knows_tables():
        raise DropflowError(f"This Dropflow does not know the tables of Airflow {gate.installed_version()}.")
    total = 0
    for table, condition in _HISTORY.items():
        query = f"""
            DELETE FROM {table} WHERE ctid = ANY (ARRAY (
                SELECT ctid FROM {table} AS old WHERE {condition} LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
            ))"""
        while deleted := airflow.execute(query, {"days": days}).rowcount:
            total += deleted
    return total


def unfinished_runs(airflow: Connection) -> list[tuple[str, str]]:
    """The DAG's id and the run's id of each."""
    return airflow.execute(f"SELECT dag_id, run_id FROM dag_run WHERE {_UNFINISHED}").fetchall()
