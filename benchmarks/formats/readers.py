"""Read one file with one reader, and say what it cost. Each call gets a new process, for its peak memory."""

import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_DAY = "%d/%m/%Y"
_QUERIES = {
    "dates.csv": "read_csv(?, types={'id': 'VARCHAR', 'day': 'DATE', 'at': 'TIMESTAMP'}, "
    f"dateformat='{_DAY}', timestampformat='{_DAY} %H:%M:%S')",
    "rows.csv": "read_csv(?, all_varchar=true)",
    "rows.csv.gz": "read_csv(?, all_varchar=true)",
    "rows.jsonl": "read_json(?)",
    "rows.json": "read_json(?)",
    "rows.parquet": "read_parquet(?)",
}


class Cost(NamedTuple):
    rows: int
    cpu_seconds: float
    peak_mib: float


def measure(reader: str, path: Path, runs: int) -> Cost:
    """The median of some runs. Imports are not counted."""
    read = {"Dropflow": _dropflow, "DuckDB": _duckdb, "python-calamine": _calamine}[reader](path)
    seconds = []
    for _ in range(runs):
        began = time.process_time()
        rows = read()
        seconds.append(time.process_time() - began)
    return Cost(rows, sorted(seconds)[runs // 2], _peak_mib())


def _peak_mib() -> float:
    if sys.platform == "linux":  # there, getrusage also counts the process that started this one
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _dropflow(path: Path) -> Callable[[], int]:
    from dropflow.formats import parquet, read_parts, workbook  # noqa: F401
    from dropflow.settings import FeedSettings

    typed = FeedSettings(types={"day": "date", "at": "timestamp"}, date_format=_DAY)
    settings = typed if path.name == "dates.csv" else FeedSettings()

    def read() -> int:
        with path.open("rb") as file:
            parts = read_parts(file, path.name, settings)
            return sum(batch.num_rows for part in parts for batch in part.batches)

    return read


def _duckdb(path: Path) -> Callable[[], int]:
    import duckdb
    import pyarrow  # noqa: F401

    connection = duckdb.connect(config={"threads": 1})

    def read() -> int:
        result = connection.sql(f"SELECT * FROM {_QUERIES[path.name]}".replace("?", f"'{path}'"))
        return sum(batch.num_rows for batch in result.to_arrow_reader(65_536))

    return read


def _calamine(path: Path) -> Callable[[], int]:
    from python_calamine import load_workbook

    return lambda: len(load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()) - 1
