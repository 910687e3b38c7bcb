"""The steps of scripts/restore that handle files. What they replace is set aside, not deleted."""

import filecmp
import os
import re
import shutil
import tarfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from dropflow.errors import DropflowError
from dropflow.files import disk
from dropflow.stack import carry_over
from dropflow.stack.backup import archive, dumps
from dropflow.stack.backup.data_copy import OWN_PREFIX
from dropflow.stack.stamp import Stamp

# While this folder exists the restore is half done, and `make up` refuses to start.
UNFINISHED = ".local/restoring"
# These describe the checkout and its host, which a backup knows nothing about.
_KEPT_SETTING = re.compile(
    r"^(AIRFLOW_VERSION|POSTGRES_VERSION|REDIS_VERSION|RABBITMQ_VERSION|PORT|WAREHOUSE_PORT|REDIS_PORT"
    r"|RABBITMQ_PORT|PRIVATE_ADDRESS|DOCKER_SOCKET|IMAGES|REGISTRY)=.*\n?",
    re.MULTILINE,
)


def verify(source: IO[bytes], postgres: int) -> str:
    """Read the whole archive, writing nothing, and describe it."""
    manifest, _ = archive.read(source, lambda *_: Path(os.devnull))
    Stamp(manifest.airflow, manifest.fab).refuse_if_newer_than_installed(otherwise="use an earlier backup.")
    if manifest.postgres > postgres:
        raise DropflowError(
            f"The backup is from Postgres {manifest.postgres}, and this is the older {postgres}. "
            f"Nothing was changed.\nSet POSTGRES_VERSION={manifest.postgres} in .env."
        )
    return f"taken at {manifest.taken_at} with Airflow {manifest.airflow}"


def restore_databases(source: IO[bytes], scratch: Path, admin_dsn: str) -> None:
    """Fill a new, empty server. Nothing else is touched, so a failure here leaves the stack as it was."""
    with TemporaryDirectory(prefix="dumps-", dir=scratch) as folder:
        wanted = {name: Path(folder, name) for name in dumps.NAMES}
        Path(folder, "databases").mkdir()
        archive.read(source, lambda _, name: wanted.get(name, Path(os.devnull)))
        dumps.load(Path(folder), admin_dsn)


def restore_files(source: IO[bytes], project: Path, data: Path) -> list[str]:
    """Put data/ and the settings in place. Returns where the former files are."""
    # Inside data/, which may be a mount of its own, so that its files are written once and then renamed.
    staging = data / f"{OWN_PREFIX}unpacking"
    replaced = f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    # The former secrets must not stay in data/, where tasks could read them.
    old_data, old_settings = data / f"{OWN_PREFIX}{replaced}", project / ".local" / replaced
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    try:
        _unpack(source, staging, project.stat())
        disk.make_directories(project / UNFINISHED)
        _replace_data(staging / "data", data, old_data)
        _replace_settings(staging / "settings", project, old_settings)
    finally:
        shutil.rmtree(staging)
    os.sync()
    shown = {old_data: f"data/{old_data.name}", old_settings: f".local/{replaced}"}
    return [name for path, name in shown.items() if path.exists()]


def _unpack(source: IO[bytes], staging: Path, owner: os.stat_result) -> None:
    manifest, members = archive.read(source, lambda number, _: staging / str(number))
    disk.give_to_parents_owner(staging)
    # Folders first, so that they are ours until their mode is set. Links last, so that none is followed.
    places = sorted(
        manifest.places.items(), key=lambda item: _turn(members[item[1]], depth=item[0].count("/"))
    )
    for place, number in places:
        member, path = members[number], staging / place
        disk.make_directories(path.parent)
        if member.isdir():
            path.mkdir(exist_ok=True)
            path.chmod(member.mode)
        elif member.issym():
            path.symlink_to(member.linkname)
        else:
            (staging / str(number)).rename(path)
            path.chmod(member.mode & 0o777)
            os.utime(path, (member.mtime, member.mtime))
        is_ours = member.uname == archive.PROJECT_OWNER
        ids = (owner.st_uid, owner.st_gid) if is_ours else (member.uid, member.gid)
        with suppress(PermissionError):
            os.chown(path, *ids, follow_symlinks=False)


def _turn(member: tarfile.TarInfo, depth: int) -> tuple[int, int]:
    return (0, depth) if member.isdir() else (2, -depth) if member.issym() else (1, 0)


def _replace_data(restored: Path, data: Path, aside: Path) -> None:
    for name in disk.names_in(data):
        if not name.startswith(OWN_PREFIX):
            _set_aside(data / name, aside / name)
    for name in disk.names_in(restored):
        (restored / name).rename(data / name)


def _replace_settings(restored: Path, project: Path, aside: Path) -> None:
    settings = restored / ".env"
    settings.write_text(_with_kept_settings(settings.read_text(), (project / ".env").read_text()))
    theirs, ours = restored / carry_over.AIRFLOW_CFG, project / carry_over.AIRFLOW_CFG
    if theirs.exists() and ours.exists():
        theirs.write_text(carry_over.renew_airflow_cfg(theirs.read_text(), ours.read_text()))
    # A feed that had no settings then must have none now.
    for path in (project / "config" / "feeds").glob("*.yaml"):
        if not (restored / path.relative_to(project)).exists():
            _set_aside(path, aside / path.relative_to(project))
    for name, _ in disk.regular_files(restored):
        target = project / name
        if target.exists():
            if filecmp.cmp(restored / name, target, shallow=False):
                continue
            _set_aside(target, aside / name)
        _copy(restored / name, target)


def _with_kept_settings(settings: str, present: str) -> str:
    lines = {line[1]: f"{line[0].rstrip()}\n" for line in _KEPT_SETTING.finditer(present)}
    merged = _KEPT_SETTING.sub(lambda line: lines.pop(line[1], ""), settings.rstrip("\n") + "\n")
    return merged + "".join(lines.values())


def _set_aside(path: Path, target: Path) -> None:
    disk.make_directories(target.parent)
    shutil.move(path, target, copy_function=_copy)


def _copy(source: str | Path, target: str | Path) -> None:
    """The mode comes before the content, which may be secret."""
    source, target = Path(source), Path(target)
    disk.make_directories(target.parent)
    target.touch(mode=source.stat().st_mode & 0o777)
    shutil.copyfile(source, target)
    disk.give_to_parents_owner(target)
