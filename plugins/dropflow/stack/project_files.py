"""The files that Dropflow writes in a project, and the record that later tells them from the user's edits."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dropflow.errors import DropflowError
from dropflow.stack import carry_over

RECORD = ".dropflow.json"
LIBRARY = "plugins/dropflow"

_PACKAGE = Path(__file__).resolve().parents[1]
_PROJECT_FILES = _PACKAGE / "project"  # filled by force-include in pyproject.toml

# These work on Dropflow's own tests, benchmarks/ and pyproject.toml, which a project does not have.
_REPOSITORY_SCRIPTS = ("bench", "lint", "test", "test-faults")
_NEEDS_THE_REPOSITORY = b"""#!/bin/sh
echo "This command checks Dropflow itself. Run it in a clone of Dropflow's repository, not in a project." >&2
exit 1
"""


class File(NamedTuple):
    content: bytes
    is_executable: bool = False

    def write(self, path: Path) -> None:
        """Whole or not at all. A file that is there keeps its permissions."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.part")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o777 if self.is_executable else 0o666)
        if path.exists():
            draft.chmod(path.stat().st_mode | (0o100 if self.is_executable else 0))
        draft.write_bytes(self.content)
        draft.replace(path)


def shipped_files() -> dict[str, File]:
    """By their paths in a project."""
    if not _PROJECT_FILES.is_dir():
        raise DropflowError(
            "This copy of Dropflow has no project files. Install it with pip, and run that one."
        )
    files = dict(_files_in(_PROJECT_FILES, "")) | dict(_files_in(_PACKAGE, f"{LIBRARY}/"))
    return files | {f"scripts/{name}": File(_NEEDS_THE_REPOSITORY, True) for name in _REPOSITORY_SCRIPTS}


def digest(content: bytes) -> str:
    """Line ends do not count, because git may have changed them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def record_of(files: dict[str, File]) -> File:
    record = {
        "files": {name: digest(file.content) for name, file in sorted(files.items())},
        "settings": {name: files[name].content.decode() for name in carry_over.FILES},
    }
    return File(json.dumps(record, indent=1).encode() + b"\n")


def _files_in(folder: Path, prefix: str) -> Iterator[tuple[str, File]]:
    for path in folder.iterdir():
        if path.is_file():
            yield prefix + path.name, File(path.read_bytes(), bool(os.stat(path).st_mode & 0o100))
        elif path.name != "__pycache__" and path != _PROJECT_FILES:
            yield from _files_in(path, f"{prefix}{path.name}/")
