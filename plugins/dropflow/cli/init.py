"""`dropflow init DIR`: write a project from the repository's files, which the wheel carries."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

from dropflow.errors import DropflowError

_PACKAGE = Path(__file__).resolve().parents[1]
_PROJECT_FILES = _PACKAGE / "project"  # filled by force-include in pyproject.toml

# These work on tests/, benchmarks/ and pyproject.toml, which a project does not have.
_REPOSITORY_SCRIPTS = ("bench", "lint", "test", "test-faults")
_NEEDS_THE_REPOSITORY = """#!/bin/sh
echo "This command checks Dropflow itself. Run it in a clone of Dropflow's repository, not in a project." >&2
exit 1
"""


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "write a new project, ready for `make up`"
    parser = subparsers.add_parser("init", help=summary, description=summary)
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="made if need be; nothing in it is overwritten"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not _PROJECT_FILES.is_dir():
        raise DropflowError(
            "This copy of Dropflow has no project files. Install it with pip, and run that one."
        )
    folder: Path = args.folder
    if taken := sorted(name for name in os.listdir(_PROJECT_FILES) if os.path.lexists(folder / name)):
        raise DropflowError(
            f"{folder} already has {', '.join(taken)}. Nothing was written; name a new folder."
        )

    folder.mkdir(parents=True, exist_ok=True)
    _copy(_PROJECT_FILES, folder)
    _copy(_PACKAGE, folder / "plugins" / "dropflow")
    for name in _REPOSITORY_SCRIPTS:
        script = folder / "scripts" / name
        script.write_text(_NEEDS_THE_REPOSITORY)
        script.chmod(0o755)
    print(f"Wrote a Dropflow project. Start it with:\n\n    cd {shlex.quote(str(folder))}\n    make up")
    return 0


def _copy(source: Path, target: Path) -> None:
    """Not copytree, which would also give an existing `target` the permissions of `source`."""
    for path in source.iterdir():
        if path.name == "__pycache__" or path == _PROJECT_FILES:
            continue
        target.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            _copy(path, target / path.name)
        else:
            shutil.copy(path, target)
