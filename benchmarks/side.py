"""What the two sides of the comparison have in common."""

import secrets
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

import psycopg

from benchmarks.rows import Connection
from tests.support.stack import Stack, wait_until

HERE = Path(__file__).parent


class Kind(NamedTuple):
    """How a feed is set up.

    :param interval: the seconds between the baseline's looks.
    :param is_tuned: whether the baseline loads all files in one task.
    :param settings: Dropflow's settings file.
    """

    interval: float = 30
    is_tuned: bool = False
    settings: str = ""


USUAL, EVERY_SECOND, TUNED = Kind(), Kind(1), Kind(1, is_tuned=True)


class Side(Stack, ABC):
    """A stack under measurement. It holds its connections, because a login costs more than many queries."""

    name: str
    first_up_seconds: float

    def start(self) -> None:
        self.run(str(HERE / "prepare-images"))
        began = time.monotonic()
        self.up()
        self.first_up_seconds = time.monotonic() - began

    @cached_property
    def warehouse(self) -> Connection:
        return psycopg.connect(self.dsn(), autocommit=True)

    @cached_property
    def airflow(self) -> Connection:
        return psycopg.connect(self.dsn("airflow", "airflow"), autocommit=True)

    def disconnect(self) -> None:
        for name in ("warehouse", "airflow", "admin"):
            if held := vars(self).pop(name, None):
                held.close()

    def metadata(self, query: str, *params: object) -> list[tuple[Any, ...]]:
        cursor = self.airflow.execute(query, params or None)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that the containers see, on the feeds' mount, so that a drop is a rename."""
        with TemporaryDirectory(prefix=".bench-", dir=self.data) as folder:
            Path(folder).chmod(0o755)
            yield Path(folder)

    def inside(self, path: Path) -> str:
        """The containers' name for a path under data/."""
        return f"/data/{path.relative_to(self.data)}"

    def wait_for_dags(self, *dag_ids: str) -> None:
        query = "SELECT DISTINCT dag_id FROM serialized_dag JOIN dag USING (dag_id) WHERE NOT is_stale"
        wait_until(lambda: {row[0] for row in self.metadata(query)} >= set(dag_ids), f"the DAGs {dag_ids}")

    def waiting_since(self, dag_id: str) -> float:
        """Wait until a triggerer has the DAG's sensor, and return when the sensor deferred."""
        query = """
            SELECT trigger.created_date FROM task_instance JOIN trigger ON trigger.id = trigger_id
            WHERE dag_id = %s AND state = 'deferred' AND triggerer_id IS NOT NULL
        """
        [(deferred,)] = wait_until(lambda: self.metadata(query, dag_id), f"{dag_id} to wait", timeout=300)
        return float(deferred.timestamp())

    def halt(self, dag_id: str) -> None:
        """Pause the DAG and end its runs, so that nothing of it weighs on the next scenario."""
        self.pause(dag_id)
        query = "SELECT run_id FROM dag_run WHERE dag_id = %s AND state IN ('queued', 'running')"
        for (run_id,) in self.metadata(query, dag_id):
            self.api("PATCH", f"dags/{dag_id}/dagRuns/{quote(run_id)}", json={"state": "success"})

    @contextmanager
    def feeds(self, count: int, kind: Kind = USUAL, apart: float = 0) -> Iterator[list[str]]:
        """New feeds, all waiting. Only the baseline's start `apart` seconds apart."""
        batch = secrets.token_hex(3)
        names = [f"bench_{batch}_{number}" for number in range(count)]
        try:
            for name in names:
                if kind.settings:
                    (self.root / "config" / "feeds" / f"{name}.yaml").write_text(kind.settings)
                (self.data / "feeds" / name).mkdir()
            self._start_feeds(names, kind, apart)
            for name in names:
                self.waiting_since(f"feed_{name}")
            yield names
        finally:
            for name in names:
                if self.metadata("SELECT 1 FROM dag WHERE dag_id = %s", f"feed_{name}"):
                    self.halt(f"feed_{name}")
            for name in names:
                for stage in ("feeds", "processing", "archive", "quarantine"):
                    shutil.rmtree(self.data / stage / name, ignore_errors=True)
                (self.root / "config" / "feeds" / f"{name}.yaml").unlink(missing_ok=True)
            self._forget_feeds(names)

    @abstractmethod
    def _start_feeds(self, names: list[str], kind: Kind, apart: float) -> None: ...

    @abstractmethod
    def _forget_feeds(self, names: list[str]) -> None: ...

    @abstractmethod
    def notice(self, dag_file: str) -> None:
        """Have a new or changed file in dags/ parsed soon."""

    @abstractmethod
    def feed_count(self) -> int: ...

    @abstractmethod
    def rows_loaded(self, feed: str) -> int:
        """The feed's committed rows. Cheap enough to poll."""

    @abstractmethod
    def empty(self, feed: str) -> None:
        """Make the feed as if it had loaded nothing."""
