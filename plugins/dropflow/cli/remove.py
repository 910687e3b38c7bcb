"""`dropflow remove FEED`: retire a feed, and keep all that it has loaded."""

import argparse

from dropflow.cli import reaching


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "retire a feed; its table, ledger entries and files are kept"
    parser = subparsers.add_parser("remove", help=summary, description=summary)
    parser.add_argument("feed", metavar="FEED", help="the feed's name")
    reaching.add_confirmation(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from dropflow.pipeline.removing import remove

    feed = reaching.feed_named(args.feed)
    reaching.confirm(
        f"This removes the folder of feed {feed.name}, and so its DAG. It deletes no data.", args.confirm
    )
    with reaching.warehouses() as warehouses:
        kept = remove(warehouses, feed)
    if reaching.is_in_a_stack():
        from dropflow.airflow.internals.outside_tasks import retire_dag

        retire_dag(feed.dag_id)
    print(f"Removed feed {feed.name}. Kept:", *kept, sep="\n  ")
    return 0
