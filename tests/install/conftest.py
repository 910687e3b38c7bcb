import shutil
import subprocess
import sys

import pytest

from tests.support.stack import CHECKOUT


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository of the checkout's files as they are now, committed or not."""
    source = tmp_path_factory.mktemp("source")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "--all"], [*author, "commit", "--message", "Snapshot"]):
        subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
    return source


@pytest.fixture(scope="session")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=source, check=True)
    [wheel] = folder.iterdir()
    return wheel
