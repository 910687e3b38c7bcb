"""`make bench ARGS=--sources`: what a file, a row and a look cost with each source and store, as Markdown.

One process takes the steps of the trigger and the tasks, against a real Postgres, SeaweedFS and OpenSSH.
"""

import json
import os
import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.rows import WrongResult

_RUNS = 3
_SET_UPS = (("folder", "data/"), ("folder", "bucket"), ("S3", "data/"), ("S3", "bucket"), ("SFTP", "data/"))

Cost = tuple[float, float]  # seconds on the clock, and of this process's CPU


def main(scale: float = 1) -> int:
    sys.path.append(str(Path(__file__).parents[1] / "plugins"))
    files, rows, known = (max(2, round(size * scale)) for size in (200, 500_000, 100_000))
    with ExitStack() as running:
        bench = _Bench(running)
        print(
            "| Source | Store | A small file: look | fetch or claim | load | Files a second | Rows a second |"
        )
        print("|---" * 7 + "|")
        for source, store in _SET_UPS:
            small = [bench.load(source, store, files, 100) for _ in range(_RUNS)]
            large = [bench.load(source, store, 1, rows) for _ in range(_RUNS)]
            cpu = (f"{1000 * median(run[step][1] for run in small) / files:.1f} ms" for step in range(3))
            rates = (f"{files / _seconds(small):,.0f}", f"{round(rows / _seconds(large), -3):,.0f}")
            print(f"| {' | '.join((source, store, *cpu, *rates))} |", flush=True)
        print("\n| Objects loaded | A look | Its CPU | boto3's listing alone | A folder's look meanwhile |")
        print("|---" * 5 + "|")
        for count in (1, known):
            look, listing, beside = bench.looks(count)
            cells = f"{count:,}", *(f"{seconds:.3f} s" for seconds in (*look, listing[0], beside))
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nMedians of {_RUNS} runs, one for boto3. The steps are in CPU time, without the servers'.")
    return 0


class _Bench:
    def __init__(self, running: ExitStack) -> None:
        from tests.support.postgres import running_postgres
        from tests.support.s3 import running_s3
        from tests.support.sftp import running_sftp

        self._root = Path(running.enter_context(TemporaryDirectory()))
        (self._root / "feeds").mkdir()
        self._dsn = running.enter_context(running_postgres(fsync=True)).new_database()
        self._s3 = running.enter_context(running_s3("seaweedfs"))
        self._sftp = running.enter_context(running_sftp())
        self._session = running.enter_context(self._sftp.session())
        login = dict(part.split("=") for part in self._dsn.split())
        warehouse = {"conn_type": "postgres", "host": login["host"], "login": login["user"]}
        os.environ |= {
            **dict.fromkeys(("AIRFLOW_HOME", "DROPFLOW_DATA", "DROPFLOW_FEED_SETTINGS"), str(self._root)),
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "WARNING",
            "AIRFLOW_CONN_WAREHOUSE": json.dumps(warehouse | {"schema": login["dbname"]}),
            "AIRFLOW_CONN_STORE": json.dumps(self._s3.connection()),
            "AIRFLOW_CONN_S3": json.dumps(self._s3.connection()),
            "AIRFLOW_CONN_SFTP": json.dumps(self._sftp.connection()),
        }

    def load(self, source: str, store: str, files: int, rows: int) -> list[Cost]:
        feed = self._feed(source, store)
        for number in range(files):
            lines = (
                f"{number * rows + row},customer-{row % 997},Oslo,{row % 9973}.50\n" for row in range(rows)
            )
            feed.sender.put(f"{number}.csv", "id,customer,city,amount\n" + "".join(lines))
        if source == "SFTP":  # its files must have been seen before, which is a wait and no cost
            feed.look()
            feed.sql("UPDATE dropflow.source_files SET changed_at = changed_at - interval '1 min'")
        taken: list[Any] = []
        costs = [
            _cost(step) for step in (feed.look, lambda: taken.extend(feed.take()), lambda: feed.run(*taken))
        ]
        total = files * rows
        found = feed.sql(f"SELECT count(*), sum(id::bigint) FROM {feed.feed.name}")
        if found != [(total, total * (total - 1) // 2)]:
            raise WrongResult(f"{source} to {store} gave (rows, sum of ids) {found}")
        return costs

    def looks(self, count: int) -> tuple[Cost, Cost, float]:
        feed = self._feed("S3", "data/")
        feed.sql("DELETE FROM dropflow.source_files")
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda first: self._fill(feed.sender.bucket, range(first, count, 4)), range(4)))
        feed.look()
        feed.sql("DELETE FROM dropflow.claims")  # as if all had loaded
        if feed.sql("SELECT count(*) FROM dropflow.source_files") != [(count,)]:
            raise WrongResult("the look did not take every object")
        listing = _cost(lambda: self._s3.keys(feed.sender.bucket))
        look = sorted(_cost(feed.look) for _ in range(_RUNS))[_RUNS // 2]
        other = self._feed("folder", "data/")
        beside: list[float] = []
        other.sender.put("a.csv", "id\n1\n")
        with ThreadPoolExecutor(1) as thread:
            looking = thread.submit(feed.look)
            while not (beside and looking.done()):
                beside.append(_cost(lambda: other.look(when_due=True))[0])
                time.sleep(0.05)
        return look, listing, median(beside)

    def _fill(self, bucket: str, numbers: range) -> None:
        """Straight to SeaweedFS's filer, which takes a fraction of the time of signed requests."""
        filer = HTTPConnection(*self._s3.filer)
        for number in numbers:
            filer.request("PUT", f"/buckets/{bucket}/in/{number:06}.csv", b"id\n1\n")
            filer.getresponse().read()

    def _feed(self, source: str, store: str) -> Any:
        from tests.sources.senders import BucketSender, FolderSender, SftpSender
        from tests.sources.watched import Watched

        name = f"feed_{secrets.token_hex(4)}"
        os.environ["DROPFLOW_STORE"] = "s3://ready/store" if store == "bucket" else ""
        senders: dict[str, Callable[[], Any]] = {
            "folder": lambda: FolderSender(self._root / "feeds" / name),
            "S3": lambda: BucketSender(self._s3),
            "SFTP": lambda: SftpSender(self._sftp, self._session, name),
        }
        feed = Watched(name, self._dsn, senders[source]())
        feed.configure(connection=source.lower())
        return feed


def _cost(step: Callable[[], object]) -> Cost:
    clock, cpu = time.perf_counter(), time.process_time()
    step()
    return time.perf_counter() - clock, time.process_time() - cpu


def _seconds(runs: list[list[Cost]]) -> float:
    return median(sum(clock for clock, _ in run) for run in runs)
