import shutil
import subprocess

import pytest

from tests.support.stack import CHECKOUT
from tests.support.wheels import build_wheel, install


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
    return build_wheel(source, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("site"))
