"""
### Two mapped arguments give every combination

`partial` fixes `currency`, and `expand` maps over 2 regions and 3 years.

**Trigger** the DAG and click the run's `report` square in the grid.
It lists six mapped tasks, labelled `north 2024` to `south 2026`.
"""

from airflow.sdk import DAG, task


@task(map_index_template="{{ task.op_kwargs.region }} {{ task.op_kwargs.year }}")
def report(region: str, year: int, currency: str) -> str:
    return f"{region}-{year}-{currency}"


with DAG("cartesian_product", doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
    report.partial(currency="EUR").expand(region=["north", "south"], year=[2024, 2025, 2026])
