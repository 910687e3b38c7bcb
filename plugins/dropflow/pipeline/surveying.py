"""One look at a source on a server: claim what is ready, then remove what is loaded, if the feed asks for it.

No connection to Postgres is held while the server is asked, since it may be slow for many feeds at once.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

from dropflow.errors import DropflowError
from dropflow.files import keys
from dropflow.ledger import claims, memory, sources
from dropflow.ledger.claims import Claim
from dropflow.ledger.sources import Source, SourceFile
from dropflow.pipeline.sighting import Sighting, path_of, sightings
from dropflow.postgres import Connection
from dropflow.servers.sftp import LoginRefused
from dropflow.settings import SourceSettings
from dropflow.sources import RemoteFile, RemoteSource, Rules, remote_source
from dropflow.sources.remote import Listing

# A long listing is followed by this many times its length of rest, so that it leaves room for other feeds.
_REST_FACTOR = 4
_REMOVALS_A_LOOK = 1000
_REFUSED_LOGIN_SECONDS = 60


@dataclass(frozen=True)
class Survey:
    """:param feed: whose claims these are in the ledger.
    :param ledger: opens a connection to it.
    :param loaded_among: of keys with their files' names, those whose files are done with.
    """

    feed: str
    settings: SourceSettings
    rules: Rules
    ledger: Callable[[], AbstractContextManager[Connection]]
    loaded_among: Callable[[Connection, dict[str, str]], set[str]]

    def look_if_due(self) -> tuple[float, str | None]:
        """Returns the seconds until the next look, and why the latest one failed, if it did."""
        every = self.settings["every_seconds"]
        with self.ledger() as connection:
            look = sources.begin_look(connection, self.feed, self.settings["url"], every)
            if not look:
                latest = sources.find(connection, self.feed, self.settings["url"])
                assert latest
                return (latest.next_look_at - sources.now(connection)).total_seconds(), latest.problem
        pause, problem, began = every, None, time.monotonic()
        try:
            with remote_source(self.settings) as source:
                listing = source.listing()
                rest = _REST_FACTOR * (time.monotonic() - began)
                pause = max(rest, min([every, *self._claim(source, look, listing)]))
                if self.settings["after"] != "keep":
                    self._remove_loaded(source, look, listing)
        except DropflowError as error:
            problem = str(error)
            if isinstance(error, LoginRefused):
                pause = max(pause, _REFUSED_LOGIN_SECONDS)
        with self.ledger() as connection:
            sources.end_look(connection, look, pause, problem)
        return pause, problem

    def _claim(self, source: RemoteSource, look: Source, listing: Listing) -> list[float]:
        """Returns the seconds until each file that is still settling could be ready."""
        with self.ledger() as connection:
            taken = sources.taken_versions(connection, look)
            changed = [file for file in listing.files.values() if taken.get(path_of(file)) != file.version]
            now, last_place = sources.now(connection), memory.of_feed(connection, self.feed).last_seen_at

            def known(paths: Sequence[str]) -> dict[str, SourceFile]:
                return {file.path: file for file in sources.files(connection, look, paths)}

            seen = sightings(source, self.rules, listing, changed, known, now)
            paths = {each.state.path for each in seen}
            vanished = [file for file in sources.coming(connection, look) if file.path not in paths]
        if not (seen or vanished):
            return []

        def versions_of(each: Sighting) -> list[RemoteFile]:
            since = each.state.taken_dated or look.first_look_at.timestamp()
            return source.versions(each.file, since=since, after=each.state.taken)

        ready = [each for each in seen if each.is_ready]
        with ThreadPoolExecutor(source.at_once) as threads:
            versions = dict(
                zip((each.state.path for each in ready), threads.map(versions_of, ready), strict=True)
            )
        new_claims, states = self._placed(source, seen, versions, _places(now, last_place), now)
        states += [
            replace(file, coming=None, place=None, has_grown=False, changed_at=now) for file in vanished
        ]
        with self.ledger() as connection, connection.transaction():
            # A triggerer that was frozen holds a listing that is out of date.
            if sources.is_latest_look(connection, look):
                sources.save(connection, look, states)
                claims.add(connection, new_claims)
                places = [keys.seen_at(claim.claim_key) for claim in new_claims]
                if places := [*places, *(file.place for file in states if file.place)]:
                    memory.note_place(connection, self.feed, max(places))
        return [each.seconds_left for each in seen if each.seconds_left]

    def _placed(
        self,
        source: RemoteSource,
        seen: Sequence[Sighting],
        versions: dict[str, list[RemoteFile]],
        places: Iterator[datetime],
        now: datetime,
    ) -> tuple[list[Claim], list[SourceFile]]:
        """Gives each file that has no place the next one, by their dates."""
        files = [(file, each) for each in seen for file in versions.get(each.state.path, [each.file])]
        new_claims, states = [], {}
        for file, each in sorted(files, key=lambda pair: (pair[0].dated, pair[0].relative)):
            state = each.state
            place = state.place if state.place and state.path not in states else next(places)
            if not each.is_ready:
                states[state.path] = replace(state, place=place)
                continue
            # A sender can set the date on an SFTP server.
            arrived_at = state.changed_at if source.shows_uploads else datetime.fromtimestamp(file.dated, UTC)
            remote = {"url": source.url, "file": asdict(replace(file, relative=path_of(file)))}
            new_claims.append(Claim(keys.new_key(place), self.feed, file.name, arrived_at, remote=remote))
            marker = each.marker.version if each.marker else None
            states[state.path] = SourceFile(
                state.path, now, file.version, marker, file.dated, new_claims[-1].claim_key
            )
        return new_claims, list(states.values())

    def _remove_loaded(self, source: RemoteSource, look: Source, listing: Listing) -> None:
        with self.ledger() as connection:
            before = look.look_began_at - timedelta(seconds=source.seconds_before_removal(self.rules))
            taken = {
                state.claim_key: RemoteFile(state.path, state.taken, 0, 0)
                for state in sources.taken_before(connection, look, before)
                if state.claim_key and state.taken
            }
            loaded = self.loaded_among(connection, {key: file.name for key, file in taken.items()})
        move, suffix = self.settings["after"] == "move", self.rules.done_marker

        def remove(key: str) -> bool:
            listed = listing.files.get(taken[key].relative)
            if listed is None:
                source.finish_removal(taken[key], key, move=move)
                return True
            marker = listing.files.get(listed.relative + suffix) if suffix else None
            return listed.version == taken[key].version and source.remove(listed, marker, key, move=move)

        due = sorted(loaded)[:_REMOVALS_A_LOOK]
        with ThreadPoolExecutor(source.at_once) as threads:
            gone = [
                taken[key].relative
                for key, is_gone in zip(due, threads.map(remove, due), strict=True)
                if is_gone
            ]
        if gone:
            with self.ledger() as connection, connection.transaction():
                if sources.is_latest_look(connection, look):
                    sources.forget(connection, look, gone)


def _places(now: datetime, last: datetime | None) -> Iterator[datetime]:
    """They ascend, and lie past the last one even if a clock was set back."""
    place = max(now, last or now)
    while True:
        yield (place := place + timedelta(microseconds=1))
