import os

import pytest

from dropflow.pipeline.claiming import claim_without_ledger
from dropflow.sources import FolderSource, Rules
from dropflow.store import DiskStore


@pytest.fixture
def folder(tmp_path):
    folder = FolderSource(tmp_path, "feeds/orders")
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
def store(folder):
    return DiskStore(folder.places)


@pytest.fixture
def take(folder, store):
    """Claims whatever is ready, with no settle time, and returns only that."""

    def take(ready=None, **rules):
        rules, before = Rules(settle_seconds=0, **rules), store.claimed_keys()
        claimed = claim_without_ledger(folder, rules, folder.scan(rules).ready if ready is None else ready)
        return [file for file in claimed if file.key not in before]

    return take


@pytest.fixture
def contents():
    """Every file under a directory, by relative path."""

    def contents(top):
        return {os.path.relpath(path, top): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    return contents
