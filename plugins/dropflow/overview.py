"""Each feed at a glance, for the Drops page and `dropflow status`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from dropflow.errors import DropflowError
from dropflow.feeds import Feed
from dropflow.files import disk
from dropflow.files.names import is_temporary
from dropflow.postgres import Connection
from dropflow.warehouse.overview import files_by_state


@dataclass(frozen=True)
class Glance:
    """A feed's files by stage.

    `loaded` and `duplicate` come from the ledger and only grow. The rest are what the folders hold now.

    :param problem: why the feed can take no files, if it cannot.
    """

    feed: Feed
    waiting: int
    loading: int
    loaded: int
    duplicate: int
    quarantined: int
    problem: str | None


def glance_at(connection: Connection, feeds: Iterable[Feed]) -> list[Glance]:
    entries = files_by_state(connection)
    return [_glance(feed, entries[feed.name]) for feed in feeds]


def _glance(feed: Feed, entries: Counter[str]) -> Glance:
    folder = feed.folder
    waiting = loading = quarantined = 0
    problem = None
    try:
        loading = len(disk.names_in(folder.places.processing))
        quarantined = sum(1 for key in disk.names_in(folder.places.quarantine) if folder.quarantined(key))
        # A listing and not a scan, which would open each file.
        names = [name for name, _ in disk.regular_files(folder.places.waiting, skip=is_temporary)]
        waiting = len(names)  # stands if the settings cannot be read
        waiting = sum(map(feed.rules().wants, names))
    except DropflowError as error:
        problem = str(error)
    except OSError as error:
        problem = f"Cannot read {error.filename}: {error.strerror}."
    return Glance(feed, waiting, loading, entries["loaded"], entries["duplicate"], quarantined, problem)
