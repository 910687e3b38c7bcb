"""The file side of backup and restore, with no stack."""

import gzip
import io
import os
import random
from importlib.metadata import version

import pytest

from dropflow.errors import DropflowError
from dropflow.pipeline.claiming import claim_without_ledger
from dropflow.sources import FolderSource, Rules
from dropflow.stack.backup import archive
from dropflow.stack.backup.data_copy import DataCopy
from dropflow.stack.backup.restoring import restore_files, verify
from dropflow.store import DiskStore, attempts

AT_ONCE = Rules(settle_seconds=0, in_order=False)


class Project:
    def __init__(self, root, settings="PORT=8080\n"):
        self.root, self.data = root, root / "data"
        self.waiting = self.data / "feeds" / "orders"
        self.waiting.mkdir(parents=True)
        (root / ".env").write_text(settings)
        self.folder = FolderSource(self.data, "feeds/orders")
        self.store = DiskStore(self.folder.places)

    def drop(self, name):
        (self.waiting / name).write_bytes(os.fsencode(name) + b"\n")

    def claim(self, count):
        return claim_without_ledger(self.folder, AT_ONCE, self.folder.scan(AT_ONCE).ready[:count])

    def back_up(self, *, copy=None, meanwhile=lambda: None, airflow=None, postgres=17, places=None):
        """`meanwhile` runs after each member is written."""
        path = self.root / "backup.tar.gz"
        with archive.create(path, owner=os.getuid()) as writer:
            add = writer.add

            def add_and_go_on(*arguments, **options):
                number = add(*arguments, **options)
                meanwhile()
                return number

            writer.add = add_and_go_on
            places = (copy or DataCopy(self.data, settle_seconds=0)).run(writer) | (places or {})
            for name in ("settings/.env", "databases/roles.sql"):
                with (self.root / ".env").open("rb") as file:
                    places[name] = add(name, os.fstat(file.fileno()), file)
            versions = airflow or version("apache-airflow-core"), version("apache-airflow-providers-fab")
            writer.finish(archive.Manifest("now", *versions, postgres, places, writer.sha256))
        return path.read_bytes()

    def restore(self, backup):
        return restore_files(io.BytesIO(backup), self.root, self.data)

    def files(self, stage):
        paths = (self.data / stage).rglob("*.csv")
        return [path.name for path in paths if path.read_bytes() == os.fsencode(path.name) + b"\n"]


@pytest.fixture
def old(tmp_path):
    return Project(tmp_path / "old", "PORT=9000\nWORKERS=3\nDOCKER_SOCKET=/a.sock\n")


@pytest.fixture
def new(tmp_path):
    return Project(tmp_path / "new")


@pytest.mark.parametrize("seed", range(25))
def test_files_that_move_during_the_copy_are_restored_once_and_behind_the_dump(old, new, seed):
    chance, names = random.Random(seed), [f"{number}.csv" for number in range(30)]
    for name in names:
        old.drop(name)
    first, second, *_ = old.claim(10)
    old.store.archive(first)
    old.store.quarantine(second, "bad")
    copy = DataCopy(old.data, settle_seconds=0)
    sent_back = set()

    def work():
        old.claim(chance.randrange(3))
        for claim in old.store.all_claimed():
            roll = chance.random()
            if roll < 0.1:
                old.store.archive(claim)
            elif roll < 0.15:
                old.store.quarantine(claim, "bad")
            elif roll < 0.25 and claim.name not in sent_back:
                sent_back.add(claim.name)
                old.store.release(claim)

    work()
    new.restore(old.back_up(copy=copy, meanwhile=work))
    assert (new.files("archive"), new.files("quarantine")) == ([first.name], [second.name])
    still_to_load = new.files("feeds") + [claim.name for claim in new.store.all_claimed()]
    assert sorted([first.name, second.name, *still_to_load]) == sorted(names)


