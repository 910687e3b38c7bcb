"""Has DAG files parsed when something they depend on changes, so that they need no short timer."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle

from dropflow.airflow.internals.parsing import request_parse
from dropflow.errors import FolderError
from dropflow.feeds import known_feeds

_FEEDS_FILE = "feeds.py"


class WatchedDagsBundle(LocalDagBundle):
    """The dags/ folder. The DAG processor calls `refresh` every `[dag_processor] refresh_interval`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._seen: tuple[dict[str, int], list[str]] | None = None

    def refresh(self) -> None:
        files, feeds = self._files(), _feed_names()
        old_files, old_feeds = self._seen or (files, feeds)
        edited = [name for name in files if files[name] != old_files.get(name, files[name])]
        stale = {name for name in edited if self._defines_dags(name)}
        if len(stale) < len(edited):  # a module or data file that any DAG may read
            stale = set(filter(self._defines_dags, files))
        if feeds != old_feeds and _FEEDS_FILE in files:
            stale.add(_FEEDS_FILE)
        for name in stale:
            request_parse(self.name, name)
        self._seen = files, feeds

    def _files(self) -> dict[str, int]:
        """By ctime, because a copy can bring an old mtime along."""
        found = {}
        for folder, subfolders, names in os.walk(self.path):
            subfolders[:] = [name for name in subfolders if name != "__pycache__" and name[0] != "."]
            for path in (Path(folder, name) for name in names if name[0] != "."):
                with suppress(OSError):
                    found[str(path.relative_to(self.path))] = path.stat().st_ctime_ns
        return found

    def _defines_dags(self, name: str) -> bool:
        """Airflow's own test of a DAG file."""
        text = (self.path / name).read_bytes().lower() if name.endswith(".py") else b""
        return b"airflow" in text and (b"dag" in text or b"asset" in text)


def _feed_names() -> list[str]:
    try:
        return [feed.name for feed in known_feeds()]
    except FolderError:
        return []  # the parse that follows shows the error in the UI
