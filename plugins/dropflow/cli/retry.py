"""`dropflow retry FEED`: send a feed's quarantined files round again."""

import argparse

from dropflow.errors import DropflowError


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "send a feed's quarantined files round again"
    parser = subparsers.add_parser("retry", help=summary, description=summary)
    parser.add_argument("feed", metavar="FEED", help="the name of a folder in data/feeds/")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.feeds import list_feeds
    from dropflow.ledger import ledger_from_environment
    from dropflow.pipeline.retrying import retry

    feeds = {feed.name: feed for feed in list_feeds()}
    if args.feed not in feeds:
        raise DropflowError(f"There is no feed '{args.feed}'. The feeds are: {', '.join(feeds) or 'none'}.")
    with ledger_from_environment() as connection:
        count = retry(connection, feeds[args.feed])
    print(f"Sent {count} quarantined {'file' if count == 1 else 'files'} back to feed {args.feed}.")
    return 0
