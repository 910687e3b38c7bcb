"""Dropflow: drop a file, get rows.

The names for DAG authors are loaded on first use, so that the command line never imports Airflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dropflow.airflow.drop_task import DroppedFile as DroppedFile
    from dropflow.airflow.drop_task import drop_task as drop_task
    from dropflow.airflow.feed_dag import feed_dags as feed_dags
    from dropflow.airflow.feed_dag import table_asset as table_asset
    from dropflow.airflow.hand_over import HandOverSensor as HandOverSensor
    from dropflow.airflow.sensor import DropSensor as DropSensor
    from dropflow.errors import BadFile as BadFile
    from dropflow.feeds import data_dir as data_dir
    from dropflow.pipeline.moving_in import hand_over as hand_over

_HOMES = {
    "BadFile": "errors",
    "DroppedFile": "airflow.drop_task",
    "DropSensor": "airflow.sensor",
    "HandOverSensor": "airflow.hand_over",
    "data_dir": "feeds",
    "drop_task": "airflow.drop_task",
    "feed_dags": "airflow.feed_dag",
    "hand_over": "pipeline.moving_in",
    "table_asset": "airflow.feed_dag",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dropflow' has no attribute {name!r}")
    return getattr(import_module(f"dropflow.{_HOMES[name]}"), name)
