"""Builds and installs Dropflow's wheel, today's or the first release's."""

import subprocess
import sys

import pytest

from tests.support.stack import CHECKOUT, Stack

FIRST_RELEASE = "cf19561"


def build_wheel(source, folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=source, check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def install(wheel, site):
    """Beside this environment's packages."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target"]
    subprocess.run([*pip, site, wheel], check=True)
    return site


def run_dropflow(site, *words, input=""):
    command = [site / "bin" / "dropflow", *words]
    return subprocess.run(command, env={"PYTHONPATH": str(site)}, input=input, capture_output=True, text=True)


def files_of(folder):
    """Each file's content and whether it is executable."""
    return {
        str(path.relative_to(folder)): (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in folder.rglob("*")
        if path.is_file()
    }


def first_release_project(folder):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    (folder / "source").mkdir()
    subprocess.run(["tar", "-x", "-C", folder / "source"], input=archive.stdout, check=True)
    site = install(build_wheel(folder / "source", folder), folder / "site")
    run_dropflow(site, "init", folder / "project").check_returncode()
    return Stack(folder / "project")
