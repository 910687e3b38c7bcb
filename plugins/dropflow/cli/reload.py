"""`dropflow reload FEED`: rebuild a feed's table from its archive."""

import argparse

from dropflow.cli import reaching


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "rebuild a feed's table from its archive, under today's settings"
    parser = subparsers.add_parser("reload", help=summary, description=summary)
    parser.add_argument("feed", metavar="FEED", help="the feed's name")
    reaching.add_confirmation(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.pipeline.reloading import reload

    feed = reaching.feed_named(args.feed)
    question = (
        f"This loads the archived files of {feed.name} again. Changes made to their rows by hand are lost."
    )
    reaching.confirm(question, args.confirm)
    with reaching.warehouses() as warehouses:
        files, rows = reload(warehouses, feed)
    print(f"Rebuilt {feed.name} from {files:,} {'file' if files == 1 else 'files'} with {rows:,} rows.")
    reaching.announce(feed.name, files=files, rows=rows, change="reloaded")
    return 0
