"""`dropflow upgrade`: bring a project that `init` wrote up to the installed version."""

import argparse
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dropflow.errors import DropflowError
from dropflow.stack.project_files import LIBRARY, shipped_files
from dropflow.stack.project_upgrade import SET_ASIDE, Plan, plan_upgrade
from dropflow.version import VERSION


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "bring a project up to this version, keeping your edits"
    parser = subparsers.add_parser("upgrade", help=summary, description=summary)
    parser.add_argument(
        "folder", type=Path, metavar="DIR", nargs="?", default=Path(), help="by default, here"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    for option, meaning in (("--keep", "keep your file"), ("--replace", "take Dropflow's file")):
        parser.add_argument(
            option, action="append", default=[], metavar="FILE", help=f"in a conflict, {meaning}"
        )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    project: Path = args.folder
    plan = plan_upgrade(project, shipped_files(), keep=args.keep, replace=args.replace)
    _refuse_newer(project)
    if not plan.changes and not plan.conflicts:
        print(f"The project is up to date with Dropflow {VERSION}.")
        return 0
    _show(plan)
    if plan.conflicts:
        raise DropflowError(
            f"Nothing was changed. You and Dropflow have both changed: {', '.join(plan.conflicts)}.\n"
            f"For each, add --keep FILE, or --replace FILE to take Dropflow's and find yours in {SET_ASIDE}/."
        )
    if args.dry_run:
        return 0
    if not args.yes and not _is_confirmed():
        raise DropflowError("Nothing was changed. In a script, add --yes.")

    aside = f"{SET_ASIDE}/{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    plan.carry_out(project, project / aside)
    if (project / aside).exists():
        print(f"Your former files are in {aside}/.")
    print(f"The project now holds Dropflow {VERSION}. Start it with: make up")
    return 0


def _refuse_newer(project: Path) -> None:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)[:3]]

    found = re.search(r'VERSION = "(.+)"', (project / LIBRARY / "version.py").read_text())
    if found and numbers(found[1]) > numbers(VERSION):
        raise DropflowError(f"The project holds Dropflow {found[1]}, and this is the older {VERSION}.")


def _show(plan: Plan) -> None:
    in_library: Counter[str] = Counter()
    for name, change in plan.changes.items():
        if name.startswith(f"{LIBRARY}/") and change != "replace":
            in_library[change] += 1
        else:
            print(f"  {change:8}  {name}")
    for change, count in sorted(in_library.items()):
        print(f"  {change:8}  {count} in {LIBRARY}/")
    for line in (*(f"  conflict  {name}" for name in plan.conflicts), *plan.notes):
        print(line)


def _is_confirmed() -> bool:
    with suppress(EOFError):
        return input("Type yes to go on: ") == "yes"
    return False
