"""Where a watched folder's files are at each stage of their life."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from dropflow.errors import FolderError
from dropflow.files.keys import is_key
from dropflow.files.names import display, is_temporary, slug

FEEDS = "feeds"
STAGES = ("processing", "archive", "quarantine")
# The Airflow connection with the keys of the bucket, where the stages are in one.
STORE_CONNECTION = "store"
_RETURNED = "returned-"


@dataclass(frozen=True)
class Places:
    waiting: Path
    processing: Path
    archive: Path
    quarantine: Path

    @classmethod
    def of(cls, root: Path, path: str) -> Self:
        watched = PurePosixPath(path)
        parts = watched.parts
        if not parts or watched.is_absolute() or ".." in parts or parts[0] in STAGES:
            raise FolderError(
                f"Cannot watch '{display(path)}'. Give a folder inside {root}, relative to it, such as "
                f"'incoming/scans', and outside {', '.join(STAGES)}."
            )
        is_feed = len(parts) == 2 and parts[0] == FEEDS and not is_temporary(parts[1])
        # A name ending in ~ is temporary, so no feed has it.
        namespace = parts[1] if is_feed else f"{slug(str(watched))}~"
        return cls(root / watched, *(root / stage / namespace for stage in STAGES))

    @property
    def namespace(self) -> str:
        """The name of its folder in each stage. For a feed, the feed's name."""
        return self.processing.name

    def returned(self, key: str) -> Path:
        """Where a file waits again when its own name has been taken meanwhile."""
        return self.waiting / returned_folder(key)


def returned_folder(key: str) -> str:
    return f"{_RETURNED}{key}"


def split_returned(relative: str) -> tuple[str | None, str]:
    """The `returned` subfolder that a waiting file is in, if any, and the path it was dropped under."""
    first, _, rest = relative.partition("/")
    if rest and first.startswith(_RETURNED) and is_key(first.removeprefix(_RETURNED)):
        return first, rest
    return None, relative
