"""A file that kills its process on every try ends in quarantine, and the rest of its batch is handled."""

import secrets
import subprocess

import pytest

from tests.faults import engine
from tests.support.stack import wait_until

pytestmark = pytest.mark.slow

OTHERS = [f"other-{number:02}.csv" for number in range(12)]

OWN_FUNCTION = """
import os
import signal
from datetime import UTC, datetime

from airflow.sdk import DAG

from dropflow import DropSensor, drop_task


@drop_task()
def handle(file):
    if file.path.name == "deadly.csv":
        os.kill(os.getpid(), signal.SIGKILL)


start = datetime(2026, 1, 1, tzinfo=UTC)
with DAG("NAME", schedule="@continuous", start_date=start, max_active_runs=1):
    handle.expand(batch=DropSensor(task_id="wait", folder="incoming/NAME").output)
"""

# Acts as the kernel does when a file takes too much memory: it kills whoever has the claimed file open.
KILLER = """
import os, pathlib, select, signal, sys
print("watching", flush=True)
while not select.select([sys.stdin], [], [], 0.01)[0]:
    for link in pathlib.Path("/proc").glob("[0-9]*/fd/*"):
        try:
            target = os.readlink(link)
            if target.startswith(f"/data/processing/{sys.argv[1]}/") and target.endswith("/deadly.csv"):
                os.kill(int(link.parts[2]), signal.SIGKILL)
        except OSError:
            pass
"""


def drop_together(folder, deadly_rows):
    """As one subfolder, so that one run claims them all. The deadly file is the first of its batch."""
    staging = folder / ".staging"
    staging.mkdir()
    (staging / "deadly.csv").write_text("id\n" + "".join(f"{row}\n" for row in range(deadly_rows)))
    for name in OTHERS:
        (staging / name).write_text(f"id\n{name}\n")
    staging.rename(folder / "batch")


def assert_only_the_deadly_file_is_quarantined(stack, name):
    def found(stage, pattern):
        return sorted((stack.data / stage).glob(f"*{name}*/**/{pattern}"), key=lambda path: path.name)

    wait_until(
        lambda: len(found("archive", "*.csv") + found("quarantine", "*.csv")) == len(OTHERS) + 1,
        "every file to be put away",
        timeout=300,
        interval=1,
    )
    assert [path.name for path in found("archive", "*.csv")] == OTHERS
    (reason,) = found("quarantine", "deadly.csv.*")
    assert "died 3 times" in reason.read_text()


def test_with_a_users_function(containers):
    name = f"deadly_{secrets.token_hex(3)}"
    folder = containers.data / "incoming" / name
    folder.mkdir()
    containers.add_dag(name, OWN_FUNCTION.replace("NAME", name))
    drop_together(folder, deadly_rows=1)
    assert_only_the_deadly_file_is_quarantined(containers, name)
    (containers.root / "dags" / f"{name}.py").unlink()


def test_with_the_feed_loader(containers):
    feed = f"deadly_{secrets.token_hex(3)}"
    # In this mode all the files are one batch, whatever their sizes.
    containers.add_feeds(feed, settings="mode: merge\nkey: id\n")
    worker = engine.inspect(engine.running(containers, "worker"))
    # Airflow hides a task's open files from its own user, so the killer needs a container of its own.
    command = [
        *("docker", "run", "--rm", "-i", f"--pid=container:{worker['Id']}", "--network=none", "--user=0"),
        *("--cap-add=SYS_PTRACE", "--entrypoint=python", worker["Image"], "-c", KILLER, feed),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        assert killer.stdout.readline() == "watching\n"
        drop_together(containers.data / "feeds" / feed, deadly_rows=1_000_000)
        assert_only_the_deadly_file_is_quarantined(containers, feed)
    assert [state for _, state, _ in containers.ledger(feed)] == ["quarantined", *["loaded"] * len(OTHERS)]
    assert containers.sql(f"SELECT id FROM {feed} ORDER BY id") == [(name,) for name in OTHERS]
