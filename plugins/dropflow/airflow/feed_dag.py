"""One DAG for each feed: wait, load, announce."""

import logging
import os
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, conf, get_current_context, get_parsing_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from dropflow.airflow.batch import LABEL_TEMPLATE, Batch, label_task
from dropflow.airflow.connections import open_warehouses
from dropflow.airflow.sensor import DropSensor, fan_out
from dropflow.errors import DropflowError
from dropflow.feeds import DAG_PREFIX, DAG_TAG, LOAD_TASK, WAIT_TASK, Feed, feed_of_plain_dag, known_feeds
from dropflow.store import bucket_of_store

log = logging.getLogger(__name__)

# Batches from here on are bulk work, and give the processor to anything that someone is waiting for.
_BULK_FILES = 200

_DOC = """
Loads each file from this feed's folder under `data/feeds/`, or from its `source`, into its table.

| Task | Does | When it is red |
|---|---|---|
| `wait` | Sits deferred until files are whole, then claims them. | The source, the store or the settings \
file needs fixing; the log says how. Files wait meanwhile. |
| `load` | One mapped task for each file, or for each batch of many. | A file was quarantined; the log and \
the Drops page give the reason. The other files loaded. |
| `announce` | Emits the table's Asset event if rows came. | The warehouse was away for too long. |

A red run does not stop the feed: the next one starts at once. Pause the DAG to make files wait.
"""


def table_asset(feed: str) -> Asset:
    """The Asset that gets an event after each run that loaded into the feed's table."""
    return Asset(name=f"warehouse.{quote(feed, safe='')}", group="table")


def feed_dags() -> list[DAG]:
    """Build the feeds' DAGs. A worker builds only the one whose task it is about to run."""
    wanted = get_parsing_context().dag_id
    feed = feed_of_plain_dag(wanted) if wanted else None
    if feed and (bucket_of_store() or feed.folder.places.waiting.is_dir()):
        return [feed_dag(feed)]
    feeds = _feeds_with_no_disk() if wanted and bucket_of_store() else known_feeds()
    return [feed_dag(feed) for feed in feeds if wanted in (None, feed.dag_id)]


def _feeds_with_no_disk() -> list[Feed]:
    from dropflow.ledger.shared_settings import feed_names

    with open_warehouses() as warehouses:
        return list(map(Feed, feed_names(warehouses.main)))


def feed_dag(feed: Feed) -> DAG:
    with DAG(
        feed.dag_id,
        dag_display_name=DAG_PREFIX + feed.name,
        schedule="@continuous",
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={DAG_TAG},
        doc_md=_DOC,
        default_args={"retries": 5, "retry_delay": timedelta(seconds=3), **_lane()},
    ) as dag:
        # A quiet feed starts a fresh run each day, so that no run outlives the history that is kept.
        wait = DropSensor(task_id=WAIT_TASK, feed=feed.name, timeout=timedelta(days=1), soft_fail=True)

        # The name is in the closure and not an argument, which Airflow would render as a template.
        @task(
            task_id=LOAD_TASK,
            map_index_template=LABEL_TEMPLATE,
            max_active_tis_per_dag=fan_out(),
            do_xcom_push=False,
        )
        def load(batch: Batch) -> None:
            _load(feed, batch)

        @task(outlets=[table_asset(feed.name)], trigger_rule="all_done", do_xcom_push=False)
        def announce() -> None:
            _announce(feed)

        # A run takes its colour from its last tasks, and `announce` is green after a quarantine too.
        load.expand(batch=wait.output) >> [announce(), EmptyOperator(task_id="all_loaded")]
    return dag


def _lane() -> dict[str, Any]:
    """Where the stack keeps slots for feeds, their queue and pool. Elsewhere, nothing."""
    lane = conf.get("dropflow", "feed_lane", fallback="")
    return {"queue": lane, "pool": lane, "priority_weight": 1000, "weight_rule": "absolute"} if lane else {}


def _load(feed: Feed, batch: Batch) -> None:
    # Here and not at the top, so that parsing the DAGs does not load Arrow.
    from dropflow.pipeline.loading import Origin, load_batch
    from dropflow.pipeline.sharing import for_task

    label_task(batch)
    if len(batch["keys"]) >= _BULK_FILES:
        os.nice(10)
    instance = get_current_context()["ti"]
    origin = Origin(instance.dag_id, instance.run_id, instance.map_index)
    try:
        with open_warehouses() as warehouses:
            entries = load_batch(for_task(warehouses, feed), batch["keys"], warehouses, origin)
    except DropflowError as error:
        raise AirflowFailException(str(error)) from None
    # One record: a line for each of thousands of files would cost more than loading them.
    log.info("\n".join(f"{e.name}: {e.state}, {e.reason or f'{e.rows} rows'}" for e in entries))
    if bad := [entry for entry in entries if entry.state == "quarantined" and not entry.superseded_by]:
        raise AirflowFailException(
            f"Quarantined {len(bad)} of {len(entries)} files. {bad[0].name}: {bad[0].reason}"
        )


def _announce(feed: Feed) -> None:
    from dropflow.ledger.reports import loaded_in_run

    context = get_current_context()
    with open_warehouses() as warehouses:
        files, rows = loaded_in_run(warehouses.of_feed(feed.name), feed.name, context["run_id"])
    if not files:
        raise AirflowSkipException("This run loaded no file.")
    context["outlet_events"][table_asset(feed.name)].extra = {
        "files": files,
        "rows": rows,
        "change": "loaded",
        "run_id": context["run_id"],
    }
