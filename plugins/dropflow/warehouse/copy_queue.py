"""Runs COPY statements in a thread, so that the server stores some rows while we read more."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from psycopg import sql

from dropflow.postgres import Connection

PIECE_BYTES = 512 * 2**10
# Postgres stores a few large COPYs faster than many small ones.
_LARGEST_COPY_BYTES = 8 * 2**20
_COPY_SECONDS = 0.25


class CopyQueue:
    """Each COPY takes all the pieces that wait for it, up to what the server stores in a moment.

    A COPY never waits for data, and only its end waits for the server. So libpq never buffers a whole
    file, and a COPY that is long about it means a frozen worker, which `locks` relies on.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._waiting: deque[tuple[sql.Composed, bytes]] = deque()
        # One turn for each piece, with its size. When a turn ends, it or an earlier one has sent the piece.
        self._turns: deque[tuple[Future[None], int]] = deque()
        self._copy_bytes = PIECE_BYTES

    def put(self, statement: sql.Composed, piece: bytes) -> None:
        """Waits while two COPYs' worth is not yet stored. Raises what an earlier piece met."""
        while self._turns and (
            self._turns[0][0].done() or sum(size for _, size in self._turns) >= 2 * self._copy_bytes
        ):
            self._turns.popleft()[0].result()
        self._waiting.append((statement, piece))
        self._turns.append((self._sender.submit(self._copy_what_waits), len(piece)))

    def wait(self) -> None:
        while self._turns:
            self._turns.popleft()[0].result()

    def close(self) -> None:
        """Waits for the COPY that is under way, and starts no other."""
        self._sender.shutdown(cancel_futures=True)

    def _copy_what_waits(self) -> None:
        if not self._waiting:
            return
        statement, size, began = self._waiting[0][0], 0, time.monotonic()
        with self._connection.cursor() as cursor, cursor.copy(statement) as copy:
            while self._waiting and self._waiting[0][0] == statement and size < self._copy_bytes:
                _, piece = self._waiting.popleft()
                copy.write(memoryview(piece))
                size += len(piece)
        in_a_moment = int(size * _COPY_SECONDS / max(time.monotonic() - began, 0.001))
        self._copy_bytes = max(PIECE_BYTES, min(in_a_moment, _LARGEST_COPY_BYTES))
