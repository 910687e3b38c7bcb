"""A large file's SHA-256, worked out while the file is being read for its rows."""

import hashlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

_BLOCK_BYTES = 2**20


@contextmanager
def hashed_meanwhile(fd: int) -> Iterator[Future[str]]:
    """Leaves the file's position alone. Take the result inside the block, whose end stops the work."""
    stop = threading.Event()

    def sha256() -> str:
        digest, position = hashlib.sha256(), 0
        while not stop.is_set() and (block := os.pread(fd, _BLOCK_BYTES, position)):
            digest.update(block)
            position += len(block)
        return digest.hexdigest()

    with ThreadPoolExecutor(max_workers=1) as thread:
        try:
            yield thread.submit(sha256)
        finally:
            stop.set()
