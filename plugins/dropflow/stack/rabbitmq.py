"""Celery's settings on RabbitMQ, on top of Airflow's. `[celery] celery_config_options` names them."""

from typing import Any

from airflow.providers.celery.executors.default_celery import DEFAULT_CELERY_CONFIG
from kombu.entity import Exchange, Queue

from dropflow.stack.settings import FEED_LANE

# A worker acknowledges a task when it ends, and by default RabbitMQ waits only 30 minutes for that.
_LONGEST_TASK_MS = 30 * 86_400_000

CELERY_CONFIG: dict[str, Any] = DEFAULT_CELERY_CONFIG | {
    "task_queues": [
        Queue(name, Exchange(name), name, queue_arguments={"x-consumer-timeout": _LONGEST_TASK_MS})
        for name in (DEFAULT_CELERY_CONFIG["task_default_queue"], FEED_LANE)
    ],
    # On any other queue that timeout closes the worker's channel. It must connect again, and not stop.
    "broker_channel_error_retry": True,
    # RabbitMQ 4.3 denies queues that are neither durable nor exclusive.
    "control_queue_exclusive": True,
    "event_queue_exclusive": True,
    # It also fixes a consumer's limit at its start, so one that was lowered would never rise again.
    "worker_enable_prefetch_count_reduction": False,
    # Or a task that is sent just after RabbitMQ has restarted is lost without an error.
    "broker_transport_options": {"confirm_publish": True},
    # Until it misses two of these, RabbitMQ goes on handing tasks to a worker that is cut off.
    "broker_heartbeat": 30,
    # Airflow does nothing with that state, and each one costs a connection to Postgres.
    "task_track_started": False,
}
