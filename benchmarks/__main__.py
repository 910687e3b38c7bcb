"""The command line of `make bench`."""

import argparse
import signal
import sys
from contextlib import closing, nullcontext
from pathlib import Path

from benchmarks import results
from benchmarks.baseline_side import Baseline
from benchmarks.dropflow_side import Dropflow
from benchmarks.formats.__main__ import main as measure_formats
from benchmarks.report import report
from benchmarks.running import run, say, throwaway
from benchmarks.scenarios import SCENARIOS
from benchmarks.side import Side
from benchmarks.sources import main as measure_sources
from tests.support.stack import CHECKOUT, has_engine

_SIDES: dict[str, type[Side]] = {"dropflow": Dropflow, "baseline": Baseline}


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.formats:
        return measure_formats(options.scale)
    if options.sources:
        return measure_sources(options.scale)
    if options.report:
        if not options.results.exists():
            parser.error(f"there is no {options.results}; run the benchmark first")
        _publish(options)
        return 0
    if (options.runs is not None and options.runs < 1) or not 0 < options.scale <= 1:
        parser.error("--runs must be at least 1, and --scale above 0 and at most 1")
    if options.stack and (options.side == "baseline" or "up" in (options.only or ())):
        parser.error("--stack is for Dropflow's side, and for any scenario but `up`")
    if not (work := _work(options)):
        parser.error("none of these scenarios runs on that side")
    if not has_engine():
        parser.error("the benchmark needs a Docker engine")
    if options.stack and not (
        (options.stack / ".instance").exists() and Dropflow(options.stack).containers()
    ):
        parser.error(f"no stack is running in {options.stack}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stack is still removed
    return _measure(work, options)


def _work(options: argparse.Namespace) -> dict[str, list[str]]:
    """The scenarios to run, by side."""
    names = [name for name in SCENARIOS if name in (options.only or SCENARIOS)]
    sides = [options.side] if options.side else list(_SIDES)
    if options.stack:
        names, sides = [name for name in names if name != "up"], ["dropflow"]
    work = {side: [name for name in names if side in SCENARIOS[name].runs] for side in sides}
    return {side: names for side, names in work.items() if names}


def _measure(work: dict[str, list[str]], options: argparse.Namespace) -> int:
    is_trial = options.scale != 1 or options.stack
    shown = results.read(options.results) if options.scale == 1 else {}
    failed = False
    for kind, names in work.items():
        stack = nullcontext(Dropflow(options.stack.resolve())) if options.stack else throwaway(_SIDES[kind])
        with stack as side, closing(run(side, names, options.runs, options.scale)) as entries:
            for name, entry in entries:
                failed |= bool(entry["error"])
                shown.setdefault(name, {})[kind] = entry
                if not is_trial:
                    results.record(options.results, name, kind, entry)
    print(report(shown))
    say("This was a trial, and nothing was recorded." if is_trial else f"Recorded in {options.results}")
    return int(failed)


def _publish(options: argparse.Namespace) -> None:
    from benchmarks.chart import draw

    recorded = results.read(options.results)
    print(report(recorded))
    say(f"Drew {options.chart}" if draw(recorded, options.chart) else "No chart: it needs both sides.")


def _parser() -> argparse.ArgumentParser:
    listing = (
        f"  {name:18} {scenario.measure.__doc__}\n"
        f"  {'':18} Runs: {', '.join(f'{runs} on {side}' for side, runs in scenario.runs.items())}"
        for name, scenario in SCENARIOS.items()
    )
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measure Dropflow and stock Airflow, one after the other. Stop other stacks first.",
        epilog="scenarios:\n" + "\n".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=SCENARIOS, metavar="SCENARIO", help="run just these")
    add("--side", choices=_SIDES, help="run just this side")
    add("--runs", type=int, metavar="N", help="runs of each scenario, in place of its default")
    add("--stack", type=Path, metavar="PATH", help="use the project running there; nothing is recorded")
    add("--scale", type=float, default=1, help="shrink all sizes, to try the harness; nothing is recorded")
    add("--formats", action="store_true", help="measure only the reading of each format; needs no stack")
    add("--sources", action="store_true", help="measure only each source and store; needs no stack")
    add("--report", action="store_true", help="run nothing: print the recorded results and draw the chart")
    add("--results", type=Path, default=CHECKOUT / "benchmarks/results.json", metavar="FILE")
    add("--chart", type=Path, default=CHECKOUT / "docs/performance.svg", metavar="FILE")
    return parser


if __name__ == "__main__":
    sys.exit(main())
