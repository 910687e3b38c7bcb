"""`dropflow retry FEED`: send a feed's quarantined files round again."""

import argparse

from dropflow.cli import reaching


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "send a feed's quarantined files round again"
    parser = subparsers.add_parser("retry", help=summary, description=summary)
    parser.add_argument("feed", metavar="FEED", help="the feed's name")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.pipeline.retrying import retry

    feed = reaching.feed_named(args.feed)
    with reaching.warehouses() as warehouses:
        count = retry(warehouses.of_feed(feed.name), feed)
    print(f"Sent {count} quarantined {'file' if count == 1 else 'files'} back to feed {args.feed}.")
    return 0
