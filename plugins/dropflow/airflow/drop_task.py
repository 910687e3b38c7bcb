"""Maps a user's own function over the files that a DropSensor claimed."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from dropflow.airflow.batch import LABEL_TEMPLATE, Batch, label_task
from dropflow.errors import BadFile
from dropflow.feeds import data_dir
from dropflow.folder import Folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DroppedFile:
    """One dropped file.

    :param path: where to read it. Its folder moves to the archive with it, so write nothing there.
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
    folder = Folder(data_dir(), batch["folder"])
    results, to_retry = [], None
    for claim in filter(None, map(folder.find, batch["keys"])):
        try:
            # Outside the inner `try`: that the disk is too full for an attempt is no fault of the file's.
            with claim.attempt():
                try:
                    results.append(function(DroppedFile(claim.path, claim.name, claim.key)))
                except BadFile:
                    raise
                except Exception as error:
                    log.exception("Could not handle %s", claim.name)
                    if last_try:
                        raise BadFile(f"{type(error).__name__}: {error}") from error
                    to_retry = error
                    continue
        except BadFile as error:
            claim.quarantine(str(error))
            log.error("Quarantined %s: %s", claim.name, error)
        else:
            claim.archive()
    if to_retry:
        raise to_retry
    if quarantined := sum(folder.quarantined(key) is not None for key in batch["keys"]):
        raise AirflowFailException(f"Files put in {folder.places.quarantine}: {quarantined}.")
    return results
