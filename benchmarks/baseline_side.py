"""Stock Airflow, from the files in baseline/, with the DAG in dags/usual_feeds.py."""

import json
import secrets
import shutil
import time
from functools import cached_property

from benchmarks.rows import create_table
from benchmarks.side import HERE, Kind, Side

_FEEDS_FILE = "usual_feeds.py"


class Baseline(Side):
    name = "baseline"

    @cached_property
    def _kinds(self) -> dict[str, tuple[float, bool]]:
        """The sensor's interval and whether the DAG is tuned, by feed."""
        return {}

    def start(self) -> None:
        for path in (self.root / "dags").glob("*.py"):  # all but the examples
            path.unlink()
        shutil.copy(HERE / "dags" / _FEEDS_FILE, self.root / "dags")
        shutil.copy(HERE / "baseline" / "docker-compose.yaml", self.root)
        shutil.copy(HERE / "baseline" / "http-probe", self.root)
        shutil.copy(HERE / "baseline" / "up", self.root / "scripts")
        self._write_feeds()
        super().start()
        for example in ("wait_for_report", "own_files"):
            self.waiting_since(example)

    def _start_feeds(self, names: list[str], kind: Kind, apart: float) -> None:
        for name in names:
            create_table(self.warehouse, name)
            (self.data / "archive" / name).mkdir()
            self._kinds[name] = kind.interval, kind.is_tuned
        self._write_feeds()
        self.notice(_FEEDS_FILE)
        self.wait_for_dags(*(f"feed_{name}" for name in names))
        for name in names:
            self.pause(f"feed_{name}", False)
            time.sleep(apart)

    def _forget_feeds(self, names: list[str]) -> None:
        for name in names:
            self.warehouse.execute(f"DROP TABLE IF EXISTS {name}")
            self._kinds.pop(name, None)
        self._write_feeds()

    def _write_feeds(self) -> None:
        draft = self.root / "feeds.json"
        draft.write_text(json.dumps(self._kinds))
        draft.replace((self.root / "dags" / _FEEDS_FILE).with_suffix(".json"))

    def notice(self, dag_file: str) -> None:
        # What the UI's Reparse button does. Left alone, a new file would wait up to five minutes.
        self.metadata(
            "INSERT INTO dag_priority_parsing_request (id, bundle_name, relative_fileloc)"
            " VALUES (%s, 'dags-folder', %s)",
            secrets.token_hex(16),
            dag_file,
        )

    def feed_count(self) -> int:
        return len(self._kinds)

    def rows_loaded(self, feed: str) -> int:
        [(rows,)] = self.warehouse.execute(f"SELECT count(*) FROM {feed}")
        return int(rows)

    def empty(self, feed: str) -> None:
        self.warehouse.execute(f"TRUNCATE {feed}")
