"""Many files, and large ones."""

import time

from benchmarks.baseline_side import Baseline
from benchmarks.drops import Drop, after, deliver
from benchmarks.references import dlt_seconds, raw_copy_seconds
from benchmarks.rows import WrongResult, write_sample
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side
from benchmarks.usage import Usage, peaks_of_new_processes

# By then a feed that has just deferred is being watched.
_WATCHED_SECONDS = 1.5


def thousand_files(side: Side, plan: Plan) -> Measurements:
    """1,000 files of 100 rows, from drop to last commit, less the baseline's wait for its next look."""
    return _thousand_files(side, plan, side.interval, count_wait=False)


def thousand_files_at_one_second(side: Side, plan: Plan) -> Measurements:
    """The same, with the baseline's sensor looking every second and its wait counted."""
    return _thousand_files(side, plan, 1, count_wait=True)


def _thousand_files(side: Side, plan: Plan, interval: float, *, count_wait: bool) -> Measurements:
    with side.scratch() as folder, side.feeds(1, interval) as [feed]:
        sample = write_sample(side.warehouse, folder, files=plan.sized(1000), rows_each=100)
        for _ in range(plan.runs):
            drop = Drop(side, feed, sample)
            drop.due = after(time.time() + _WATCHED_SECONDS)
            deliver(drop)
            began = side.woke_at(feed) if isinstance(side, Baseline) and not count_wait else drop.dropped_at
            if not drop.dropped_at <= began < drop.loaded_at:
                raise WrongResult("The sensor did not wake between the drop and the last commit")
            yield "seconds", drop.loaded_at - began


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
    many.due = after(time.time() + _WATCHED_SECONDS)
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


def _checkpoint(side: Side) -> None:
    """So that no load pays for writing out the one before."""
    side.sql("CHECKPOINT", user="postgres", database="postgres")
