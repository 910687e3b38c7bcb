"""Runs scenarios on one side's stack."""

import sys
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.drops import Drop, deliver
from benchmarks.results import Entry, new_entry
from benchmarks.rows import write_sample
from benchmarks.scenarios import SCENARIOS
from benchmarks.scenarios.plan import Plan
from benchmarks.scenarios.tasks import users_dags
from benchmarks.side import EVERY_SECOND, Side


def say(message: str) -> None:
    print(time.strftime("%X"), message, file=sys.stderr, flush=True)


@contextmanager
def throwaway(kind: type[Side]) -> Iterator[Side]:
    with TemporaryDirectory(prefix=f"bench-{kind.name}-", ignore_cleanup_errors=True) as root:
        side = kind.throwaway(Path(root).resolve())
        try:
            say(f"Starting {kind.name} in {root}")
            side.start()
            yield side
        finally:
            side.destroy()


def run(
    side: Side, names: list[str], runs: int | None, scale: float
) -> Generator[tuple[str, Entry], None, None]:
    """Each scenario's entry, as soon as it ends. A failure is an entry too, and the others still run."""
    is_warm = is_busy = False
    with ExitStack() as held:
        held.callback(side.disconnect)
        for name in names:
            scenario = SCENARIOS[name]
            plan = Plan(runs or scenario.runs[side.name], scale)
            if name != "up" and not is_warm:
                _load_one_file(side)
                is_warm = True
            if scenario.is_busy and not is_busy:
                held.enter_context(users_dags(side, plan))
                is_busy = True
            say(f"{side.name}: {name}")
            entry = new_entry()
            try:
                for metric, value in scenario.measure(side, plan):
                    say(f"    {metric} {value:.3f}")
                    entry["samples"].setdefault(metric, []).append(round(value, 3))
            except Exception as error:
                traceback.print_exc()
                entry["error"] = f"{type(error).__name__}: {error}".splitlines()[0]
            yield name, entry


def _load_one_file(side: Side) -> None:
    """The first task after a start costs seconds more than any later one."""
    with side.scratch() as folder, side.feeds(1, EVERY_SECOND) as [feed]:
        deliver(Drop(side, feed, write_sample(side.warehouse, folder, files=1, rows_each=100)))
