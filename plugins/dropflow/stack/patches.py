"""The changes we make to Airflow's insides, for one version only. Any other version runs unpatched.

tests/stack/test_patches.py says of each when it can go.
"""

import logging
from typing import Any

import airflow

PATCHED_VERSION = "3.3.2"

log = logging.getLogger(__name__)


def apply(service: str) -> None:
    if airflow.__version__ != PATCHED_VERSION:
        log.warning("Dropflow's speed-ups are for Airflow %s, and are left out.", PATCHED_VERSION)
        return
    if service in ("celery", "scheduler"):  # under LocalExecutor the scheduler runs the tasks
        _free_slots_promptly()


def _free_slots_promptly() -> None:
    """With its task's sockets closed, the supervisor sleeps out a heartbeat interval, holding the slot."""
    from airflow.sdk.execution_time.supervisor import ActivitySubprocess

    service = ActivitySubprocess._service_subprocess

    def service_briefly(self: Any, max_wait_time: float, *args: Any, **kwargs: Any) -> Any:
        return service(self, max_wait_time if self._open_sockets else 0.01, *args, **kwargs)

    ActivitySubprocess._service_subprocess = service_briefly  # type: ignore[method-assign]
