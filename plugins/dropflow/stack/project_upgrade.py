"""Works out what must change in a project for it to hold another version's files and the user's edits."""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from dropflow.errors import DropflowError
from dropflow.stack import carry_over
from dropflow.stack.project_files import LIBRARY, RECORD, File, digest, record_of

# The user's to change or delete. The stack does not depend on what they hold.
_THE_USERS = (
    "dags/examples/",
    "tests/",
    "plugins/line_count.py",
    "requirements.txt",
    "config/declarations.yaml",
)
# Lists in which every line stands alone.
_LINE_LISTS = (".gitignore", ".gitattributes", ".dockerignore", "plugins/.airflowignore")
SET_ASIDE = ".local/before-upgrade"


@dataclass
class Plan:
    """What an upgrade does.

    :param changes: a word for what happens, by path.
    :param writes: the new content by path, or None for a file to remove.
    :param conflicts: files that the user and Dropflow have both changed.
    """

    changes: dict[str, str] = field(default_factory=dict)
    writes: dict[str, File | None] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, change: str, name: str, file: File | None) -> None:
        self.changes[name], self.writes[name] = change, file

    def carry_out(self, project: Path, aside: Path) -> None:
        """Files with edits are first copied to `aside`. The record is written last, so a rerun goes on."""
        for name, file in self.writes.items():
            path = project / name
            if self.changes[name] in ("merge", "replace"):
                File(path.read_bytes()).write(aside / name)
            if file:
                file.write(path)
            else:
                path.unlink()
                _remove_emptied(path.parent)


def plan_upgrade(
    project: Path, files: dict[str, File], *, keep: Collection[str] = (), replace: Collection[str] = ()
) -> Plan:
    """`keep` and `replace` settle conflicts, with the user's file or with Dropflow's."""
    if not (project / LIBRARY / "version.py").is_file() or (project / "tests/support/stack.py").exists():
        raise DropflowError(
            f"{project} was not made by `dropflow init`. A clone of the repository is upgraded with git."
        )
    has_record = (project / RECORD).exists()
    try:
        record = json.loads((project / RECORD).read_text()) if has_record else carry_over.first_release()
    except ValueError as error:
        raise DropflowError(f"{RECORD} is damaged ({error}). Put it back from git.") from None

    plan = Plan()
    for name in sorted({*record["files"], *files}):
        path, new = project / name, files.get(name)
        mine = path.read_bytes() if path.is_file() else None
        before, now = record["files"].get(name), None if mine is None else digest(mine)
        after = digest(new.content) if new else None
        if now == after or (before == after and now):
            continue
        if now == before and name.startswith(_THE_USERS) and _was_deleted(project, name, record["files"]):
            continue
        if now == before:
            plan.add("remove" if not new else "update" if now else "add", name, new)
        elif name.startswith(_THE_USERS):
            plan.notes += [f"{name} stays as you have it."] if now else []
        elif mine is None:
            plan.add("add", name, new)
        elif name in carry_over.FILES and new:
            texts = {"shipped": record["settings"][name], "new": new.content.decode()}
            _merge(plan, name, mine, carry_over.merge(mine.decode(), **texts))
            for setting, value in carry_over.overruled(mine.decode(), **texts).items():
                plan.notes.append(f"{name}: {setting} stays as you have it. Dropflow's is now {value}.")
        elif name in _LINE_LISTS and new:
            lines = mine.decode().splitlines()
            lines += [line for line in new.content.decode().splitlines() if line not in lines]
            _merge(plan, name, mine, "".join(f"{line}\n" for line in lines))
        elif name in replace:
            plan.add("replace", name, new)
        elif name not in keep:
            plan.conflicts.append(name)

    if not has_record or (project / RECORD).read_bytes() != record_of(files).content:
        plan.add("update" if has_record else "add", RECORD, record_of(files))
    return plan


def _was_deleted(project: Path, name: str, written: Collection[str]) -> bool:
    """Whether the user has deleted the folder that a new file would go in."""
    folder = PurePosixPath(name).parent
    return not (project / folder).exists() and any(PurePosixPath(old).parent == folder for old in written)


def _merge(plan: Plan, name: str, mine: bytes, merged: str) -> None:
    if digest(merged.encode()) != digest(mine):
        plan.add("merge", name, File(merged.encode()))


def _remove_emptied(folder: Path) -> None:
    """A package that is gone must not live on as an empty folder, which Python would still import."""
    if all(path.name == "__pycache__" for path in folder.iterdir()):
        shutil.rmtree(folder, ignore_errors=True)
