"""Drops numbered files into a throwaway stack while a seeded schedule does harm, then checks every row.

Needs Docker on Linux. fill-data-volume mounts a tmpfs of 2 GiB, for which it needs root or sudo.
"""

import argparse
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.faults.evidence import save_logs, unfinished_tasks
from tests.faults.kinds import BROKERS, FAULTS, kinds_for
from tests.faults.places import InBuckets
from tests.faults.trial import RESUME_SECONDS, run_trial, say, schedule
from tests.faults.trickle import run_trickle
from tests.faults.volume import small_volume
from tests.support.spread import spread_stack
from tests.support.stack import CHECKOUT, Stack, has_engine

# Fixed here, so that nobody can pick seeds that pass.
FULL = "--seeds 101 102 103 104 --faults 50 --files 25000 --rate 16 --burst 1"


def parse_options():
    parser = argparse.ArgumentParser("make test-faults", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=int, nargs="+", default=[1, 2, 3], metavar="SEED", help="default: 1 2 3")
    add("--faults", type=int, default=17, help="how many for each seed; default: 17")
    add("--only", nargs="+", choices=FAULTS, metavar="KIND", help=", ".join(FAULTS))
    add("--burst", type=int, default=1, help="strike up to this many faults before waiting for recovery")
    add("--rate", type=float, default=6, help="files a second; default: 6")
    add("--files", type=int, default=0, help="drop at least this many for each seed")
    add("--broker", choices=BROKERS, default="redis", help="default: redis")
    add("--s3", action="store_true", help="source and store in MinIO, and two workers that share no folder")
    whole_runs = parser.add_mutually_exclusive_group().add_argument
    whole_runs("--full", action="store_true", help=f"200 faults and 100,000 files, in hours: {FULL}")
    whole_runs(
        "--trickle",
        type=int,
        metavar="MINUTES",
        help="no faults: two files a second, and no service's memory may climb",
    )
    options = parser.parse_args()
    if options.full or options.trickle is not None:
        chosen = ("seeds", "faults", "only", "burst", "rate", "files")
        if any(getattr(options, name) != parser.get_default(name) for name in chosen):
            parser.error("--full and --trickle can be combined only with --broker and --s3")
    if options.full:
        parser.parse_args(FULL.split(), options)
    possible = kinds_for(options.broker, in_buckets=options.s3)
    options.only = options.only or possible
    if not set(options.only) <= set(possible):
        parser.error(f"with these options, the kinds are: {', '.join(possible)}")
    for name in ("faults", "burst", "rate", "trickle"):
        if (value := getattr(options, name)) is not None and value <= 0:
            parser.error(f"--{name} must be above 0")
    if not has_engine():
        parser.error("no Docker engine answers")
    return options


@contextmanager
def throwaway_stack(options):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dropflow-faults-")))
        settings = {"TRIGGERERS": 1 if options.trickle else 2, "BROKER": options.broker}
        say("Starting a throwaway stack")
        if options.s3:
            stack = cleanup.enter_context(spread_stack(folder, hosts=2, **settings))
        else:
            stack = Stack.throwaway(folder / "stack", **settings)
            if "fill-data-volume" in options.only and not options.trickle:
                cleanup.enter_context(small_volume(stack.data))
            cleanup.callback(stack.destroy)
            stack.up()
        try:
            yield stack
        except BaseException:
            say(f"Unfinished tasks:\n{unfinished_tasks(stack)}")
            raise
        finally:
            logs = CHECKOUT / ".local" / "faults" / time.strftime("%Y%m%d-%H%M%S")
            save_logs(stack, logs)
            say(f"The logs are in {logs}")


def report_problems(stack, problems):
    if problems:
        say("\n    ".join(["Problems:", *problems[:40]]))
        say(f"Unfinished tasks:\n{unfinished_tasks(stack)}")


def report_recoveries(recoveries):
    by_kind = defaultdict(list)
    for seconds, struck in recoveries:
        by_kind[struck].append(seconds)
    lines = [
        f"{struck}: median {statistics.median(times):.1f}, worst {max(times):.1f}; "
        + " ".join(f"{seconds:.1f}" for seconds in times)
        for struck, times in sorted(by_kind.items())
    ]
    say("\n    ".join(["Seconds from a fault's end until a new file has loaded in every feed:", *lines]))


def run_faults(stack, places, options):
    """Returns the problems, and a summary."""
    results = []
    for seed in options.seeds:
        planned = schedule(seed, options.faults, options.only)
        stream = {"files_a_second": options.rate, "files": options.files}
        result = run_trial(stack, seed, planned, burst=options.burst, places=places, **stream)
        results.append(result)
        say(f"seed {seed}: {len(planned)} faults, {result.files} files, {len(result.problems)} problems")
        report_problems(stack, result.problems)
    recoveries = [recovery for result in results for recovery in result.recoveries]
    report_recoveries(recoveries)
    seconds, struck = max(recoveries)
    return [problem for result in results for problem in result.problems], (
        f"{len(results)} seeds, {len(results) * options.faults} faults, "
        f"{sum(result.files for result in results)} files. "
        f"The worst recovery took {seconds:.0f} s of {RESUME_SECONDS} allowed, after {struck}."
    )


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stack is still removed
    with throwaway_stack(options) as stack:
        places = InBuckets(stack, stack.s3, stack.s3.new_bucket(), stack.store) if options.s3 else None
        if options.trickle:
            result = run_trickle(stack, options.trickle, places)
            problems, summary = result.problems, f"{result.files} files in {options.trickle} minutes."
            report_problems(stack, problems)
        else:
            problems, summary = run_faults(stack, places, options)
    say(f"{'FAILED' if problems else 'Passed'}: {summary}")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
