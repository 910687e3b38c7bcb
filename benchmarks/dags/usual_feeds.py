"""The baseline's feeds, as people usually write them: a sensor, a listing, and one mapped COPY a file."""

import json
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, get_parsing_context, task


@task
def list_files(feed: str) -> list[str]:
    return sorted(str(path) for path in Path("/data/feeds", feed).glob("*.csv"))


@task
def load(feed: str, path: str) -> None:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    PostgresHook("warehouse").copy_expert(f"COPY {feed} FROM STDIN (FORMAT csv, HEADER)", path)
    Path(path).rename(Path("/data/archive", feed, Path(path).name))


for feed, interval in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
    # A task does not pay for building the other feeds' DAGs.
    if get_parsing_context().dag_id in (None, f"feed_{feed}"):
        with DAG(
            f"feed_{feed}",
            schedule="@continuous",
            start_date=datetime(2026, 1, 1, tzinfo=UTC),
            max_active_runs=1,
        ):
            pattern = f"/data/feeds/{feed}/*.csv"
            wait = FileSensor(task_id="wait", filepath=pattern, poke_interval=interval, deferrable=True)
            paths = list_files(feed)
            wait >> paths
            load.partial(feed=feed).expand(path=paths)
