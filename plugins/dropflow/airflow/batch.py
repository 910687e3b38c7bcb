"""What a sensor hands to each mapped task: references to claimed files, never their content."""

from collections.abc import Sequence
from typing import Any, TypedDict, cast

from airflow.sdk import get_current_context

from dropflow.store import StoredFile

# The label is a value in the template, never the template, so `{{ 1 + 1 }}.csv` stays as it is.
LABEL_TEMPLATE = "{{ drop_label }}"
_MAX_LABEL = 250  # Airflow's column


class Batch(TypedDict):
    folder: str
    keys: list[str]
    label: str


def batch_of(folder: str, files: Sequence[StoredFile]) -> Batch:
    name = files[0].name
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    if len(name + more) > _MAX_LABEL:
        name = name[: _MAX_LABEL - len(more) - 1] + "…"
    return Batch(folder=folder, keys=[file.key for file in files], label=name + more)


def label_task(batch: Batch) -> None:
    """Show the batch's label under Mapped Tasks; the task needs `map_index_template=LABEL_TEMPLATE`."""
    cast("dict[str, Any]", get_current_context())["drop_label"] = batch["label"]
