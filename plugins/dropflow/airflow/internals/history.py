"""Deletes Airflow's old history.

Not `airflow db clean`, which goes by start date alone: it deletes runs and triggers that are still waiting,
and its DAGs can cascade into a foreign key that aborts it. Here whole finished runs go, children first.
"""

from collections.abc import Callable, Sequence

from dropflow.airflow.internals import gate
from dropflow.errors import DropflowError
from dropflow.postgres import Connection

# A DAG's id and its run's id.
Run = tuple[str, str]

_BATCH = 1000
# A quiet feed keeps this many runs, however busy the others are.
_LATEST_OF_EACH_FEED = 3
_OLD = "now() - make_interval(days => %(days)s)"
_UNFINISHED = "state NOT IN ('success', 'failed')"
_NO_CONSUMER = """
    NOT EXISTS (SELECT FROM dagrun_asset_event WHERE event_id = old.id)
    AND NOT EXISTS (SELECT FROM asset_dag_run_queue WHERE asset_id = old.asset_id)"""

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
    "asset_event": f"timestamp < {_OLD} AND {_NO_CONSUMER}",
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

# By run type too, so that the latest scheduled run stays.
_SURPLUS_RUNS = f"""
    SELECT id FROM (
        SELECT id, row_number() OVER (ORDER BY end_date DESC NULLS LAST) AS of_all,
               row_number() OVER (PARTITION BY dag_id, run_type ORDER BY run_after DESC) AS of_its_feed
        FROM dag_run WHERE dag_id = ANY (%(dag_ids)s) AND state = 'success'
    ) AS ranked WHERE of_all > %(keep)s AND of_its_feed > {_LATEST_OF_EACH_FEED} ORDER BY id
"""
# A run may have been cleared since it was chosen.
_LOCK_RUNS = """
    SELECT id, dag_id, run_id FROM dag_run WHERE id = ANY (%s) AND state = 'success' FOR UPDATE SKIP LOCKED
"""
_DELETE_RUNS = (
    "DELETE FROM log WHERE (dag_id, run_id) IN (SELECT dag_id, run_id FROM dag_run WHERE id = ANY (%s))",
    "DELETE FROM dag_run WHERE id = ANY (%s)",
)
_EVENT_OF_NO_RUN = f"""
    source_dag_id = ANY (%(dag_ids)s) AND {_NO_CONSUMER}
    AND NOT EXISTS (SELECT FROM dag_run WHERE (dag_id, run_id) = (old.source_dag_id, old.source_run_id))"""


def prune_history(airflow: Connection, days: int) -> int:
    _require_known_tables()
    return sum(_delete(airflow, table, condition, days=days) for table, condition in _HISTORY.items())


def prune_feed_runs(
    airflow: Connection, dag_ids: Sequence[str], keep: int, delete_logs: Callable[[list[Run]], None]
) -> int:
    """Delete the successful runs of these DAGs, but for the newest `keep` of them all.

    :param delete_logs: called before the rows go, so that after a crash the rows still lead to the logs.
    """
    _require_known_tables()
    surplus = [row for (row,) in airflow.execute(_SURPLUS_RUNS, {"dag_ids": list(dag_ids), "keep": keep})]
    total = 0
    for start in range(0, len(surplus), _BATCH):
        with airflow.transaction():
            locked = airflow.execute(_LOCK_RUNS, (surplus[start : start + _BATCH],)).fetchall()
            delete_logs([(dag_id, run_id) for _, dag_id, run_id in locked])
            for statement in _DELETE_RUNS:
                total += airflow.execute(statement, ([row for row, _, _ in locked],)).rowcount
    return total + _delete(airflow, "asset_event", _EVENT_OF_NO_RUN, dag_ids=list(dag_ids))


def unfinished_runs(airflow: Connection) -> list[Run]:
    return airflow.execute(f"SELECT dag_id, run_id FROM dag_run WHERE {_UNFINISHED}").fetchall()


def _require_known_tables() -> None:
    if not gate.knows_tables():
        raise DropflowError(f"This Dropflow does not know the tables of Airflow {gate.installed_version()}.")


def _delete(airflow: Connection, table: str, condition: str, **values: object) -> int:
    """In small transactions that pass over locked rows, so that the scheduler never waits long."""
    query = f"""
        DELETE FROM {table} WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM {table} AS old WHERE {condition} LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
        ))"""
    total = 0
    while deleted := airflow.execute(query, values).rowcount:
        total += deleted
    return total
