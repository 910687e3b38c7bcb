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


@pytest.mark.parametrize(
    ("name", "value", "is_accepted"),
    [
        ("PRIVATE_ADDRESS", "10.1.2.3", True),
        ("PRIVATE_ADDRESS", "172.31.0.1", True),
        ("PRIVATE_ADDRESS", "172.32.0.1", False),
        ("PRIVATE_ADDRESS", "0.0.0.0", False),
        ("KEEP_LOGS_DAYS", "0", True),
        ("KEEP_HISTORY_DAYS", "-1", False),
        ("PRUNE_EVERY_SECONDS", "0", False),
        ("DOCKER_SOCKET", "missing.sock", False),
    ],
)
def test_a_bad_setting_is_named(project, name, value, is_accepted):
    project.configure(**{name: value})
    done = shell(project, "check_settings")
    assert (done.returncode == 0, name not in done.stderr) == (is_accepted, is_accepted)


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
