"""The DAGs that someone should look at."""

from dropflow.postgres import Connection

_FAILED = """
    SELECT dag_id FROM dag WHERE NOT is_stale AND NOT is_paused AND 'failed' = (
        SELECT state FROM dag_run WHERE dag_id = dag.dag_id AND state IN ('success', 'failed')
        ORDER BY id DESC LIMIT 1
    )
    UNION SELECT dag_id FROM dag_run WHERE state = 'failed' AND end_date > now() - make_interval(secs => %s)
"""


def dags_with_failed_runs(airflow: Connection, within_seconds: float) -> set[str]:
    """Those whose latest finished run failed, and those with a failure too recent to have been told."""
    return {dag_id for (dag_id,) in airflow.execute(_FAILED, (within_seconds,))}
