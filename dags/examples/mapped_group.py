"""
### A whole task group, mapped

`A` returns two dicts, and `expand_kwargs` runs the group once for each: `B` adds `start` and `end`, then
`C1` doubles the sum and `C2` squares it. Expect 3, 6, 9 in group 0 and 7, 14, 49 in group 1.

**Trigger** the DAG and watch the grid. Group 0's `B` takes `slow_seconds`; group 1 finishes without it.
"""

import time
from typing import Any

from airflow.sdk import DAG, Param, get_current_context, task, task_group


@task(task_id="A")
def ranges() -> list[dict[str, int]]:
    return [{"start": 1, "end": 2}, {"start": 3, "end": 4}]


@task(task_id="B")
def add(start: int, end: int) -> int:
    if start == 1:
        time.sleep(get_current_context()["params"]["slow_seconds"])
    return start + end


@task(task_id="C1")
def double(value: Any) -> Any:
    return value * 2


@task(task_id="C2")
def square(value: Any) -> Any:
    return value**2


@task_group
def group(start: int, end: int) -> None:
    added = add(start, end)
    double(added)
    square(added)


with DAG(
    "mapped_group",
    params={"slow_seconds": Param(10, type="integer", minimum=0)},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    group.expand_kwargs(ranges())
