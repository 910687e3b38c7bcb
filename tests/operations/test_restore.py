"""A restore over a running stack: one that fails, and one that works. CI runs this."""

import pytest

from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

# Stands for any image that will not start on a new volume, as Postgres 18 would not on the former mount.
NO_START = "services: {postgres: {environment: {POSTGRES_INITDB_ARGS: --no-such-option}}}"
NO_INIT = "services: {init: {command: ['false']}}"


@pytest.fixture(scope="module")
def stack(clone):
    stack = clone()
    stack.up()
    stack.drop("report", "before.csv", "id\n1\n")
    wait_until(lambda: stack.files_in("archive", "report"), "the first file")
    stack.backup = stack.make("backup").stdout.strip()
    stack.drop("report", "after.csv", "id\n2\n")
    stack.ledger("report", at_least=2)
    return stack


def volumes(stack):
    return docker("volume", "ls", "--quiet", f"--filter=name={stack.setting('PROJECT')}.*postgres").split()


def restore(stack, override=None):
    path = stack.root / "docker-compose.override.yaml"
    if override:
        path.write_text(override)
    done = stack.make("restore", FROM=stack.backup, CONFIRM="yes", check=False)
    path.unlink(missing_ok=True)
    return done


def test_a_postgres_that_does_not_start_costs_nothing(stack):
    before = stack.containers(), volumes(stack)
    failed = restore(stack, NO_START)
    assert failed.returncode and "no-such-option" in failed.stderr
    assert (stack.containers(), volumes(stack)) == before
    assert stack.sql("SELECT id FROM report ORDER BY 1") == [("1",), ("2",)]


def test_the_old_volume_goes_once_the_restored_stack_is_up(stack):
    [old] = volumes(stack)
    done = restore(stack)
    assert done.returncode == 0, done.stderr
    assert volumes(stack) == [stack.setting("POSTGRES_VOLUME")] != [old]
    assert stack.login().get("/api/v2/dags").is_success
    stack.drop("report", "later.csv", "id\n3\n")
    assert [name for name, _, _ in stack.ledger("report", at_least=2)] == ["before.csv", "later.csv"]
    assert stack.sql("SELECT id FROM report ORDER BY 1") == [("1",), ("3",)]


def test_the_old_volume_stays_if_the_restored_stack_does_not_come_up(stack):
    [old] = volumes(stack)
    failed = restore(stack, NO_INIT)
    kept = volumes(stack)
    try:
        assert failed.returncode and f"kept in the volume {old}" in failed.stderr
        assert old in kept and len(kept) == 2
    finally:
        docker("volume", "rm", "--force", old)
