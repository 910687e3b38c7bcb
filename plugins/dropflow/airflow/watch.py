"""What a sensor and its trigger both look at."""

import time
from dataclasses import dataclass
from pathlib import PurePosixPath

from dropflow.errors import FolderError
from dropflow.feeds import Feed, data_dir, rules_of
from dropflow.files.places import FEEDS
from dropflow.settings import SourceSettings
from dropflow.sources import FolderSource, Rules, Scan
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS
from dropflow.store import Store, store_for

# Waking a task takes about this long, so the trigger fires that much before a file has settled.
# It is under the second that a scan reports for a file held open, which must wake nobody.
WAKE_SECONDS = 0.95
# While more files are about to settle, wait this long for them: a burst is then one run, not two.
_GATHER_SECONDS = 2.0
# Bounds a run's XCom. The rest are taken by the next run.
MAX_FILES = 20_000


@dataclass(frozen=True)
class Watch:
    """A source and its rules, in plain values that Airflow can store. A feed's are in its settings.

    :param path: the folder. With `remote`, it only names the files' place in the store.
    """

    path: str
    pattern: str = "*"
    done_marker: str | None = None
    settle_seconds: float = DEFAULT_SETTLE_SECONDS
    remote: SourceSettings | None = None

    @property
    def folder(self) -> FolderSource:
        return FolderSource(data_dir(), self.path)

    @property
    def store(self) -> Store:
        return store_for(self.folder.places)

    @property
    def feed(self) -> Feed | None:
        parent, _, name = self.path.partition("/")
        return Feed(name) if parent == FEEDS else None

    def as_set_up(self) -> tuple[Rules, SourceSettings | None]:
        """Settings are read at every look, so that an edit needs no restart."""
        if feed := self.feed:
            settings = feed.settings()
            return rules_of(settings), settings.source
        return Rules(self.pattern, self.done_marker, self.settle_seconds, in_order=False), self.remote

    def gather(self, rules: Rules) -> Scan:
        deadline = time.monotonic() + _GATHER_SECONDS
        scan = self.folder.scan(rules)
        while settles_soon(scan) and time.monotonic() < deadline:
            time.sleep(max(scan.next_look or 0, 0.1 if scan.unsettled > 1 else 0))
            scan = self.folder.scan(rules)
        return scan


def settles_soon(scan: Scan) -> bool:
    return scan.next_look is not None and scan.next_look <= WAKE_SECONDS


def own_folder(folder: str) -> str:
    """A user's folder as a path relative to the data folder."""
    if "://" in folder:
        raise FolderError("A bucket or an SFTP server is no folder. Give DropSensor url= and connection=.")
    path = PurePosixPath(folder)
    if path.is_relative_to(data_dir()):
        path = path.relative_to(data_dir())
    if path.parts[:1] == (FEEDS,):
        raise FolderError(f"'{folder}' belongs to the feeds. Watch another folder, such as 'incoming/scans'.")
    return FolderSource(data_dir(), str(path)).path
