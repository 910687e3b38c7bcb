import os
import secrets
import shutil
import subprocess

import pytest

from tests.support.stack import Stack, has_engine


@pytest.fixture
def feed(stack):
    """A fresh feed name on the shared stack."""
    name = f"operations_{secrets.token_hex(3)}"
    yield name
    for stage in ("feeds", "processing", "archive"):
        shutil.rmtree(stack.data / stage / name, ignore_errors=True)
    (stack.root / "config" / "feeds" / f"{name}.yaml").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Makes fresh clones, whose stacks are destroyed when the module ends."""
    if not has_engine():
        pytest.skip("needs a Docker engine")
    made = []

    def make(**settings):
        made.append(Stack.throwaway(tmp_path_factory.mktemp("clone"), **settings))
        return made[-1]

    yield make
    for stack in reversed(made):
        stack.destroy()


@pytest.fixture(scope="session")
def compose_program():
    """The Compose that the scripts would use."""
    if not has_engine():
        pytest.skip("needs a Docker engine")
    is_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    return (os.environ.get("COMPOSE") or ("docker compose" if is_plugin else "docker-compose")).split()
