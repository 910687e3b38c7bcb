"""One seed's run: fresh feeds, a stream of files, the scheduled faults, then the check."""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tests.faults import checker, engine
from tests.faults.dropper import Dropper
from tests.faults.evidence import unfinished_tasks
from tests.faults.kinds import FAULTS, once_postgres_answers
from tests.faults.places import ENTRIES_OF_NAME
from tests.support.stack import wait_until

RESUME_SECONDS = 90
# A late recovery fails the run, which still goes on for this long to show how late, and what else is wrong.
_GIVE_UP_SECONDS = 240


@dataclass
class Result:
    files: int = 0
    recoveries: list = field(default_factory=list)  # (seconds, what had struck)
    problems: list = field(default_factory=list)


def say(line):
    print(f"{time.strftime('%H:%M:%S', time.gmtime())} {line}", flush=True)


def schedule(seed, count, kinds):
    """No kind comes again until all have come."""
    shuffler, planned = random.Random(seed), []
    while len(planned) < count:
        planned += shuffler.sample(kinds, len(kinds))
    return planned[:count]


def bursts(planned, size):
    """The schedule, in groups that strike with no recovery in between."""
    groups = []
    for kind in planned:
        if not groups or len(groups[-1]) == size or FAULTS[kind].needs_work:
            groups.append([])
        groups[-1].append(kind)
    return groups


def run_trial(stack, seed, planned, *, burst=1, files_a_second=6, files=0, places=None):
    """:param files: how many to drop at least. The stream goes on after the last fault if need be."""
    dropper, result = Dropper(stack, seed, places), Result()
    dropper.create_feeds()
    pauses = random.Random(seed)
    with dropper.dropping(files_a_second) as stream:
        _wait_for_outcomes(stack, [dropper.good(feed) for feed in dropper.feeds], _GIVE_UP_SECONDS)
        for group in bursts(planned, burst):
            # Or every fault would meet the feeds at the same point of their runs.
            time.sleep(pauses.uniform(0, 2))
            for kind in group:
                say(f"seed {seed}: {kind}")
                FAULTS[kind].strike(stack, dropper)
            seconds, struck = _seconds_to_resume(stack, dropper), " + ".join(group)
            say(f"seed {seed}:     resumed after {seconds:.1f} s; {len(dropper.drops)} files so far")
            result.recoveries.append((seconds, struck))
            if seconds > RESUME_SECONDS:
                result.problems.append(f"work resumed {seconds:.0f} s after {struck}")
            if burst == 1:
                engine.wait_until_healthy(stack)  # so that no fault's time includes the one before
        wait_until(
            lambda: len(dropper.drops) >= files or stream.done(),
            f"{files} files to be dropped",
            timeout=_GIVE_UP_SECONDS + 2 * files / files_a_second,
        )
    wait_until_idle(stack, dropper)
    result.files = len(dropper.drops)
    result.problems += checker.problems(stack, dropper)
    engine.wait_until_healthy(stack)
    return result


def wait_until_idle(stack, dropper):
    """If that never comes, the checker says what is left."""
    dropped = Counter(drop.feed for drop in dropper.drops)

    def is_idle(feed):
        [(entries,)] = stack.sql("SELECT count(*) FROM dropflow.files WHERE feed = %s", feed)
        is_busy = entries < dropped[feed] or dropper.places.names_in("processing", feed)
        return not is_busy and stack.waiting_run(f"feed_{feed}")

    with suppress(TimeoutError):
        wait_until(lambda: all(map(is_idle, dropper.feeds)), "idle feeds", RESUME_SECONDS, interval=0.5)


def _seconds_to_resume(stack, dropper):
    """Until a file dropped now has its outcome, in every feed."""
    start = time.monotonic()
    drops = [dropper.good(feed) for feed in dropper.feeds]
    try:
        _wait_for_outcomes(stack, drops, RESUME_SECONDS)
    except TimeoutError:
        say(f"Not resumed after {RESUME_SECONDS} s. Unfinished tasks:\n{unfinished_tasks(stack)}")
        _wait_for_outcomes(stack, drops, _GIVE_UP_SECONDS - RESUME_SECONDS)
    return time.monotonic() - start


def _wait_for_outcomes(stack, drops, timeout):
    deadline = time.monotonic() + timeout
    for drop in drops:
        wait_until(
            partial(once_postgres_answers, stack, ENTRIES_OF_NAME, drop.feed, drop.name),
            f"a new file to have its outcome in {drop.feed}",
            round(deadline - time.monotonic()),
            interval=0.5,
        )
