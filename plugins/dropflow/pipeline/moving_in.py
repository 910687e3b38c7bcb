"""Moving a file from elsewhere in the data folder into a feed."""

from pathlib import Path

from dropflow.feeds import Feed, data_dir, list_feeds
from dropflow.files import disk, linux
from dropflow.sources import Rules
from dropflow.sources.readiness import seconds_to_wait


def hand_over(path: Path, *, feed: str) -> bool:
    """Move the file into the feed once it is whole, and say whether it is gone from `path`.

    It stays while it is still being written, and while a file of its name is waiting in the feed.
    """
    list_feeds()  # raises on a worker that has no data folder, where every file would seem to be gone
    try:
        status = path.lstat()
    except FileNotFoundError:
        return True
    if not status.st_size or seconds_to_wait(path, status, Rules(), disk.file_system_time(data_dir())) != 0:
        return False
    target = Feed(feed).folder.places.waiting / path.name
    disk.make_directories(target.parent)
    if not linux.rename_if_free(path, target) and not target.exists():
        path.rename(target)  # this file system cannot rename on condition
    return not path.exists()
