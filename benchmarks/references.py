"""Two loaders with no Airflow, into the same Postgres: raw COPY and dlt."""

import os
import re
import time
from tempfile import TemporaryDirectory

from pyarrow import csv, string

from benchmarks.rows import COLUMNS, Sample, create_table
from benchmarks.side import Side
from tests.support.stack import docker

_NAME = "bench_reference"


def raw_copy_seconds(side: Side, sample: Sample) -> float:
    """By psql's own clock, in a container, so that the bytes take the same route as a task's."""
    [path] = sample.paths
    create_table(side.warehouse, _NAME)
    try:
        output = docker(
            *("exec", side.containers("scheduler")[0], "sh", "-c"),
            'psql -X "$DROPFLOW_WAREHOUSE" -v ON_ERROR_STOP=1 -c "\\timing on" -c "$0" <"$1"',
            f"COPY {_NAME} FROM STDIN (FORMAT csv, HEADER)",
            side.inside(path),
        )
        sample.check(side.warehouse, _NAME)
    finally:
        side.warehouse.execute(f"DROP TABLE {_NAME}")
    [milliseconds] = re.findall(r"Time: ([\d.]+) ms", output)
    return float(milliseconds) / 1000


def dlt_seconds(side: Side, sample: Sample) -> float:
    """One pipeline run over Arrow tables, in this process. Importing and setting up are not counted."""
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt

    as_text = csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, string()))
    tables = (csv.read_csv(path, convert_options=as_text) for path in sample.paths)
    with TemporaryDirectory() as state:
        destination = dlt.destinations.postgres(side.dsn())
        pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=destination, dataset_name=_NAME)
        try:
            began = time.monotonic()
            pipeline.run(tables, table_name="orders", loader_file_format="csv")
            seconds = time.monotonic() - began
            sample.check(side.warehouse, f"{_NAME}.orders")
        finally:
            side.warehouse.execute(f"DROP SCHEMA IF EXISTS {_NAME} CASCADE")
    return seconds
