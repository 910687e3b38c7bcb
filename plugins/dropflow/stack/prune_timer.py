"""Runs dropflow.stack.prune on a schedule. Between times, nothing but a shell is resident."""

import os
import subprocess
import sys

# `read` waits on a pipe that closes with the scheduler, and returns above 128 only when its time is up.
_LOOP = 'while read -rt "$0"; (($? > 128)); do nice "$1" -m dropflow.stack.prune </dev/null; done'


def start() -> None:
    """The timer lasts for as long as this process does."""
    waiting_end, _held_open = os.pipe()
    seconds = os.environ.get("PRUNE_EVERY_SECONDS") or "3600"
    subprocess.Popen(["bash", "-c", _LOOP, seconds, sys.executable], stdin=waiting_end)
    os.close(waiting_end)
