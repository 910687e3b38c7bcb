"""Keeps a cluster that is away from stopping the scheduler, and Celery's tasks with it."""

import logging
from typing import Any

log = logging.getLogger(__name__)


class PodExecutor:
    """A handle on the scheduler's KubernetesExecutor. Make it before the scheduler starts.

    Whoever watches the cluster sets `cluster_answers`. While it is false, tasks wait in the executor.
    """

    def __init__(self) -> None:
        from airflow.providers.cncf.kubernetes.executors.kubernetes_executor import KubernetesExecutor

        self.cluster_answers = True
        self._executor: Any = None
        sync, handle_error = KubernetesExecutor.sync, KubernetesExecutor._handle_pod_publish_error

        def sync_if_cluster_answers(executor: Any) -> None:
            self._executor = executor
            if self.cluster_answers:
                try:
                    sync(executor)
                except _errors_of_the_cluster() as error:
                    log.warning("The cluster does not answer, so pods wait: %r", error)
                    self.cluster_answers = False

        def handle_error_and_end_the_batch(executor: Any, *arguments: Any) -> bool:
            handle_error(executor, *arguments)
            # Or the same pod is tried again at once, and each try can wait for a timeout.
            self.cluster_answers = False
            return True

        KubernetesExecutor.sync = sync_if_cluster_answers
        KubernetesExecutor._handle_pod_publish_error = handle_error_and_end_the_batch

    def has_made_all_pods(self) -> bool:
        """False while it holds a task whose pod it has yet to make, as when a quota is used up."""
        return self._executor is not None and self._executor.task_queue.empty()


def _errors_of_the_cluster() -> tuple[type[Exception], ...]:
    from kubernetes.client import ApiException
    from urllib3.exceptions import HTTPError

    return ApiException, HTTPError
