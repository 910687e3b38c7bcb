"""`make venv` in a new project."""

import subprocess
from importlib.metadata import distributions

import pytest

from dropflow.stack.pins import pins_for
from tests.support.stack import Stack
from tests.support.wheels import run_dropflow


@pytest.mark.parametrize(
    ("python", "pinned"),
    [
        ("3.11.2", ["any", "old"]),
        ("3.11.7", ["any", "old", "patched"]),
        ("3.13.5", ["any", "capped", "old", "patched", "recent"]),
        ("3.14.0", ["any", "old", "patched", "recent"]),
    ],
)
def test_the_images_versions_are_pinned_where_the_hosts_python_can_have_them(tmp_path, python, pinned):
    needs = {"any": "", "patched": ">=3.11.5", "recent": ">=3.12", "capped": ">=3.12, <3.14", "cloned": ""}
    needs["old"] = ">=3.5.*"  # not a valid range
    for name, needed in needs.items():
        record = tmp_path / f"{name}-1.0.dist-info"
        record.mkdir()
        requirement = f"Requires-Python: {needed}\n" if needed else ""
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n{requirement}")
    (tmp_path / "cloned-1.0.dist-info" / "direct_url.json").write_text('{"url": "file:///cloned"}')

    assert pins_for(python, distributions(path=[str(tmp_path)])) == [f"{name}==1.0" for name in pinned]


@pytest.mark.slow
def test_the_environment_holds_the_locked_packages_and_finds_the_projects_modules(site, tmp_path):
    run_dropflow(site, "init", tmp_path / "project")
    project = Stack(tmp_path / "project")
    (project.root / "requirements.txt").write_text("humanfriendly\n")

    python = project.run("env", "-u", "DROPFLOW_VENV", "make", "-s", "venv").stdout.strip()

    assert python == str(project.root / ".venv/bin/python")
    frozen = subprocess.check_output([python, "-m", "pip", "freeze"], text=True).lower().replace("_", "-")
    lock = (project.root / "requirements/stack.txt").read_text()
    [unlocked] = [
        line for line in frozen.split() if f"{line.replace('.', '-')} " not in lock.replace(".", "-")
    ]
    assert unlocked.startswith("humanfriendly==")
    where = subprocess.check_output(
        [python, "-I", "-c", "import dropflow; print(*dropflow.__path__)"], text=True
    )
    assert where.strip() == str(project.root / "plugins/dropflow")
    assert (project.root / "plugins/dropflow/py.typed").exists()
