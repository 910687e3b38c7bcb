"""Where workers note that a task has ended, on a stack with Redis."""

from celery.backends.redis import RedisBackend


class RedisResults(RedisBackend):  # type: ignore[misc]
    def on_task_call(self, producer: object, task_id: str) -> None:
        """Celery would subscribe to the result. Airflow polls, and never reads or ends the subscription."""
