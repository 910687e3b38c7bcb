"""`dropflow check FILE`: what would load, with no stack."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from dropflow.errors import BadFile, SettingsError
from dropflow.settings import FeedSettings, load_settings

FEED_SETTINGS = Path("config/feeds")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "print a file's rows as they would load, as JSON Lines, or the reason why they would not"
    parser = subparsers.add_parser("check", help=summary, description=summary)
    parser.add_argument("file", type=Path, metavar="FILE")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--settings", type=Path, metavar="PATH", help="read it with this settings file")
    source.add_argument("--feed", metavar="NAME", help=f"read it with {FEED_SETTINGS}/NAME.yaml")
    parser.add_argument(
        "--propose",
        action="store_true",
        help="print settings that make the file load, with column types, instead",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    settings = _settings(args)
    with args.file.open("rb") as file:
        if args.propose:
            from dropflow.formats.proposal import propose_settings

            proposal = propose_settings(file, args.file.name, settings)
            _print([proposal.text])
            if proposal.fault:
                raise BadFile(f"No setting that can be proposed makes the file load. {proposal.fault}")
        else:
            _print(_rows(file, args.file.name, settings))
    return 0


def _settings(args: argparse.Namespace) -> FeedSettings:
    if args.settings:
        if not args.settings.exists():
            raise SettingsError(f"There is no settings file {args.settings}.")
        return load_settings(args.settings)
    if args.feed:
        path = FEED_SETTINGS / f"{args.feed}.yaml"
        settings = load_settings(path)
        if not path.exists():
            print(f"There is no {path}, so the defaults apply.", file=sys.stderr)
        return settings
    return FeedSettings()


def _rows(file: BinaryIO, name: str, settings: FeedSettings) -> Iterable[str]:
    # Arrow is slow to import, and other commands do without.
    from dropflow.formats.shaping import shaped_parts
    from dropflow.formats.whole_check import checked_parts

    # A file loads whole or not at all, so it is read to its end before a row is shown.
    remarks = []
    for part, rows in checked_parts(file, name, settings):
        if part.table_suffix:
            remarks.append(f"Rows for the table FEED_{part.table_suffix}: {rows:,}.")
        elif not rows:
            remarks.append(f"The file has no rows. Its columns are: {', '.join(part.columns)}.")
        remarks += part.notes + [f"Set aside: {row.reason}" for row in part.set_aside]
    sys.stderr.writelines(f"{remark}\n" for remark in remarks)
    for table in shaped_parts(file, name, settings):
        for batch in table.batches:
            yield "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in batch.to_pylist())


def _print(texts: Iterable[str]) -> None:
    try:
        for text in texts:
            sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `| head` has seen enough; keep Python's last flush quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
