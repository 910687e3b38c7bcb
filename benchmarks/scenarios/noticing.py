"""How soon a change on disk shows in Airflow."""

import secrets
import time

from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side
from tests.support.stack import wait_until


def changes(side: Side, plan: Plan) -> Measurements:
    """From writing a new DAG file, editing it, and making a feed's folder, until Airflow has each."""
    for _ in range(plan.runs):
        dag_id = f"bench_{secrets.token_hex(3)}"
        yield "new_dag_seconds", _seconds_to_show(side, dag_id, "new")
        yield "edited_dag_seconds", _seconds_to_show(side, dag_id, "edited")
        (side.root / "dags" / f"{dag_id}.py").unlink()
        began = time.monotonic()
        with side.feeds(1):
            yield "new_feed_seconds", time.monotonic() - began


def _seconds_to_show(side: Side, dag_id: str, description: str) -> float:
    source = f"from airflow.sdk import DAG\n\ndag = DAG({dag_id!r}, description={description!r})\n"
    query = "SELECT 1 FROM dag WHERE dag_id = %s AND description = %s"
    began = time.monotonic()
    (side.root / "dags" / f"{dag_id}.py").write_text(source)
    wait_until(lambda: side.metadata(query, dag_id, description), f"the {description} DAG")
    return time.monotonic() - began
