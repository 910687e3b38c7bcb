"""`dropflow init DIR`: write a project from the repository's files, which the wheel carries."""

import argparse
import os
import shlex
from pathlib import Path

from dropflow.errors import DropflowError
from dropflow.stack.project_files import RECORD, record_of, shipped_files


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "write a new project, ready for `make up`"
    parser = subparsers.add_parser("init", help=summary, description=summary)
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="made if need be; nothing in it is overwritten"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    files, folder = shipped_files(), args.folder
    files[RECORD] = record_of(files)
    tops = {name.partition("/")[0] for name in files}
    if taken := sorted(name for name in tops if os.path.lexists(folder / name)):
        raise DropflowError(
            f"{folder} already has {', '.join(taken)}. Nothing was written; name a new folder."
        )

    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        file.write(folder / name)
    print(f"Wrote a Dropflow project. Start it with:\n\n    cd {shlex.quote(str(folder))}\n    make up")
    return 0
