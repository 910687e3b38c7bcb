"""With the store in a bucket, tasks read no settings file. The main host copies each to the ledger."""

from dataclasses import dataclass

from dropflow.errors import SettingsError
from dropflow.feeds import Feed
from dropflow.ledger import shared_settings
from dropflow.ledger.rows import storable
from dropflow.ledger.shared_settings import Shared
from dropflow.ledger.warehouses import Warehouses
from dropflow.postgres import Connection
from dropflow.postgres.locks import locked_transaction
from dropflow.store import bucket_of_store


@dataclass(frozen=True)
class _SharedFeed(Feed):
    shared: Shared | None

    def settings_text(self) -> str | None:
        if self.shared is None:
            raise SettingsError(f"The main host has not passed on the settings of feed {self.name} yet.")
        if self.shared.problem:
            raise SettingsError(self.shared.problem)
        return self.shared.text


def for_task(warehouses: Warehouses, feed: Feed) -> Feed:
    """The feed, with its settings from wherever a task can read them."""
    if not bucket_of_store():
        return feed
    return _SharedFeed(feed.name, shared_settings.of_feed(warehouses.main, feed.name))


def as_on_disk(feed: Feed) -> Shared:
    try:
        text = feed.settings_text()
    except SettingsError as error:
        return Shared(feed.name, problem=storable(str(error)))
    if text and storable(text) != text:
        return Shared(feed.name, problem=f"{feed.settings_path} holds characters that are not text.")
    return Shared(feed.name, text)


def share(connection: Connection, feed: Feed) -> Shared:
    if (shared := as_on_disk(feed)) != shared_settings.of_feed(connection, feed.name):
        # Read again under the lock, so that an older text cannot be written last.
        with locked_transaction(connection, f"settings {feed.name}", exclusive=True):
            shared_settings.save(connection, shared := as_on_disk(feed))
    return shared
