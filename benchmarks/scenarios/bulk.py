"""Many files, and large ones."""

import random
import shutil
import time

from benchmarks.drops import Drop, after, deliver
from benchmarks.references import dlt_seconds, raw_copy_seconds
from benchmarks.rows import WrongResult, write_sample
from benchmarks.scenarios.one_file import TRIGGER_START_SECONDS
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import TUNED, Kind, Side
from benchmarks.usage import Usage, peaks_of_new_processes

_REPLACING = Kind(settings="mode: replace\n")


def thousand_files(side: Side, plan: Plan) -> Measurements:
    """1,000 files of 100 rows, from drop to last commit. The baseline is tuned."""
    with side.scratch() as folder, side.feeds(1, TUNED) as [feed]:
        sample = write_sample(side.warehouse, folder, files=plan.sized(1000), rows_each=100)
        for _ in range(plan.runs):
            drop = Drop(side, feed, sample)
            drop.due = after(time.time() + TRIGGER_START_SECONDS + random.random())
            deliver(drop)
            yield "seconds", drop.seconds


def thousand_files_by_dlt(side: Side, plan: Plan) -> Measurements:
    """dlt loading the same 1,000 files into Dropflow's Postgres."""
    with side.scratch() as folder:
        # dlt imports much of itself on first use.
        dlt_seconds(side, write_sample(side.warehouse, folder, files=1, rows_each=100))
        sample = write_sample(side.warehouse, folder, files=plan.sized(1000), rows_each=100)
        for _ in range(plan.runs):
            yield "seconds", dlt_seconds(side, sample)


def flood(side: Side, plan: Plan) -> Measurements:
    """10,000 files, and one file dropped in another feed when their first rows show."""
    with side.scratch() as folder, side.scratch() as other_folder, side.feeds(2) as [feed, other_feed]:
        many = write_sample(side.warehouse, folder, files=plan.sized(10_000), rows_each=100)
        one = write_sample(side.warehouse, other_folder, files=1, rows_each=100)
        for _ in range(plan.runs):
            yield from _flood(Drop(side, feed, many), Drop(side, other_feed, one))


def _flood(many: Drop, bystander: Drop) -> Measurements:
    many.due = after(time.time() + TRIGGER_START_SECONDS)
    bystander.due = lambda: many.rows > 0
    deliver(many, bystander)
    yield "seconds", many.seconds
    yield "bystander_seconds", bystander.seconds
    overlap = min(many.loaded_at, bystander.loaded_at) - bystander.dropped_at
    yield "overlap_percent", 100 * max(0, overlap) / bystander.seconds


def million_rows(side: Side, plan: Plan) -> Measurements:
    """One CSV of 1M rows: the load task's time and peak memory, and a raw COPY of it."""
    return _large_file(side, plan, plan.sized(1_000_000), with_raw_copy=True)


def ten_million_rows(side: Side, plan: Plan) -> Measurements:
    """One CSV of 10M rows: the load task's time and peak memory."""
    return _large_file(side, plan, plan.sized(10_000_000), with_raw_copy=False)


def _large_file(side: Side, plan: Plan, rows: int, *, with_raw_copy: bool) -> Measurements:
    workers = [Usage(container) for container in side.containers("worker")]
    with side.scratch() as folder, side.feeds(1) as [feed]:
        sample = write_sample(side.warehouse, folder, files=1, rows_each=rows)
        for _ in range(plan.runs):
            if with_raw_copy:
                _checkpoint(side)
                yield "raw_copy_seconds", raw_copy_seconds(side, sample)
            _checkpoint(side)
            drop = Drop(side, feed, sample)
            with peaks_of_new_processes(workers) as peaks:
                deliver(drop)
            [(state, tries, seconds)] = side.metadata(
                "SELECT state, try_number, extract(epoch FROM end_date - start_date) FROM task_instance"
                " WHERE dag_id = %s AND task_id = 'load' AND end_date > to_timestamp(%s)",
                f"feed_{feed}",
                drop.dropped_at,
            )
            if (state, tries) != ("success", 1):
                raise WrongResult(f"The load task ended as {state} on try {tries}")
            yield "task_seconds", float(seconds)
            yield "peak_mib", max(peaks.values())


def replacing(side: Side, plan: Plan) -> Measurements:
    """The table's size after one `replace` load of 200,000 rows, and after 30 with no pause between them."""
    for _ in range(plan.runs):
        yield from _replacing(side, plan.sized(200_000), loads=30)


def _replacing(side: Side, rows: int, loads: int) -> Measurements:
    with side.scratch() as one, side.scratch() as other, side.feeds(1, _REPLACING) as [feed]:
        # The same bytes twice in a row would be a duplicate.
        samples = [
            write_sample(side.warehouse, folder, files=1, rows_each=rows + extra)
            for extra, folder in enumerate((one, other))
        ]

        def size_after(numbers: range) -> float:
            for number in numbers:
                shutil.copyfile(samples[number % 2].paths[0], side.data / "feeds" / feed / f"{number:02}.csv")
            if {state for _, state, _ in side.ledger(feed, numbers.stop)} != {"loaded"}:
                raise WrongResult(f"Not every file of {feed} loaded")
            samples[numbers[-1] % 2].check(side.warehouse, feed)
            return float(side.sql("SELECT pg_total_relation_size(%s::regclass)", feed)[0][0]) / 2**20

        yield "first_mib", size_after(range(1))
        yield "last_mib", size_after(range(1, loads))


def _checkpoint(side: Side) -> None:
    """So that no load pays for writing out the one before."""
    side.sql("CHECKPOINT", user="postgres", database="postgres")
