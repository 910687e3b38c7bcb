"""`make bench ARGS=--formats`: each format at one size and at ten times that, as a Markdown table."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.formats.readers import Cost, measure

_RUNS = 3
_SOURCE = str(Path(__file__).parents[2] / "plugins")


class Case(NamedTuple):
    title: str
    name: str
    rows: int  # the smaller size
    reference: str | None = None


CASES = (
    Case("CSV", "rows.csv", 100_000, "DuckDB"),
    Case("CSV, gzipped", "rows.csv.gz", 50_000, "DuckDB"),
    Case("CSV in a zip", "rows.zip", 50_000),
    Case("Dates in a stated format", "dates.csv", 100_000, "DuckDB"),
    Case("JSON Lines", "rows.jsonl", 100_000, "DuckDB"),
    Case("JSON array", "rows.json", 10_000, "DuckDB"),
    Case("Parquet", "rows.parquet", 100_000, "DuckDB"),
    Case("xlsx", "rows.xlsx", 20_000, "python-calamine"),
    Case("xlsb", "rows.xlsb", 5_000, "python-calamine"),
    Case("xls", "rows.xls", 5_000, "python-calamine"),
    Case("ods", "rows.ods", 2_000, "python-calamine"),
)


def main(scale: float = 1, names: tuple[str, ...] = ()) -> int:
    """Fails if a reader gives the wrong number of rows."""
    from benchmarks.formats.files import WRITERS

    sys.path.append(_SOURCE)
    print("| Format | Rows | CPU-seconds | Peak MiB | Compared with | Ratio |\n" + "|---" * 6 + "|")
    for case in (case for case in CASES if not names or case.name in names):
        for times in (1, 10):
            rows = max(1, round(case.rows * times * scale))
            with TemporaryDirectory() as folder:
                WRITERS[case.name](path := Path(folder, case.name), rows)
                ours = _cost("Dropflow", path, rows)
                other = _cost(case.reference, path, rows) if case.reference else None
            cells = [case.title, f"{rows:,}", f"{ours.cpu_seconds:.3f}", f"{ours.peak_mib:.0f}", "", ""]
            if other:
                ratio = ours.cpu_seconds / other.cpu_seconds
                cells[4:6] = f"{case.reference}: {other.cpu_seconds:.3f}", f"{ratio:.1f}×"
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nMedians of {_RUNS} runs. DuckDB has one thread.")
    return 0


def _cost(reader: str, path: Path, rows: int) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        cost = process.submit(measure, reader, path, _RUNS).result()
    if cost.rows != rows:
        raise SystemExit(f"{reader} read {cost.rows:,} rows of {path.name}, not {rows:,}.")
    return cost


if __name__ == "__main__":
    sys.exit(main(names=tuple(sys.argv[1:])))
