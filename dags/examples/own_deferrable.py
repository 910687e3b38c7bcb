"""
### A deferrable operator of your own

`WaitForLines` and its trigger are in `plugins/line_count.py`. **Trigger** the DAG, and `wait` is deferred.

Run `seq 3 > data/incoming/lines.txt`. `wait` turns green, and holds 3 under **XCom**.
"""

from airflow.sdk import DAG

from dropflow import data_dir
from line_count import WaitForLines

with DAG("own_deferrable", doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
    WaitForLines(task_id="wait", path=f"{data_dir()}/incoming/lines.txt", lines=3)
