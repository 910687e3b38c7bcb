"""
### The problem: one task for each value, declared by hand

`get_values` returns 10, 20 and 30. Three tasks each pull one value through a template and double it.
A fourth value would need a fourth task and a new deployment; `double_mapped` is the cure.

**Trigger** the DAG, open a `double_*` task, and see 20, 40 or 60 under **XCom**.
"""

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG


def double(value: str) -> int:
    return int(value) * 2  # a template renders to text


with DAG("double_static", doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
    get_values = PythonOperator(task_id="get_values", python_callable=lambda: [10, 20, 30])
    first = PythonOperator(
        task_id="double_first", python_callable=double, op_args=["{{ ti.xcom_pull('get_values')[0] }}"]
    )
    second = PythonOperator(
        task_id="double_second", python_callable=double, op_args=["{{ ti.xcom_pull('get_values')[1] }}"]
    )
    third = PythonOperator(
        task_id="double_third", python_callable=double, op_args=["{{ ti.xcom_pull('get_values')[2] }}"]
    )
    get_values >> [first, second, third]
