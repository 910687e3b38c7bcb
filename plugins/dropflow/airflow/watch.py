"""What a sensor and its trigger both look at."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from dropflow.errors import FolderError
from dropflow.feeds import Feed, data_dir
from dropflow.files.places import FEEDS
from dropflow.sources import FolderSource, Rules, Scan
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS

# Waking a task takes about this long, so the trigger fires that much before a file has settled.
# It is under the second that a scan reports for a file held open, which must wake nobody.
WAKE_SECONDS = 0.95


@dataclass(frozen=True)
class Watch:
    """A folder and its rules, in plain values that Airflow can store. A feed's rules are its settings."""

    path: str
    pattern: str = "*"
    done_marker: str | None = None
    settle_seconds: float = DEFAULT_SETTLE_SECONDS

    @property
    def source(self) -> FolderSource:
        return FolderSource(data_dir(), self.path)

    @property
    def feed(self) -> Feed | None:
        parent, _, name = self.path.partition("/")
        return Feed(name) if parent == FEEDS else None

    def look(self) -> tuple[Rules, Scan]:
        """Settings are read at every look, so that an edit needs no restart."""
        if feed := self.feed:
            rules = feed.rules()
        else:
            rules = Rules(self.pattern, self.done_marker, self.settle_seconds, in_order=False)
        return rules, self.source.scan(rules)


def settles_soon(scan: Scan) -> bool:
    return scan.next_look is not None and scan.next_look <= WAKE_SECONDS


def own_folder(folder: str) -> str:
    """A user's folder as a path relative to the data folder."""
    path = PurePosixPath(folder)
    if path.is_relative_to(data_dir()):
        path = path.relative_to(data_dir())
    if path.parts[:1] == (FEEDS,):
        raise FolderError(f"'{folder}' belongs to the feeds. Watch another folder, such as 'incoming/scans'.")
    return FolderSource(data_dir(), str(path)).path
