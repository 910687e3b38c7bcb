"""What the scripts decide before they start anything."""

import shutil

import pytest

from tests.support.stack import Stack


@pytest.fixture
def project(tmp_path):
    return Stack.throwaway(tmp_path / "project")


def shell(project, script):
    return project.run(
        "bash", "-euc", f". scripts/lib/stack.sh; . scripts/lib/checks.sh; {script}", check=False
    )


def test_a_missing_socket_is_named(project):
    project.configure(DOCKER_SOCKET="missing.sock")
    assert "DOCKER_SOCKET is 'missing.sock'" in shell(project, "check_socket").stderr


def test_no_two_checkouts_share_a_project_name(project, tmp_path):
    def name(stack):
        assert shell(stack, "create_secrets; load_instance; save_instance").returncode == 0
        return stack.setting("PROJECT")

    first = name(project)
    (project.root / ".instance").unlink()
    assert name(project) == first
    copy = Stack(shutil.copytree(project.root, tmp_path / "copy"))
    assert name(copy) != first
    moved = Stack(project.root.rename(tmp_path / "moved"))
    assert name(moved) == first
    assert name(Stack.throwaway(project.root)) != first
