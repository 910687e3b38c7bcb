"""What the files of one transaction share: the tables, the rows on their way, and the feed's history."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from dropflow.errors import Question
from dropflow.feeds import Feed
from dropflow.ledger import entries, memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.pipeline.feed_tables import FeedTables
from dropflow.postgres import Connection
from dropflow.settings import FeedSettings
from dropflow.warehouse.copying import Copier
from dropflow.warehouse.tables import Target


class Transaction:
    """Asks the ledger about all its files at once, since for small files round trips are the cost.

    :param drafts: the files' entries, with their hashes.
    :param is_replay: whether the files have loaded before, so that the feed has no new answer to keep.
    """

    def __init__(
        self,
        connection: Connection,
        feed: Feed,
        settings: FeedSettings,
        target: Target,
        drafts: Sequence[Entry],
        copier: Copier,
        *,
        is_alone: bool,
        is_replay: bool = False,
    ) -> None:
        self.connection = connection
        self.feed = feed
        self.store = feed.store
        self.settings = settings
        self.reading_settings = settings.for_reading()
        self.copier = copier
        self.is_replay = is_replay
        self.history = History(connection, feed.name, target.named)
        self.tables = FeedTables(connection, target, copier, is_alone=is_alone)
        self._drafts = drafts
        # If the user emptied or dropped the table, the earlier loads' rows went with it.
        if self.tables.are_empty() and self.history.has_rows_in_effect():
            self.tables.need_alone()
            entries.supersede_all(connection, feed.name, target.named, by=drafts[0].load_id)

    @cached_property
    def names_seen_before(self) -> set[str]:
        return self.history.names_seen_before([draft.name for draft in self._drafts])

    @cached_property
    def alike(self) -> list[Entry]:
        """The loads in effect that one of the files may equal. This transaction's own are added to it."""
        hashes = [draft.sha256 or "" for draft in self._drafts]
        return self.history.like(hashes, [draft.bytes for draft in self._drafts])

    @cached_property
    def settled_questions(self) -> list[Question]:
        return memory.of_feed(self.connection, self.feed.name).accepted

    def newer_than(self, entry: Entry) -> list[Entry]:
        """The later loads that the file must give way to, the latest last."""
        place = entry.began_at
        if entry.order_value:
            return self.history.later_by_name(entry.order_value, place)
        known = self._newer if place >= self._drafts[0].seen_at else self._find_newer(place)
        return [load for later, load in known if later > place]

    @cached_property
    def _newer(self) -> list[tuple[datetime, Entry]]:
        return self._find_newer(self._drafts[0].seen_at)

    def _find_newer(self, place: datetime) -> list[tuple[datetime, Entry]]:
        found = self.history.newer_than(place, replacing_only=self.settings.applied_as == "append")
        return sorted(found, key=lambda each: each[0])