def test_a_claim_keeps_its_key_and_a_live_attempt_is_no_crash(old, new):
    old.drop("a.csv")
    old.drop("b.csv")
    copy = DataCopy(old.data, settle_seconds=0)
    loading, loaded = old.claim(2)
    old.store.archive(loaded)
    with attempts.attempt(loading):
        new.restore(old.back_up(copy=copy))
    assert [(claim.key, attempts.deaths(claim)) for claim in new.store.all_claimed()] == [
        (loading.key, 0),
        (loaded.key, 0),
    ]


def test_waiting_files_keep_their_dates_and_so_their_order(old, new):
    names = ["c.csv", "a.csv", "b.csv"]
    for number, name in enumerate(names):
        old.drop(name)
        os.utime(old.waiting / name, (1000 + number, 1000 + number))
    new.restore(old.back_up())
    claimed = claim_without_ledger(new.folder, Rules(settle_seconds=60), new.folder.scan(AT_ONCE).ready)
    assert [file.name for file in claimed] == names


def test_a_file_still_being_written_is_left_out_and_named(old, new):
    copy = DataCopy(old.data, settle_seconds=0)
    with (old.waiting / "half.csv").open("w") as file:
        print("id", file=file, flush=True)
        new.restore(old.back_up(copy=copy))
    assert copy.left_out == ["feeds/orders/half.csv"]
    assert list(new.waiting.iterdir()) == []


def test_odd_names_links_and_empty_folders_come_back(old, new):
    names = [os.fsdecode(b"\xff\n.csv"), "é" * 120 + ".csv", "linked.csv"]
    for name in names:
        old.drop(name)
    (old.data / "feeds" / "other").mkdir(mode=0o750)
    (old.data / "feeds" / "empty").mkdir()
    (old.data / "feeds" / "other" / "linked.csv").hardlink_to(old.waiting / "linked.csv")
    (old.data / "shortcut").symlink_to("feeds")
    new.restore(old.back_up())
    assert sorted(new.files("feeds")) == sorted([*names, "linked.csv"])
    assert os.readlink(new.data / "shortcut") == "feeds"
    assert (new.data / "feeds" / "empty").is_dir()
    assert (new.data / "feeds" / "other").stat().st_mode & 0o777 == 0o750


def test_what_is_replaced_is_set_aside_and_the_hosts_settings_stay(old, new):
    new.drop("newer.csv")
    data, settings = new.restore(old.back_up())
    assert (new.root / ".env").read_text() == "PORT=8080\nWORKERS=3\n"
    assert (new.root / data / "feeds" / "orders" / "newer.csv").exists()
    assert (new.root / settings / ".env").read_text() == "PORT=8080\n"
    assert new.files("feeds") == []


def test_any_cut_or_flipped_bit_is_refused(old):
    old.drop("a.csv")
    whole = old.back_up()
    assert "Airflow" in verify(io.BytesIO(whole), postgres=17)
    content = gzip.decompress(whole)
    damaged = [whole[:length] for length in range(len(whole))]
    damaged.append(gzip.compress(content.replace(b"a.csv\n", b"b.csv\n")))
    for at in range(whole.index(b"\0", 10) + 1, len(whole)):  # past gzip's header, which holds no data
        damaged.append(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for backup in damaged:
        try:
            verify(io.BytesIO(backup), postgres=17)
        except DropflowError:
            continue
        assert gzip.decompress(backup) == content  # a bit that made no difference


@pytest.mark.parametrize(
    ("oddity", "advice"),
    [
        ({"airflow": "99.0.0"}, "AIRFLOW_VERSION=99.0.0"),
        ({"postgres": 99}, "POSTGRES_VERSION=99"),
        ({"places": {"data/../elsewhere": 0}}, "outside the project"),
    ],
)
def test_a_backup_that_does_not_fit_is_refused(old, oddity, advice):
    with pytest.raises(DropflowError, match=advice):
        verify(io.BytesIO(old.back_up(**oddity)), postgres=17)
