"""Airflow's command line as a service's main program."""

import sys
from contextlib import suppress
from importlib import import_module

# Each task is a fresh fork of the worker, and would otherwise import these again.
_NEEDED_BY_TASKS = (
    "airflow.dag_processing.dagbag",
    "airflow.providers.celery.cli.celery_command",
    "airflow.providers.standard.operators.empty",
    "airflow.providers.standard.decorators.python",
    "airflow.providers.standard.sensors.filesystem",
    "airflow.sdk.definitions.asset.metadata",
    "airflow.sdk.execution_time.cache",
    "airflow.sdk.execution_time.task_runner",
    "airflow.sdk.execution_time.supervisor",
    "airflow.sdk.serde",
    "airflow.version",
    "celery.apps.worker",
    "celery.bin.celery",
    "celery.concurrency.prefork",
    "kombu.transport.redis",
)


def preload_for_tasks() -> None:
    from airflow.sdk.listener import get_listener_manager

    for module in _NEEDED_BY_TASKS:
        with suppress(ModuleNotFoundError):  # another version of Airflow is then only slower
            import_module(module)
    import_module("airflow.__main__")
    # What Celery has a worker import, done now so that the feeds' worker shares it.
    import_module("airflow.providers.celery.executors.celery_executor_utils").on_celery_import_modules()
    get_listener_manager()  # loads the plugins


def run_airflow(arguments: list[str]) -> None:
    from airflow.__main__ import main

    sys.argv[1:] = arguments
    main()
