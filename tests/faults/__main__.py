"""Drops numbered files into a throwaway stack while a seeded schedule does harm, then checks every row.

Needs Docker on Linux. fill-data-volume mounts a tmpfs of 1 GiB, for which it needs root or sudo.
"""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.faults.evidence import save_logs, unfinished_tasks
from tests.faults.kinds import BROKERS, FAULTS, kinds_for
from tests.faults.places import InBuckets
from tests.faults.trial import RESUME_SECONDS, run_trial, say, schedule
from tests.faults.volume import small_volume
from tests.support.spread import spread_stack
from tests.support.stack import CHECKOUT, Stack, has_engine


def parse_options():
    parser = argparse.ArgumentParser("make test-faults", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=int, nargs="+", default=[1, 2, 3], metavar="SEED", help="default: 1 2 3")
    add("--faults", type=int, default=17, help="how many for each seed; default: 17")
    add("--only", nargs="+", choices=FAULTS, metavar="KIND", help=", ".join(FAULTS))
    add("--burst", type=int, default=1, help="strike up to this many faults before waiting for recovery")
    add("--rate", type=float, default=6, help="files a second; default: 6")
    add("--broker", choices=BROKERS, default="redis", help="default: redis")
    add("--s3", action="store_true", help="source and store in MinIO, and two workers that share no folder")
    options = parser.parse_args()
    possible = kinds_for(options.broker, in_buckets=options.s3)
    options.only = options.only or possible
    if not set(options.only) <= set(possible):
        parser.error(f"with these options, the kinds are: {', '.join(possible)}")
    if min(options.faults, options.burst, options.rate) <= 0:
        parser.error("--faults, --burst and --rate must be above 0")
    if not has_engine():
        parser.error("no Docker engine answers")
    return options


@contextmanager
def throwaway_stack(options):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dropflow-faults-")))
        settings = {"TRIGGERERS": 2, "BROKER": options.broker}
        say("Starting a throwaway stack")
        if options.s3:
            stack = cleanup.enter_context(spread_stack(folder, hosts=2, **settings))
        else:
            stack = Stack.throwaway(folder / "stack", **settings)
            if "fill-data-volume" in options.only:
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


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stack is still removed
    results = []
    with throwaway_stack(options) as stack:
        places = InBuckets(stack, stack.s3, stack.s3.new_bucket(), stack.store) if options.s3 else None
        for seed in options.seeds:
            planned = schedule(seed, options.faults, options.only)
            result = run_trial(
                stack, seed, planned, burst=options.burst, files_a_second=options.rate, places=places
            )
            results.append(result)
            say(f"seed {seed}: {len(planned)} faults, {result.files} files, {len(result.problems)} problems")
            if result.problems:
                say("\n    ".join(["Problems:", *result.problems[:40]]))
                say(f"Unfinished tasks:\n{unfinished_tasks(stack)}")
    failed = any(result.problems for result in results)
    seconds, struck = max(recovery for result in results for recovery in result.recoveries)
    say(
        f"{'FAILED' if failed else 'Passed'}: {len(results)} seeds, {len(results) * options.faults} faults, "
        f"{sum(result.files for result in results)} files. "
        f"The worst recovery took {seconds:.0f} s of {RESUME_SECONDS} allowed, after {struck}."
    )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
