"""Questions to Celery's broker, Redis or RabbitMQ, and to the workers behind it. None imports Airflow."""

import json
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu.exceptions import ChannelError, OperationalError

from dropflow.errors import DropflowError

# How the name begins of a worker that takes only the feeds' tasks.
FEED_WORKER = "feeds@"
_WORKERS_ANSWER_SECONDS = 2
_REDIS_TIMEOUTS = {"socket_timeout": 10, "socket_connect_timeout": 10}
_RABBITMQ_TIMEOUTS = {"read_timeout": 10, "write_timeout": 10}


def is_rabbitmq(broker_url: str) -> bool:
    return broker_url.startswith("amqp")


def name_of(broker_url: str) -> str:
    """In lower case, it is the name of its service."""
    return "RabbitMQ" if is_rabbitmq(broker_url) else "Redis"


def worker_slots(broker_url: str) -> list[int]:
    """The slots of each worker that answers, on this host or another, less those kept for the feeds."""
    with _connected(broker_url) as (workers, _):
        answers = workers.stats() or {}
    for_all = (answer for name, answer in answers.items() if not name.startswith(FEED_WORKER))
    return [answer["pool"]["max-concurrency"] for answer in for_all]


def held_by_workers(broker_url: str, celery_ids: Collection[str]) -> dict[str, set[str]]:
    """By the name of each worker that answers."""
    with _connected(broker_url) as (workers, _):
        return {name: _held(answer) for name, answer in (workers.query_task(*celery_ids) or {}).items()}


def _held(answer: Mapping[str, tuple[str, object]]) -> set[str]:
    """A worker that loses the broker drops the tasks that it has not begun, but lists them as "ready"."""
    return {celery_id for celery_id, (state, _) in answer.items() if state in ("active", "reserved")}


def still_waiting(broker_url: str, sent: Mapping[str, Set[str]]) -> set[str]:
    """Of the Celery ids sent to each queue, those that are still in it."""
    with _connected(broker_url) as (_, connection):
        if is_rabbitmq(broker_url):
            return {found for queue in sent for found in _waiting_in_rabbitmq(connection, queue, sent[queue])}
        lists = connection.default_channel.client.pipeline()
        for queue in sent:
            lists.lrange(queue, 0, -1)
        return {json.loads(message)["headers"]["id"] for queue in lists.execute() for message in queue}


def length_in_rabbitmq(connection: Any, queue: str) -> int:
    try:
        with connection.channel() as channel:
            return int(channel.queue_declare(queue, passive=True).message_count)
    except ChannelError:  # there is no such queue
        return 0


def _waiting_in_rabbitmq(connection: Any, queue: str, sent: Set[str]) -> Set[str]:
    """RabbitMQ shows a message only by lending it, so that is done only when the count falls short."""
    length = length_in_rabbitmq(connection, queue)
    if length >= len(sent):
        return sent
    with connection.channel() as channel:  # closing it puts each message back in its place
        messages = [channel.basic_get(queue) for _ in range(length)]
    return {message.headers["id"] for message in messages if message}


@contextmanager
def _connected(broker_url: str) -> Iterator[tuple[Any, Any]]:
    """Celery's way of asking all workers, and the connection that it uses."""
    options = _RABBITMQ_TIMEOUTS if is_rabbitmq(broker_url) else _REDIS_TIMEOUTS
    with Celery(broker=broker_url, set_as_current=False) as celery:
        celery.conf.control_queue_exclusive = is_rabbitmq(broker_url)
        # A pooled connection would outlive this call, and after a restart of RabbitMQ swallow the question.
        celery.control.mailbox.producer_pool = None
        with celery.connection_for_write(transport_options=options) as connection:
            try:
                connection.ensure_connection(max_retries=0)
                yield (
                    celery.control.inspect(timeout=_WORKERS_ANSWER_SECONDS, connection=connection),
                    connection,
                )
            except (OperationalError, *connection.connection_errors) as error:
                raise DropflowError(f"{name_of(broker_url)} does not answer: {error}") from error
