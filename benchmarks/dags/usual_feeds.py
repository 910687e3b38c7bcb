"""The baseline's feeds. People usually write a sensor, a listing, and one mapped COPY for each file.

A tuned feed has a sensor and one task, which copies all files in one transaction.
"""

import json
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, get_parsing_context, task


def waiting_in(feed: str) -> list[Path]:
    return sorted(Path("/data/feeds", feed).glob("*.csv"))


@task
def list_files(feed: str) -> list[str]:
    return list(map(str, waiting_in(feed)))


@task
def load(feed: str, path: str) -> None:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    PostgresHook("warehouse").copy_expert(f"COPY {feed} FROM STDIN (FORMAT csv, HEADER)", path)
    Path(path).rename(Path("/data/archive", feed, Path(path).name))


@task
def load_all(feed: str) -> None:
    import psycopg
    from airflow.sdk import Connection

    paths, to = waiting_in(feed), Connection.get("warehouse")
    address = f"postgresql://{to.login}:{to.password}@{to.host}:{to.port}/{to.schema}"
    with psycopg.connect(address) as warehouse:
        for path in paths:
            with warehouse.cursor().copy(f"COPY {feed} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
    for path in paths:
        path.rename(Path("/data/archive", feed, path.name))


for feed, (interval, is_tuned) in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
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
            if is_tuned:
                wait >> load_all(feed)
            else:
                paths = list_files(feed)
                wait >> paths
                load.partial(feed=feed).expand(path=paths)
