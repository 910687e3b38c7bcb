"""The order of files that are seen for the first time in one look."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

# A file that was last changed this soon after its last write was written in place, or renamed at once.
_JUST_WRITTEN_SECONDS = 2
# A write this long after a whole file's creation is taken for new content, not for the end of a transfer.
_LONGEST_TRANSFER_SECONDS = 3600


@dataclass(frozen=True)
class Arrival:
    """A file in a source, whole or not. Times are in seconds since the epoch.

    :param identity: stays the same when the file is renamed or written to.
    :param dated: its own date, which a sender can set.
    :param changed: its last change of any kind, a rename or a chmod included.
    """

    relative: str
    identity: str
    created: float
    dated: float
    changed: float
    is_ready: bool


def places_in_order(
    arrivals: Iterable[Arrival], *, after: datetime | None, settle_seconds: float
) -> Iterator[tuple[Arrival, datetime]]:
    """Each file with its place. Places ascend, and lie past `after` even if a clock was set back.

    A file came at some time between its creation and its last change. Where those spans lie within the
    settle time of each other, nothing says which file came first, and they go by their own dates.
    """
    place = after or datetime.fromtimestamp(0, UTC)
    latest_look = place.timestamp()

    def earliest(file: Arrival) -> float:
        # One that is older than the last look, and was not seen then, has been moved in since.
        return min(file.created, file.changed) if file.created > latest_look else file.changed

    groups: list[list[Arrival]] = []
    end = float("-inf")
    for file in sorted(arrivals, key=earliest):
        if earliest(file) > end:
            groups.append([])
        groups[-1].append(file)
        end = max(end, file.changed + settle_seconds)
    for group in groups:
        for file in sorted(
            group, key=lambda file: (_own_date(file), file.changed, file.is_ready, file.relative)
        ):
            place = max(place + timedelta(microseconds=1), datetime.fromtimestamp(earliest(file), UTC))
            yield file, place


def _own_date(file: Arrival) -> float:
    """A transfer counts from its start, so that a slow one does not pass for newer than it is."""
    is_just_written = abs(file.changed - file.dated) < _JUST_WRITTEN_SECONDS
    is_rewritten = file.is_ready and file.dated - file.created > _LONGEST_TRANSFER_SECONDS
    return min(file.created, file.dated) if is_just_written and not is_rewritten else file.dated
