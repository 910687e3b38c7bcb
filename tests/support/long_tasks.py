"""Tasks with no retries that hold their slots until they are let go."""

import secrets
from collections import Counter
from contextlib import contextmanager

from tests.support.stack import wait_until

_DAG = """
import time

from airflow.sdk import DAG, task

from dropflow import data_dir

with DAG("NAME"):

    @task
    def hold(number):
        while not (data_dir() / "incoming" / "NAME.go").exists():
            time.sleep(0.5)

    hold.expand(number=list(range(COUNT)))
"""


class LongTasks:
    def __init__(self, stack, count):
        self._stack, self.dag_id = stack, f"long_{secrets.token_hex(3)}"
        stack.add_dag(self.dag_id, _DAG.replace("NAME", self.dag_id).replace("COUNT", str(count)))

    def start(self):
        self.run_id = self._stack.trigger(self.dag_id)

    def states(self):
        return Counter(self._stack.states(self.dag_id, self.run_id).values())

    def wait_for(self, **counts):
        wait_until(lambda: all(self.states()[state] >= count for state, count in counts.items()), str(counts))

    def let_go(self):
        (self._stack.data / "incoming" / f"{self.dag_id}.go").touch()

    def finish(self, timeout=180):
        self.let_go()
        return self._stack.finish(self.dag_id, self.run_id, timeout)


@contextmanager
def long_tasks(stack, count):
    tasks = LongTasks(stack, count)
    try:
        yield tasks
    finally:
        tasks.let_go()
        (stack.root / "dags" / f"{tasks.dag_id}.py").unlink()


def size_of(stack, setting):
    """A size that the stack has worked out, such as CELERY__WORKER_CONCURRENCY."""
    return int(stack.run("scripts/run", "printenv", f"AIRFLOW__{setting}").stdout)
