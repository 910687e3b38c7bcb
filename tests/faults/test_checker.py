"""Proof that the checker passes what the real loader does, and that it can fail."""

import shutil

import pytest

from tests.faults import checker
from tests.faults.dropper import Dropper
from tests.support.stack import Stack
from tests.warehouse.conftest import dsn  # noqa: F401
from tests.warehouse.rig import Rig


class LoaderAlone(Stack):
    """A project with no Airflow: its feeds run when they are told to."""

    def __init__(self, root, address):
        super().__init__(root)
        self._address = address
        for folder in ("config/feeds", "data/feeds"):
            (self.root / folder).mkdir(parents=True)

    def dsn(self, *_):
        return self._address

    def waiting_run(self, dag_id):
        return "always"

    def run_feeds(self, *feeds):
        for feed in feeds:
            Rig(feed, self._address).run_feed()


@pytest.fixture
def project(dsn, tmp_path, monkeypatch):  # noqa: F811
    project = LoaderAlone(tmp_path, dsn)
    monkeypatch.setenv("DROPFLOW_DATA", str(project.data))
    monkeypatch.setenv("DROPFLOW_FEED_SETTINGS", str(tmp_path / "config" / "feeds"))
    return project


@pytest.fixture
def dropper(project):
    dropper = Dropper(project, seed=1)
    dropper.create_feeds()
    return dropper


@pytest.fixture
def complaints(project, dropper):
    return lambda: "\n".join(checker.problems(project, dropper))


@pytest.fixture
def three_loads(project, dropper, complaints):
    """Loads three files into the feed of a role: of one name, where the role has such files."""

    def load(role):
        feed, drops = dropper.feed[role], []
        for _ in range(3):
            drops.append(dropper.again(feed) if role in ("append", "resend") else dropper.good(feed))
            project.run_feeds(feed)
        assert complaints() == ""
        return feed, drops

    return load


def test_a_stream_of_every_kind_of_file_passes(project, dropper, complaints):
    for _ in range(6):
        for _ in range(20):
            dropper.any_file()
        project.run_feeds(*dropper.feeds)
    assert complaints() == ""
    kinds = "SELECT DISTINCT state, continues IS NOT NULL, superseded_by IS NOT NULL FROM dropflow.files"
    assert set(project.sql(f"{kinds} WHERE mode = 'append'")) == {
        *((state, False, False) for state in ("loaded", "duplicate", "quarantined")),
        ("loaded", True, False),
        ("loaded", False, True),
    }


@pytest.mark.parametrize("role", ["append", "resend", "merge", "replace", "replace_by"])
def test_an_altered_doubled_or_removed_row_is_noticed(project, complaints, three_loads, role):
    feed, (*_, last) = three_loads(role)
    one_row = "id = '2-1'"

    project.sql(f"UPDATE {feed} SET note = note || ' ' WHERE {one_row}")
    assert f"rows of {last.name} were altered" in complaints()
    project.sql(f"INSERT INTO {feed} SELECT * FROM {feed} WHERE {one_row}")
    assert f"{last.rows + 1} rows of {last.name}, not {last.rows}" in complaints()
    project.sql(f"DELETE FROM {feed} WHERE {one_row}")
    assert f"{last.rows - 1} rows of {last.name}, not {last.rows}" in complaints()


@pytest.mark.parametrize("role", ["resend", "merge", "replace", "replace_by"])
def test_a_row_that_should_have_been_replaced_is_noticed(project, complaints, three_loads, role):
    feed, (first, *_) = three_loads(role)
    columns = "_load_id, _row, id, shop, note"
    project.sql(
        f"INSERT INTO {feed} ({columns}) SELECT min(load_id), 1, '0-0', '0-0', '' FROM dropflow.files"
    )
    assert f"rows of {first.name}, not" in complaints()


@pytest.mark.parametrize("role", ["append", "resend", "merge", "replace", "replace_by"])
def test_a_wrong_order_is_noticed_though_the_table_is_right(project, complaints, three_loads, role):
    three_loads(role)
    first = "load_id = (SELECT min(load_id) FROM dropflow.files)"

    project.sql(f"UPDATE dropflow.changes SET position = DEFAULT WHERE {first}")
    assert "did not commit after" in complaints()
    project.sql(f"UPDATE dropflow.files SET seen_at = now() WHERE {first}")
    assert "has its place before" in complaints()


@pytest.mark.parametrize("role", ["resend", "replace"])
def test_a_replaced_file_that_never_was_in_the_table_is_noticed(project, complaints, three_loads, role):
    _, (first, *_) = three_loads(role)
    of_first = f"WHERE sha256 = '{first.sha256}'"

    project.sql(
        f"UPDATE dropflow.files SET superseded_by = (SELECT max(load_id) FROM dropflow.files) {of_first}"
    )
    assert "is superseded by" in complaints()
    project.sql(f"UPDATE dropflow.files SET rows = 0 {of_first}")
    assert f"{first.name} has the wrong entry" in complaints()


def test_a_misplaced_file_and_a_wrong_entry_are_noticed(project, dropper, complaints):
    feed = dropper.feed["append"]
    good, bad = dropper.good(feed), dropper.bad(feed)
    project.run_feeds(feed)
    assert complaints() == ""

    (archived,) = (project.data / "archive" / feed).rglob(good.name)
    shutil.copy(archived, project.data / "quarantine" / feed)
    assert f"{good.name} should be in archive alone" in complaints()

    project.sql("UPDATE dropflow.files SET name = %s, sha256 = %s", good.name, good.sha256)
    assert f"{good.name} has 2 ledger entries" in complaints()
    assert f"{bad.name} has 0 ledger entries" in complaints()
