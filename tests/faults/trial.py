"""One seed's run: fresh feeds, a stream of files, the scheduled faults, then the check."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tests.faults import checker, engine
from tests.faults.dropper import Dropper
from tests.faults.evidence import unfinished_tasks
from tests.faults.kinds import FAULTS, once_postgres_answers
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


def run_trial(stack, seed, planned, *, burst=1, files_a_second=6, places=None):
    dropper, result = Dropper(stack, seed, places), Result()
    dropper.create_feeds()
    pauses = random.Random(seed)
    with dropper.dropping(files_a_second):
        _wait_for_outcomes(stack, [dropper.good(feed) for feed in dropper.feeds], _GIVE_UP_SECONDS)
        for group in bursts(planned, burst):
            # Or every fault would meet the feeds at the same point of their runs.
            time.sleep(pauses.uniform(0, 2))
            for kind in group:
                say(f"seed {seed}: {kind}")
                FAULTS[kind].strike(stack, dropper)
            seconds, struck = _seconds_to_resume(stack, dropper), " + ".join(group)
            say(f"seed {seed}:     resumed after {seconds:.0f} s; {len(dropper.drops)} files so far")
            result.recoveries.append((seconds, struck))
            if seconds > RESUME_SECONDS:
                result.problems.append(f"work resumed {seconds:.0f} s after {struck}")
    wait_until_idle(stack, dropper)
    result.files = len(dropper.drops)
    result.problems += checker.problems(stack, dropper)
    engine.wait_until_healthy(stack)
    return result


def wait_until_idle(stack, dropper):
    """If that never comes, the checker says what is left."""

    def is_idle(feed):
        left = dropper.places.names_in("feeds", feed) or dropper.places.names_in("processing", feed)
        return not left and stack.waiting_run(f"feed_{feed}")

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
    query = """
        SELECT DISTINCT feed, name FROM dropflow.files
        JOIN unnest(%s::text[], %s::text[]) AS wanted (feed, name) USING (feed, name)
    """
    feeds, names = [drop.feed for drop in drops], [drop.name for drop in drops]
    wait_until(
        lambda: len(once_postgres_answers(stack, query, feeds, names)) == len(drops),
        "a new file to have its outcome in every feed",
        timeout,
        interval=0.5,
    )
