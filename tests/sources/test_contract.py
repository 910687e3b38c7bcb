"""What holds for every source, with either store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dropflow.cli import main
from dropflow.errors import SettingsError
from dropflow.feeds import list_feeds
from tests.support.stack import wait_until

SET_UPS = (
    ("folder", "disk"),
    ("folder", "minio"),
    ("seaweedfs", "seaweedfs"),
    ("minio", "disk"),
    ("sftp", "disk"),
)


@pytest.fixture(params=SET_UPS, ids="-".join)
def feed(request, set_up):
    return set_up(*request.param)


def test_a_file_loads_once_and_the_store_keeps_its_bytes(feed):
    assert list_feeds() == [feed.feed] and feed.is_idle()
    entry = feed.send("id\n1\n2\n", "north/Zoë's {{ a+b }} 100%.csv")
    assert (entry.name, entry.state) == ("north/Zoë's {{ a+b }} 100%.csv", "loaded")
    assert feed.values() == ["1", "2"] and feed.is_idle() and not feed.take()
    with feed.store.archived(entry.claim_key).open() as kept:
        assert kept.stream.read() == b"id\n1\n2\n"


def test_only_wanted_files_are_taken(feed):
    feed.configure("pattern: '*.csv'\n")
    for name in (".a.csv", "a.csv.part", "a.txt", ".hidden/a.csv", "Thumbs.db"):
        feed.sender.put(name, "id\n0\n")
    feed.sender.put("empty.csv", "")
    assert feed.send("id\n1\n", "B.CSV").name == "B.CSV"
    assert feed.values() == ["1"] and not feed.look().work


def test_a_b_a_under_one_name_ends_with_a(feed):
    feed.configure("mode: replace\n")
    for text in ("id\n1\n", "id\n22\n", "id\n1\n"):
        assert feed.send(text).state == "loaded"
    assert feed.values() == ["1"]


def test_the_same_bytes_under_another_name_are_a_duplicate(feed):
    assert [feed.send("id\n1\n", name).state for name in ("a.csv", "b.csv")] == ["loaded", "duplicate"]


def test_a_growing_export_adds_only_its_new_rows(feed):
    feed.send("id\n1\n2\n")
    feed.send("id\n1\n2\n3\n")
    assert feed.values() == ["1", "2", "3"]


def test_files_apply_in_the_order_that_they_came_not_by_name(feed):
    feed.configure("mode: merge\nkey: id\n")
    for name in ("z", "m", "a"):
        feed.sender.put(f"{name}.csv", f"id,by\n1,{name}\n")
        feed.wait_for_work()
    assert [entry.name for entry in feed.run_feed()] == ["z.csv", "m.csv", "a.csv"]
    assert feed.values("by") == ["a"]


def test_a_file_overwritten_during_its_load_takes_effect_in_both_versions(feed):
    feed.configure("mode: merge\nkey: id\n")
    feed.sender.put("a.csv", "id,by\n1,old\n2,old\n")
    feed.wait_for_work()
    taken = feed.take()
    feed.sender.put("a.csv", "id,by\n2,new\n")
    feed.run(*taken)
    feed.run_feed()
    assert sorted(feed.rows("id", "by")) == [("1", "old"), ("2", "new")]
    assert feed.states() == ["loaded", "loaded"] and feed.is_idle()


def test_a_file_overwritten_just_after_the_look_ends_as_the_new_version(feed):
    feed.configure("mode: replace\n")
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    feed.sender.put("a.csv", "id\n22\n")
    feed.run(*feed.take())
    if not feed.is_idle():
        feed.run_feed()
    assert feed.values() == ["22"] and feed.is_idle()


def test_a_done_marker_vouches_for_one_version(feed):
    feed.configure("mode: replace\ndone_marker: .done\n")
    for number, text in enumerate(("id\n1\n", "id\n22\n"), 1):
        feed.sender.put("a.csv", text)
        assert not feed.look().work and feed.state().waiting == 1
        feed.sender.put("a.csv.done", "x" * number)
        assert [entry.name for entry in feed.run_feed()] == ["a.csv"]
    assert feed.values() == ["22"] and feed.is_idle()


def test_a_bad_file_is_quarantined_once_and_retried_without_the_source(feed):
    feed.configure("types: {id: integer}\n")
    assert feed.send("id\none\n").state == "quarantined"
    assert feed.is_idle() and feed.state().quarantined == 1
    feed.configure()
    assert main(["retry", "orders"]) == 0
    assert [entry.state for entry in feed.run_feed()] == ["loaded"]
    assert main(["reload", "--confirm=yes", "orders"]) == 0
    assert feed.values() == ["one"] and feed.state().quarantined == 0


def test_wrong_settings_make_files_wait(feed):
    feed.configure("mode: sideways\n")
    feed.sender.put("a.csv", "id\n1\n")
    with pytest.raises(SettingsError, match="sideways"):
        feed.look()
    assert list_feeds() == [feed.feed] and "sideways" in feed.state().problem
    feed.configure()
    feed.run_feed()
    assert feed.values() == ["1"]


def test_two_triggers_and_two_tasks_at_once_load_each_file_once(feed, monkeypatch):
    # The threads share one environment, which `on_a_worker` would change under the triggers.
    monkeypatch.setattr("tests.sources.watched.on_a_worker", lambda: ThreadPoolExecutor(1))
    for number in range(12):
        feed.sender.put(f"{number}.csv", f"id\n{number:02}\n")
    feed.look()

    def one_round(_):
        feed.look()
        feed.run(*feed.take())

    def all_loaded():
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(one_round, range(2)))
        return feed.is_idle()

    wait_until(all_loaded, "all files to load", timeout=60)
    assert feed.states() == ["loaded"] * 12
    assert feed.values() == [f"{number:02}" for number in range(12)]


def test_a_run_that_died_after_its_claim_loses_nothing(feed):
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    [first] = feed.take()
    assert [entry.claim_key for entry in feed.run_feed()] == [first.key]
    assert [entry.state for entry in feed.run(first)] == ["loaded"]
    assert feed.values() == ["1"] and feed.is_idle()
