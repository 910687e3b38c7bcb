from unittest.mock import Mock

from celery.worker import control, state
from celery.worker.consumer import Consumer

from dropflow.airflow.internals.broker import _held


def test_a_task_that_a_worker_dropped_with_its_connection_is_no_longer_held():
    """With Celery's own bookkeeping, since a real worker is hard to cut off at just this moment."""
    begun, waiting = Mock(id="begun"), Mock(id="waiting")
    try:
        state.task_reserved(begun)
        state.task_accepted(begun)
        state.task_reserved(waiting)
        assert _held(control.query_task(None, ["begun", "waiting"])) == {"begun", "waiting"}
        Consumer.on_close(Mock(task_buckets={}))
        assert _held(control.query_task(None, ["begun", "waiting"])) == {"begun"}
    finally:
        state.reset_state()
