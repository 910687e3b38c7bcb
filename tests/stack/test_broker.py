from unittest.mock import Mock

import pytest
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


@pytest.mark.parametrize(
    ("queue", "answered", "is_enough"),
    [
        ("default", {"celery@one"}, True),
        ("default", {"celery@two", "feeds@one-7"}, False),
        ("dropflow_feeds", {"celery@one", "feeds@one-7"}, True),
        ("dropflow_feeds", {"celery@one", "feeds@one-two-7"}, False),
        ("dropflow_feeds", {"feeds@one-7"}, False),
        ("own", {"celery@one", "feeds@one-7"}, False),
    ],
)
def test_a_task_is_given_up_early_only_if_all_that_could_have_it_answered(queue, answered, is_enough):
    from dropflow.stack.watchdog import has_answered_for

    assert has_answered_for(Mock(celery_id="id", host="one", queue=queue), answered) is is_enough
