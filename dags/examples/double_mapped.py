"""
### The cure: one task, mapped over however many values there are

**Trigger** the DAG, with other `values` if you like. Click the run's `double_value` square in the grid to
list its mapped tasks: one for each value, holding 20, 40 and 60 under **XCom**. `total` holds 120.
With an empty list, `double_value` is skipped and `total` is 0.
"""

from collections.abc import Iterable
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Param, task


def list_values(params: dict[str, Any]) -> list[list[float]]:
    return [[value] for value in params["values"]]  # op_args is a list of arguments for each task


def double(value: float) -> float:
    return value * 2


@task(trigger_rule="none_failed")
def total(doubled: Iterable[float] | None) -> float:
    return sum(doubled or [])


with DAG(
    "double_mapped",
    params={"values": Param([10, 20, 30], type="array", items={"type": "number"})},
    doc_md=__doc__,
    tags={"example"},
    is_paused_upon_creation=False,
):
    get_values = PythonOperator(task_id="get_values", python_callable=list_values)
    double_value = PythonOperator.partial(task_id="double_value", python_callable=double).expand(
        op_args=get_values.output
    )
    total(double_value.output)  # type: ignore[arg-type]
