"""The `dropflow` command."""

import argparse
import sys
from collections.abc import Sequence

from dropflow.cli import check, retry, unload
from dropflow.errors import DropflowError

COMMANDS = (check, retry, unload)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dropflow", description="Dropped files to rows in Postgres.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        command.register(subparsers)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except (DropflowError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
