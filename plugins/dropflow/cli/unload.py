"""`dropflow unload ID`: take one appended load back out of its table."""

import argparse

from dropflow.cli import reaching


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "take one appended load's rows back out of its table"
    parser = subparsers.add_parser("unload", help=summary, description=summary)
    parser.add_argument("load_id", metavar="ID", type=int, help="its load_id in dropflow.files")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.pipeline.unloading import unload

    with reaching.warehouses() as warehouses:
        connection, entry = warehouses.find(args.load_id)
        load_ids, rows = unload(connection, entry)
    later = f", with {len(load_ids) - 1} later loads that continued it" if load_ids[1:] else ""
    print(
        f"Took {rows} {'row' if rows == 1 else 'rows'} of {entry.name} out of {entry.feed}{later}. "
        "The file stays in archive/."
    )
    reaching.announce(entry.feed, change="unloaded")
    return 0
