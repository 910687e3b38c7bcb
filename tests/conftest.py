import os

import pytest

from tests.support.postgres import running_postgres
from tests.support.stack import Stack, has_engine


def pytest_sessionstart():
    """Every skip for want of an engine goes by `has_engine`, so this one check rules them all out."""
    if os.environ.get("DROPFLOW_TEST_NEEDS_CONTAINERS") and not has_engine():
        raise pytest.UsageError("No Docker engine answers, and the container tests may not be skipped.")


def pytest_itemcollected(item):
    if "stack" in item.fixturenames:
        item.add_marker("on_stack")


@pytest.fixture(scope="session")
def postgres():
    """A server of its own, with no stack."""
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """One throwaway stack for all tests. DROPFLOW_TEST_STACK names a running project to use instead."""
    if kept := os.environ.get("DROPFLOW_TEST_STACK"):
        yield Stack(kept)
        return
    stack = Stack.throwaway(tmp_path_factory.mktemp("stack"))
    try:
        stack.up()
        yield stack
    finally:
        stack.destroy()


@pytest.fixture
def containers(stack):
    """The stack, for tests that only make sense in containers."""
    if not stack.in_containers:
        pytest.skip("needs a Docker engine")
    return stack
