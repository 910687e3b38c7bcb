"""Which files of a server's listing are on their way, and which are whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dropflow.files.names import is_temporary
from dropflow.ledger.rows import storable
from dropflow.ledger.sources import SourceFile
from dropflow.sources import RemoteFile, RemoteSource, Rules
from dropflow.sources.readiness import TRANSFER_PAUSE_SECONDS
from dropflow.sources.remote import Listing

_UNDER_ANOTHER_NAME = "temporary "


@dataclass(frozen=True)
class Sighting:
    """A version that has not been taken.

    :param state: its path's row, as it is to be if the file is not taken now.
    :param seconds_left: until it is ready if it stays as it is. None if only its sender can make it so.
    """

    file: RemoteFile
    state: SourceFile
    marker: RemoteFile | None
    seconds_left: float | None

    @property
    def is_ready(self) -> bool:
        return self.seconds_left == 0


def path_of(file: RemoteFile) -> str:
    return storable(file.relative)


def sightings(
    source: RemoteSource,
    rules: Rules,
    listing: Listing,
    changed: Sequence[RemoteFile],
    known: Callable[[Sequence[str]], dict[str, SourceFile]],
    now: datetime,
) -> list[Sighting]:
    """:param changed: the files whose version is not the one that was taken."""
    suffix, wanted = rules.done_marker, {}
    for file in changed:
        if _is_data(file.relative, rules):
            is_announced = suffix and file.relative + suffix in listing.files
            if (file.size or is_announced) and not (rules.in_order and file.dated >= listing.whole_until):
                wanted[path_of(file)] = file
    for file in changed if source.shows_uploads else ():
        # a.csv.part holds the place of a.csv.
        final = replace(
            file, relative=file.relative.rpartition(".")[0], version=_UNDER_ANOTHER_NAME + file.version
        )
        if is_temporary(file.relative.rpartition("/")[2]) and _is_data(final.relative, rules):
            wanted.setdefault(path_of(final), final)

    states, found = known(list(wanted)) if wanted else {}, []
    for path, file in wanted.items():
        state = _as_coming(states.get(path) or SourceFile(path, now), file, now)
        marker = listing.files.get(file.relative + suffix) if suffix else None
        if file.version.startswith(_UNDER_ANOTHER_NAME):
            left = None
        elif suffix:
            # The marker of an earlier version does not vouch for this one.
            left = 0.0 if marker and marker.version != state.taken_marker else None
        else:
            quiet = (now - state.changed_at).total_seconds()
            left = max(0.0, source.seconds_to_settle(file, rules, has_grown=state.has_grown) - abs(quiet))
        found.append(Sighting(file, state, marker, left))
    return found


def _is_data(relative: str, rules: Rules) -> bool:
    name = relative.rpartition("/")[2]
    return bool(name) and not is_temporary(name) and rules.wants(relative)


def _as_coming(state: SourceFile, file: RemoteFile, now: datetime) -> SourceFile:
    if state.coming == file.version:
        return state
    is_same_transfer = (now - state.changed_at).total_seconds() < TRANSFER_PAUSE_SECONDS
    earlier = state.coming or state.taken
    has_grown = is_same_transfer and earlier is not None and not earlier.startswith(_UNDER_ANOTHER_NAME)
    place = state.place if is_same_transfer else None
    return replace(state, coming=file.version, changed_at=now, has_grown=has_grown, place=place)
