"""What is needed to explain a run once its stack has gone."""

import subprocess

import psycopg

from tests.faults.engine import inspect

_UNFINISHED = """
SELECT t.dag_id, r.state, task_id, map_index, t.state, 'try ' || try_number,
       'changed ' || date_trunc('second', now() - t.updated_at) || ' ago', t.id
FROM task_instance t JOIN dag_run r USING (dag_id, run_id)
WHERE r.state IN ('queued', 'running') AND t.state NOT IN ('success', 'failed', 'skipped', 'upstream_failed')
ORDER BY 1, 3, 4
"""
_BLOCKING = """
SELECT 'blocking session', datname, client_addr, state, now() - xact_start, left(query, 200)
FROM pg_stat_activity WHERE pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity)
"""
_EVENTS = """
SELECT dttm, dag_id, run_id, task_id, map_index, try_number, event, left(extra, 300) FROM log ORDER BY dttm
"""


def unfinished_tasks(stack):
    return "\n".join(filter(None, (_as_text(stack, _UNFINISHED), _as_text(stack, _BLOCKING))))


def save_logs(stack, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for container in stack.containers(stopped_too=True):
        with (folder / f"{inspect(container)['Name'].lstrip('/')}.log").open("w") as log:
            subprocess.run(["docker", "logs", "--timestamps", container], stdout=log, stderr=log)
    (folder / "task-events.log").write_text(_as_text(stack, _EVENTS))
    for worker in stack.containers("worker")[:1]:
        with (folder / "task-logs.tar").open("w") as archive:
            subprocess.run(["docker", "exec", worker, "tar", "-cC", "/opt/airflow", "logs"], stdout=archive)


def _as_text(stack, query):
    try:
        return "\n".join("    " + "  ".join(map(str, row)) for row in stack.metadata(query))
    except psycopg.Error as error:
        return f"    Airflow's database did not answer: {error}"
