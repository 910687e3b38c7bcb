"""
### Classic operators beside TaskFlow

`add(1, 2)` does not return 3 while the file is parsed. It returns an XComArg, which stands for the result
and makes whatever takes it run afterwards, classic operators included.

**Trigger** the DAG. Under **XCom**, `add` holds 3, `times_ten` 30, and `shout` `The result is 30`.
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task


@task
def add(x: int, y: int) -> int:
    return x + y


with DAG("operators_and_decorators", doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
    three = add(1, 2)
    times_ten = PythonOperator(task_id="times_ten", python_callable=lambda value: value * 10, op_args=[three])
    # A value goes to the shell in a variable. Rendered into the command, it would be run as code.
    shout = BashOperator(
        task_id="shout",
        bash_command='echo "The result is $RESULT"',
        env={"RESULT": "{{ ti.xcom_pull('times_ten') }}"},
    )
    EmptyOperator(task_id="start") >> three
    times_ten >> shout >> EmptyOperator(task_id="end")
