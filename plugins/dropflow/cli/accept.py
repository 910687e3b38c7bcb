"""`dropflow accept ID`: load a file that is held on a doubt, or a duplicate."""

import argparse

from dropflow.cli import reaching


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "load a file that is held on a doubt, or a duplicate"
    parser = subparsers.add_parser("accept", help=summary, description=summary)
    parser.add_argument("load_id", metavar="ID", type=int, help="its load_id in dropflow.files")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.pipeline.retrying import accept

    with reaching.warehouses() as warehouses:
        connection, entry = warehouses.find(args.load_id)
        accept(connection, entry)
    print(f"Accepted {entry.name}. It loads with the next run of feed {entry.feed}, under a new load_id.")
    return 0
