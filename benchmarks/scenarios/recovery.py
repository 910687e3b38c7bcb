"""How soon work goes on after a crash."""

import time
from contextlib import closing

import psycopg

from benchmarks.drops import Drop, deliver
from benchmarks.rows import write_sample
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side
from tests.faults.engine import crash
from tests.support.stack import wait_until

_LOADS = """
    SELECT state, start_date FROM task_instance
    WHERE dag_id = %s AND task_id = 'load' AND try_number = %s AND start_date > to_timestamp(%s)
"""


def killed_worker(side: Side, plan: Plan) -> Measurements:
    """From killing the only worker in mid-load, until the load's second try starts."""
    with side.scratch() as folder, side.feeds(1) as [feed]:
        sample = write_sample(side.warehouse, folder, files=1, rows_each=100)
        for _ in range(plan.runs):
            drop = Drop(side, feed, sample)
            killed_at = _kill_in_mid_load(side, drop)
            deliver(drop)
            [(_, started)] = side.metadata(_LOADS, f"feed_{feed}", 2, killed_at)
            yield "seconds", started.timestamp() - killed_at


def _kill_in_mid_load(side: Side, drop: Drop) -> float:
    """Returns when. A lock on the ledger holds the commit back."""
    with closing(psycopg.connect(side.dsn())) as holder:
        holder.execute("LOCK dropflow.files IN SHARE MODE")
        drop.advance()
        wait_until(lambda: side.metadata(_LOADS, f"feed_{drop.feed}", 1, drop.dropped_at), "the load")
        killed_at = time.time()
        crash(*side.containers("worker"))
    return killed_at
