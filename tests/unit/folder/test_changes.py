"""Change events from the real kernel, and the files that they show to be finished."""

import os
import shutil
import threading

import pytest

from dropflow.feeds import rules_of
from dropflow.files import linux
from dropflow.settings import parse_settings
from dropflow.sources import Rules, changes
from tests.support.stack import wait_until

TRUSTING = Rules(settle_seconds=3600, in_order=False, trusts_senders=True)


class Watched:
    def __init__(self, folder, rules=TRUSTING):
        self.folder, self.rules, self.woken = folder, rules, threading.Event()
        self.top = folder.places.waiting
        self.changes = changes.listener().changes(self, self.top, [folder.places.processing])

    def ready(self):
        """After all events so far. They come in order, so one more shows when that is."""
        self.changes.before_a_look(self.rules)
        (self.top / ".last").write_text("a\n")
        (self.top / ".last").rename(last := self.top / "last.csv")
        wait_until(lambda: self._has_seen(last), "the events", interval=0.005)
        last.unlink()
        rules = self.rules.with_renamed(self.changes.before_a_look(self.rules))
        return sorted(file.name for file in self.folder.scan(rules).ready)

    def _has_seen(self, path):
        return changes.stamp(path.stat()) in self.changes.before_a_look(self.rules)

    def rename_in(self, name, content="a\n1", through="upload.part"):
        (self.top / through).write_text(content)
        return (self.top / through).rename(self.top / name)


@pytest.fixture
def watched(folder):
    watched = Watched(folder)
    with watched.changes.calling(watched.woken.set):
        wait_until(lambda: watched.changes._inode, "the first poll", interval=0.01)
        assert watched.ready() == []
        yield watched


def test_a_renamed_file_is_ready_and_one_written_in_place_is_not(watched, drop):
    watched.rename_in("renamed.csv")
    watched.rename_in("moved.csv", through="../../outside.csv")
    drop("written.csv")
    os.utime(drop("backdated.csv"), (0, 0))
    drop("chmodded.csv").chmod(0o600)
    os.link(drop(".hidden"), watched.top / "linked.csv")
    assert watched.ready() == ["moved.csv", "renamed.csv"]


def test_a_renamed_file_waits_again_once_it_is_written_to(watched):
    with watched.rename_in("a.csv").open("a") as file:
        assert watched.ready() == []
        file.write("\n2\n")
    assert watched.ready() == []


def test_a_file_that_is_renamed_while_its_sender_writes_is_not_finished(watched):
    with (watched.top / "a.part").open("w") as file:
        print("a\n1", file=file, flush=True)
        (watched.top / "a.part").rename(watched.top / "a.csv")
        assert watched.ready() == []
    assert watched.ready() == []


def test_where_writers_cannot_be_seen_only_a_rename_from_a_temporary_name_counts(folder, monkeypatch):
    monkeypatch.setattr(linux, "_LOCAL_FILE_SYSTEMS", {})
    watched = Watched(folder)
    watched.ready()
    watched.rename_in("renamed.csv")
    watched.rename_in("moved.csv", through="../../outside.csv")
    assert watched.ready() == ["renamed.csv"]
    assert not watched.changes.is_complete


def test_new_subfolders_are_watched_and_so_is_a_folder_that_was_made_anew(watched):
    (watched.top / "a" / "b").mkdir(parents=True)
    watched.ready()
    watched.rename_in("a/b/c.csv")
    assert watched.ready() == ["a/b/c.csv"]

    shutil.rmtree(watched.top)
    wait_until(
        lambda: not watched.changes.before_a_look(TRUSTING) and not watched.changes.is_complete, "loss"
    )
    watched.top.mkdir()
    watched.ready()
    watched.rename_in("d.csv")
    assert watched.ready() == ["d.csv"]
    assert watched.changes.is_complete


def test_a_folder_with_too_many_subfolders_is_not_trusted_to_report(watched, monkeypatch):
    monkeypatch.setattr(changes, "_MOST_SUBFOLDERS", 3)
    assert watched.changes.is_complete
    for number in range(5):
        (watched.top / str(number)).mkdir()
    watched.ready()
    assert not watched.changes.is_complete


def test_two_sensors_can_share_a_folder(watched, folder):
    other = Watched(folder)
    other.ready()
    other.changes.close()
    watched.rename_in("a.csv")
    assert watched.ready() == ["a.csv"]


def test_a_claimed_file_that_comes_back_calls_for_a_look(watched, folder):
    watched.woken.clear()
    (folder.places.processing / "key").mkdir(parents=True)
    assert watched.woken.wait(30)


def test_a_marker_vouches_for_a_file_only_until_that_changes(folder, drop):
    rules = Rules(done_marker=".done", settle_seconds=3600, in_order=False, trusts_senders=True)
    changed = drop("changed.csv")
    drop("whole.csv")
    marker = drop("changed.csv.done")
    drop("whole.csv.done")
    while changed.stat().st_ctime_ns <= marker.stat().st_ctime_ns:
        drop("changed.csv")
    assert [file.name for file in folder.scan(rules).ready] == ["whole.csv"]


@pytest.mark.parametrize(
    ("settings", "is_trusted"),
    [
        ("", True),
        ("settle_seconds: 0.5", True),
        ("settle_seconds: 10", False),
        ("mode: replace", False),
        ("mode: merge\nkey: id", False),
        ("replace_by: [day]", False),
    ],
)
def test_only_an_appending_feed_with_no_longer_settle_time_takes_a_file_at_once(settings, is_trusted):
    assert rules_of(parse_settings(settings, "")).trusts_senders == is_trusted
