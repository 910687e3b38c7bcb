"""Feeds: the folders in data/feeds/ and the settings files with a `source`, each loaded into its table."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from dropflow.errors import FolderError, SettingsError
from dropflow.files import disk
from dropflow.files.names import NAME_MAX, display, is_temporary, slug
from dropflow.files.places import FEEDS
from dropflow.settings import FeedSettings, parse_settings, read_settings_text
from dropflow.sources import FolderSource, Rules
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS
from dropflow.store import Store, store_for

SENDER_ROLE = "Sender to "
# How a feed's DAG and its tasks are known in Airflow's database.
DAG_PREFIX, DAG_TAG = "feed_", "feed"
WAIT_TASK, LOAD_TASK = "wait", "load"
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_SOURCE_KEY = re.compile(r"(?m)^[^#\n]*\bsource['\"]?\s*:")


def data_dir() -> Path:
    return Path(os.environ.get("DROPFLOW_DATA") or "/data")


def settings_dir() -> Path:
    airflow_home = Path(os.environ.get("AIRFLOW_HOME") or "~/airflow").expanduser()
    return Path(os.environ.get("DROPFLOW_FEED_SETTINGS") or airflow_home / "config" / "feeds")


@dataclass(frozen=True)
class Feed:
    name: str

    def __post_init__(self) -> None:
        if not _is_feed_name(self.name):
            raise FolderError(
                f"'{display(self.name)}' cannot be a feed. "
                f"Give the name of a folder in {data_dir() / FEEDS} that is not a temporary name."
            )

    @property
    def folder(self) -> FolderSource:
        """Its source, unless its settings name another."""
        return FolderSource(data_dir(), f"{FEEDS}/{self.name}")

    @property
    def store(self) -> Store:
        return store_for(self.folder.places)

    @property
    def dag_id(self) -> str:
        # The dot keeps a stand-in apart from every plain name.
        return DAG_PREFIX + (self.name if _PLAIN_NAME.fullmatch(self.name) else f".{slug(self.name)}")

    @property
    def sender_role(self) -> str:
        """The role, with no rights in Airflow, of those who may only send files to this feed."""
        return f"{SENDER_ROLE}{slug(self.name)[-50:]}"

    @property
    def settings_path(self) -> Path:
        return settings_dir() / f"{self.name}.yaml"

    def settings_text(self) -> str | None:
        """None if the feed has no settings file."""
        can_exist = len(self.settings_path.name.encode()) <= NAME_MAX
        return read_settings_text(self.settings_path) if can_exist else None

    def settings(self, text: str | None = None) -> FeedSettings:
        """As the file gives them now, or as `text` does."""
        return parse_settings((self.settings_text() or "") if text is None else text, str(self.settings_path))

    def has_remote_source(self) -> bool:
        """Also if its settings are wrong, so that the feed goes red and does not vanish."""
        try:
            return _names_a_source(self.settings_text() or "")
        except SettingsError:
            return _SOURCE_KEY.search(self._misnamed_text()) is not None

    def _misnamed_text(self) -> str:
        for path in (self.settings_path.with_suffix(".yml"), self.settings_path):
            with suppress(OSError):
                return path.read_text(encoding="utf-8", errors="replace")
        return ""

    def rules(self, text: str | None = None) -> Rules:
        return rules_of(self.settings(text))


def rules_of(settings: FeedSettings) -> Rules:
    return Rules(
        pattern=settings.pattern,
        done_marker=settings.done_marker,
        settle_seconds=settings.settle_seconds,
        in_order=settings.applied_as != "append",
        # In the other modes the settle time also orders files. A longer one says that the sender needs it.
        trusts_senders=settings.applied_as == "append" and settings.settle_seconds <= DEFAULT_SETTLE_SECONDS,
    )


def list_feeds() -> list[Feed]:
    names = {entry.name for entry in _entries() if _is_feed(entry)}
    files = (Path(name) for name in disk.names_in(settings_dir()) if name.endswith((".yaml", ".yml")))
    others = filter(_is_feed_name, {file.stem for file in files} - names)
    return [
        Feed(name) for name in sorted([*names, *(name for name in others if Feed(name).has_remote_source())])
    ]


def feed_of_plain_dag(dag_id: str) -> Feed | None:
    """None if the id does not spell a feed's name out."""
    name = dag_id.removeprefix(DAG_PREFIX)
    return Feed(name) if name != dag_id and _PLAIN_NAME.fullmatch(name) and _is_feed_name(name) else None


def known_feeds() -> list[Feed]:
    """The feeds, and those whose folder has gone after they took files: they must go red, not vanish."""
    names = {feed.name for feed in list_feeds()}
    names.update(name for name in disk.names_in(data_dir() / "processing") if not is_temporary(name))
    return [Feed(name) for name in sorted(names)]


def strays() -> list[str]:
    """The names of things in feeds/ that are in no feed, and so will never be loaded."""
    return [display(entry.name) for entry in _entries() if not _is_feed(entry)]


@lru_cache(maxsize=1024)
def _names_a_source(text: str) -> bool:
    if not _SOURCE_KEY.search(text):
        return False
    try:
        return parse_settings(text, "").source is not None
    except SettingsError:
        return True


def _entries() -> list[os.DirEntry[str]]:
    directory = data_dir() / FEEDS
    try:
        with os.scandir(directory) as listing:
            return sorted((e for e in listing if not is_temporary(e.name)), key=lambda entry: entry.name)
    except OSError as error:
        raise FolderError(
            f"Cannot list the feeds in {directory}: {error.strerror}. "
            "Create the folder, or check that it is mounted and readable."
        ) from error


def _is_feed(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and _is_feed_name(entry.name)


def _is_feed_name(name: str) -> bool:
    is_one_component = bool(name) and "/" not in name and "\0" not in name
    return is_one_component and display(name) == name and not is_temporary(name)
