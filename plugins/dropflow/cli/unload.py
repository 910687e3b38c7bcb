"""`dropflow unload ID`: take one appended load back out of its table."""

import argparse


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "take one appended load's rows back out of its table"
    parser = subparsers.add_parser("unload", help=summary, description=summary)
    parser.add_argument("load_id", metavar="ID", type=int, help="its load_id in dropflow.files")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.ledger import entries, ledger_from_environment
    from dropflow.pipeline.unloading import unload

    with ledger_from_environment() as connection:
        entry = entries.existing(connection, args.load_id)
        load_ids, rows = unload(connection, args.load_id)
    later = f", with {len(load_ids) - 1} later loads that continued it" if load_ids[1:] else ""
    print(
        f"Took {rows} {'row' if rows == 1 else 'rows'} of {entry.name} out of {entry.feed}{later}. "
        "The file stays in archive/."
    )
    return 0
