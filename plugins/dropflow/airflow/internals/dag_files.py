"""Imports a folder of DAG files as the DAG processor would."""

import os
from pathlib import Path

from airflow.dag_processing.dagbag import BundleDagBag
from airflow.sdk import DAG


def import_dags(folder: Path) -> tuple[dict[str, DAG], dict[str, str]]:
    """The DAGs by their ids, and the traceback of each file that does not import."""
    # So that a file's top level finds variables and connections in the database, with no API server to ask.
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
    bag = BundleDagBag(folder, bundle_path=folder, bundle_name="dags-folder")
    return dict(bag.dags), dict(bag.import_errors)
