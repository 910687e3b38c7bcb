"""
### Run when a table has new rows

A feed's run that loads something emits an Asset event for its table. This DAG runs on those of `report`.

Drop a CSV in `data/feeds/report/`. A run appears here, and `new_rows` holds the row count under **XCom**.
"""

from airflow.sdk import DAG, get_current_context, task

from dropflow import table_asset

REPORT = table_asset("report")


@task
def new_rows() -> int:
    events = get_current_context()["triggering_asset_events"][REPORT]
    return sum(event.extra["rows"] for event in events)


with DAG("after_report", schedule=[REPORT], doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
    new_rows()
