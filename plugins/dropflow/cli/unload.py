"""`dropflow unload ID`: take one appended load back out of its table."""

import argparse


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "take one appended load's rows back out of its table"
    parser = subparsers.add_parser("unload", help=summary, description=summary)
    parser.add_argument("load_id", metavar="ID", type=int, help="its load_id in dropflow.files")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.ledger import migrate
    from dropflow.postgres import connect
    from dropflow.postgres.connection import dsn_from_environment
    from dropflow.warehouse import unload

    with dsn_from_environment() as dsn, connect(dsn) as connection:
        migrate(connection)
        feed, name, rows = unload(connection, args.load_id)
    print(
        f"Took {rows} {'row' if rows == 1 else 'rows'} of {name} out of {feed}. The file stays in archive/."
    )
    return 0
