import os

import pytest

from dropflow.folder import Folder, Rules


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, "feeds/orders")
    folder.places.waiting.mkdir(parents=True)
    return folder


@pytest.fixture
def drop(folder):
    def drop(name, content=b"a\n1\n"):
        path = folder.places.waiting / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return drop


@pytest.fixture
def take(folder):
    """Claims whatever is ready, with no settle time."""
    return lambda **rules: folder.claim(folder.scan(Rules(settle_seconds=0, **rules)).ready)


@pytest.fixture
def contents():
    """Every file under a directory, by relative path."""

    def contents(top):
        return {os.path.relpath(path, top): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    return contents
