"""`make venv` in a new project."""

import subprocess

import pytest

from tests.support.stack import Stack
from tests.support.wheels import run_dropflow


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
