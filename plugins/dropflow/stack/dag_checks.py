"""What `make test-dags` adds to a project's tests: the fixture `dags`, and a check that all files import."""

import os
from functools import cache
from pathlib import Path

import pytest
from airflow.sdk import DAG

from dropflow.airflow.internals.dag_files import import_dags


@cache
def _imported() -> tuple[dict[str, DAG], dict[str, str]]:
    return import_dags(Path(os.environ["AIRFLOW_HOME"], "dags"))


@pytest.fixture(scope="session")
def dags() -> dict[str, DAG]:
    """The project's DAGs, by their ids."""
    return _imported()[0]


def test_every_dag_file_imports() -> None:
    if errors := _imported()[1]:
        pytest.fail("\n".join(f"dags/{name}:\n{trace}" for name, trace in errors.items()), pytrace=False)
