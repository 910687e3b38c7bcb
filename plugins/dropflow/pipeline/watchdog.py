"""Stops a reader that spins. It counts CPU time, so a busy host or a slow disk stops nothing."""

import signal
import threading
from collections.abc import Iterator
from typing import NoReturn, TypeVar

from dropflow.errors import BadFile

# For one step of a reader. Some read all of a file before they give its first rows.
STEP_SECONDS = 60.0
_STEP_SECONDS_PER_MIB = 5

Item = TypeVar("Item")


def watched(steps: Iterator[Item], file_size: int) -> Iterator[Item]:
    allowed = STEP_SECONDS + _STEP_SECONDS_PER_MIB * file_size / 2**20
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield from steps
        return

    def give_up(*_: object) -> NoReturn:
        raise BadFile(
            f"Reading it made no progress in {allowed:,.0f} s of processor time. "
            "Export it again, in another format if you can."
        )

    signal.signal(signal.SIGVTALRM, give_up)
    while True:
        signal.setitimer(signal.ITIMER_VIRTUAL, allowed)
        # Python cannot interrupt a library's own loop. This one kills the process, which counts as a try.
        signal.setitimer(signal.ITIMER_PROF, 2 * allowed)
        try:
            item = next(steps)
        except StopIteration:
            return
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_PROF, 0)
        yield item
