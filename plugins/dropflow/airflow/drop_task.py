"""Maps a user's own function over the files that a DropSensor claimed."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import get_current_context, serde, task
from airflow.sdk.exceptions import AirflowFailException

from dropflow.airflow.batch import LABEL_TEMPLATE, Batch, label_task
from dropflow.errors import BadFile
from dropflow.feeds import data_dir
from dropflow.files.places import Places
from dropflow.store import Store, StoredFile, store_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DroppedFile:
    """One dropped file.

    :param path: where to read it. Write nothing in its folder, which moves or goes with it.
    :param name: the name it was dropped under, relative to the watched folder.
    :param key: the same on every try at this drop, and different for every other drop.
    """

    path: Path
    name: str
    key: str


def drop_task(**task_arguments: Any) -> Callable[[Callable[[DroppedFile], Any]], Any]:
    """Like `@task`, for a function of one `DroppedFile`. Use it as `f.expand(batch=sensor.output)`.

    The function is called at least once for each file. When it returns, the file is archived. When it raises
    `BadFile`, or anything else on the task's last try, the file is quarantined with that reason.
    The task returns a list with a result for each file of its batch, whichever try handled the file.
    """

    def decorate(function: Callable[[DroppedFile], Any]) -> Any:
        def handle(batch: Batch) -> list[Any]:
            return _handle_batch(function, batch)

        defaults: dict[str, Any] = {
            "task_id": function.__name__,
            "doc_md": function.__doc__,
            "map_index_template": LABEL_TEMPLATE,
            "retries": 3,
            "retry_delay": timedelta(seconds=5),
        }
        return task(**(defaults | task_arguments))(handle)

    return decorate


def _handle_batch(function: Callable[[DroppedFile], Any], batch: Batch) -> list[Any]:
    label_task(batch)
    instance = get_current_context()["ti"]
    last_try = instance.try_number > instance.max_tries
    store = store_for(Places.of(data_dir(), batch["folder"]))
    results, to_retry = {}, None
    for file in store.claimed_among(batch["keys"]):
        try:
            results[file.key] = _call(function, store, file, last_try=last_try)
        except BadFile as error:
            store.quarantine(file, str(error))
            log.error("Quarantined %s: %s", file.name, error)
        except _TryAgain as failure:
            to_retry = failure.__cause__
        else:
            store.archive(file)
    if to_retry:
        raise to_retry
    if quarantined := sum(store.quarantined(key) is not None for key in batch["keys"] if key not in results):
        raise AirflowFailException(f"Files put in {store.where('quarantine')}: {quarantined}.")
    return [results[key] if key in results else _earlier_result(store, key) for key in batch["keys"]]


class _TryAgain(Exception):
    """The user's function failed, and the task has tries left."""


def _call(function: Callable[[DroppedFile], Any], store: Store, file: StoredFile, *, last_try: bool) -> Any:
    # Outside the `try`: that the disk is too full for an attempt is no fault of the file's.
    with store.attempt(file), file.on_disk() as path:
        try:
            result = function(DroppedFile(path, file.name, file.key))
        except BadFile:
            raise
        except Exception as error:
            log.exception("Could not handle %s", file.name)
            raise (BadFile(f"{type(error).__name__}: {error}") if last_try else _TryAgain()) from error
    if result is not None:
        with suppress(TypeError, ValueError):  # then no XCom can hold it either, and Airflow says so
            store.keep_result(file, json.dumps(serde.serialize(result)))
    return result


def _earlier_result(store: Store, key: str) -> Any:
    if not (file := store.archived(key)):
        store.explain_absence()
    text = file and store.kept_result(file)
    return serde.deserialize(json.loads(text)) if text else None
