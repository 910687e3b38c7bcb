"""Writes a backup of a stack that may be in the middle of loads."""

import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from dropflow.errors import DropflowError
from dropflow.feeds import data_dir
from dropflow.files import disk
from dropflow.files.names import display
from dropflow.stack.backup import archive, dumps
from dropflow.stack.backup.data_copy import DataCopy
from dropflow.stack.databases import connect_when_up
from dropflow.stack.stamp import Stamp
from dropflow.store import bucket_of_store

_SETTINGS = (
    *(".env", ".private.env", ".secrets.env"),
    *("requirements.txt", "docker-compose.override.yaml", "config", "dags"),
)


def back_up_this_stack() -> str:
    """Write a new archive in backups/, and return its path from the project's folder."""
    project, folder = Path(os.environ["DROPFLOW_PROJECT"]), Path(os.environ["DROPFLOW_BACKUPS"])
    admin_dsn = os.environ["DROPFLOW_POSTGRES_ADMIN"]
    with connect_when_up(admin_dsn) as admin:
        stamp, postgres = Stamp.stored(admin), admin.info.server_version // 10000
    if stamp is None:
        raise DropflowError("There is nothing to back up yet. Run: make up")
    disk.make_directories(folder)
    now = datetime.now(UTC)
    path = folder / f"dropflow-{now:%Y%m%dT%H%M%SZ}-airflow-{stamp.airflow}.tar.gz"

    with archive.create(path, owner=project.stat().st_uid) as writer:
        data_copy = DataCopy(data_dir())
        places = dumps.dump(writer, admin_dsn, scratch=folder)
        for setting in _setting_files(project):
            name = f"settings/{setting.relative_to(project)}"
            with setting.open("rb") as file:
                places[name] = writer.add(name, os.fstat(file.fileno()), file)
        places |= data_copy.run(writer)
        taken_at = f"{now:%Y-%m-%d %H:%M:%S} UTC"
        writer.finish(archive.Manifest(taken_at, stamp.airflow, stamp.fab, postgres, places, writer.sha256))
    disk.give_to_parents_owner(path)
    disk.sync_directory(folder)
    for name in data_copy.left_out:
        print(f"Left out, because it was still arriving: data/{display(name)}", file=sys.stderr)
    if bucket := bucket_of_store():
        print(
            "Left to the bucket: claimed, archived and quarantined files, and task logs. "
            f"Back up {bucket.url} with its own tools, or turn on its versioning.",
            file=sys.stderr,
        )
    return f"backups/{path.name}"


def _setting_files(project: Path) -> Iterator[Path]:
    for top in (project / name for name in _SETTINGS):
        for path in (top, *sorted(top.rglob("*"))):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path
