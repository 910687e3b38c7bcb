"""The `dropflow` command."""

import argparse
import signal
import sys
from collections.abc import Sequence

from dropflow.cli import accept, check, init, reaching, reload, remove, retry, status, unload, upgrade, user
from dropflow.errors import DropflowError
from dropflow.version import VERSION

COMMANDS = (init, upgrade, check, status, retry, reload, remove, accept, unload, user)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dropflow", description="Dropped files to rows in Postgres.")
    parser.add_argument("--version", action="version", version=f"dropflow {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        command.register(subparsers)
    args = parser.parse_args(argv)
    reaching.prepare_airflow()
    try:
        return int(args.run(args))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    except (DropflowError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
