"""From waiting to put away: no step loses, doubles or overwrites a file."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.errors import MAX_TRIES, BadFile
from dropflow.files.keys import new_key, seen_at
from dropflow.files.names import is_temporary
from dropflow.pipeline.claiming import claim_without_ledger
from dropflow.sources import FolderSource, Rules
from dropflow.store import DiskStore, attempts

AT_ONCE = Rules(settle_seconds=0)


def run_until_killed(folder, script):
    setup = f"""
import os, pathlib
from dropflow.pipeline.claiming import claim_without_ledger
from dropflow.sources import FolderSource, Rules
from dropflow.store import DiskStore, attempts
folder = FolderSource(pathlib.Path({str(folder.root)!r}), {folder.path!r})
die = lambda *_: os.kill(os.getpid(), 9)
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run([sys.executable, "-c", setup + script], env=environment)
    assert process.returncode == -signal.SIGKILL


def retry(store):
    keys = {file: new_key(seen_at(file.key)) for file in store.all_quarantined()}
    return [key for file, key in keys.items() if store.claim_again(file, key)]


def test_a_claim_is_found_by_its_key_until_it_is_archived(folder, store, drop, take, contents):
    arrived = drop("sub/a.csv", b"one\n").stat().st_ctime
    [claim] = take()
    assert (claim.name, claim.size) == ("sub/a.csv", 4)
    assert seen_at(claim.key).timestamp() == pytest.approx(arrived, abs=0.01)
    assert store.all_claimed() == [store.claimed(claim.key)] == [claim]
    assert (folder.places.waiting / "sub").is_dir(), "its sender may have more to put there"

    store.archive(claim)
    assert store.claimed(claim.key) is None
    [day] = folder.places.archive.iterdir()
    assert contents(folder.root) == {f"archive/orders/{day.name}/{claim.key}/sub/a.csv": b"one\n"}


@pytest.mark.parametrize("key", ["..", "../../feeds/orders", ""])
def test_only_keys_are_looked_up(folder, store, drop, take, key):
    drop("a.csv")
    store.quarantine(take()[0], "bad")
    drop("b.csv")
    assert (store.claimed(key), store.quarantined(key), store.find(key)) == (None, None, None)


def test_a_file_that_changed_since_the_scan_is_not_claimed(folder, drop, take, contents):
    drop("a.csv")
    scan = folder.scan(AT_ONCE)
    drop("a.csv", b"a\n1\n2\n")
    assert take(scan.ready) == []
    assert contents(folder.root) == {"feeds/orders/a.csv": b"a\n1\n2\n"}


def test_keys_ascend_even_when_another_hosts_clock_is_ahead(folder, store, drop, take):
    drop("a.csv")
    [first] = take()
    first.path.parent.rename(folder.places.processing / f"2999{first.key[4:]}")
    drop("b.csv")
    drop("c.csv")
    take()
    assert [claim.name for claim in store.all_claimed()] == ["a.csv", "b.csv", "c.csv"]


def test_racing_workers_move_each_file_once(folder, store, drop, contents):
    dropped = sorted(drop(f"{number}.csv", b"%d\n" % number).read_bytes() for number in range(150))
    ready = folder.scan(AT_ONCE).ready
    with ThreadPoolExecutor(3) as pool:

        def hand_over(_):
            return [folder.hand_over(file, new_key(datetime.now(UTC)), store) for file in ready]

        claims = [claim for share in pool.map(hand_over, range(3)) for claim in share if claim]
        assert sorted(claim.path.read_bytes() for claim in claims) == dropped
        for claim in claims:
            ways_out = [store.archive, store.release, lambda file: store.quarantine(file, "bad")]
            list(pool.map(lambda way_out, file: way_out(file), ways_out, [claim] * 3))
    assert sorted(data for name, data in contents(folder.root).items() if name.endswith(".csv")) == dropped
    assert store.all_claimed() == []


def test_quarantine_keeps_the_reason_beside_the_file_until_it_is_retried(folder, store, drop, take, contents):
    drop("a.csv", b"one\n")
    [claim] = take()
    store.quarantine(claim, "Line 2 is wrong.")
    store.quarantine(claim, "Said twice.")
    store.archive(claim)
    assert contents(folder.root) == {
        f"quarantine/orders/{claim.key}/a.csv": b"one\n",
        f"quarantine/orders/{claim.key}/a.csv.quarantine-reason.txt": b"Line 2 is wrong.\n",
    }
    assert store.quarantined(claim.key).path.read_bytes() == b"one\n"

    [key] = retry(store)
    assert contents(folder.root) == {f"processing/orders/{key}/a.csv": b"one\n"}
    assert os.listdir(folder.places.quarantine) == retry(store) == []


def test_a_reason_left_alone_in_quarantine_is_not_sent_round(folder, store, drop, take):
    drop("a.csv")
    [claim] = take()
    store.quarantine(claim, "bad")
    store.quarantined(claim.key).path.unlink()
    assert retry(store) == store.all_claimed() == []


def test_a_file_sent_back_overwrites_nothing_and_keeps_its_name(folder, store, drop, take):
    drop("a.csv", b"old\n")
    drop("a.csv.done", b"")
    [claim] = take(done_marker=".done")
    drop("a.csv", b"half a new o")
    store.release(claim)
    store.release(claim)
    [again] = take(done_marker=".done")
    assert (again.name, again.path.read_bytes()) == ("a.csv", b"old\n")
    assert os.listdir(folder.places.waiting) == ["a.csv"]


def test_a_file_is_not_sent_back_through_a_link(folder, store, drop, take, tmp_path):
    subfolder = drop("sub/a.csv").parent
    [claim] = take()
    subfolder.rename(tmp_path / "outside")
    subfolder.symlink_to(tmp_path / "outside")
    store.release(claim)
    assert os.listdir(tmp_path / "outside") == []
    assert [claim.name for claim in take()] == ["sub/a.csv"]


def test_a_done_marker_travels_with_its_file(folder, store, drop, take, contents):
    drop("a.csv")
    drop("a.csv.done", b"")
    store.quarantine(take(done_marker=".done")[0], "bad")
    assert contents(folder.places.waiting) == {}
    store.release(store.claimed(*retry(store)))
    assert sorted(contents(folder.root)) == ["feeds/orders/a.csv", "feeds/orders/a.csv.done"]


@pytest.mark.parametrize("renames_done", [0, 1])
def test_a_kill_in_mid_claim_strands_nothing(folder, store, drop, take, renames_done):
    drop("a.csv")
    drop("a.csv.done", b"")
    run_until_killed(
        folder,
        f"""
steps = [pathlib.Path.rename] * {renames_done} + [die]
pathlib.Path.rename = lambda source, target: steps.pop(0)(source, target)
rules = Rules(done_marker=".done", settle_seconds=0)
claim_without_ledger(folder, rules, folder.scan(rules).ready)
""",
    )
    assert os.listdir(folder.places.processing) != []
    assert store.all_claimed() == os.listdir(folder.places.processing) == []
    assert [claim.name for claim in take(done_marker=".done")] == ["a.csv"]


def test_only_deaths_count_as_crashes(folder, store, drop, take, contents):
    drop("a.csv")
    [claim] = take()
    with pytest.raises(SystemExit), attempts.attempt(claim):
        assert attempts.deaths(claim) == 0
        raise SystemExit
    for crashes in range(MAX_TRIES):
        assert attempts.deaths(claim) == crashes
        run_until_killed(folder, "with attempts.attempt(DiskStore(folder.places).all_claimed()[0]): die()")
    with pytest.raises(BadFile, match="died 3 times"), attempts.attempt(claim):
        pytest.fail("the file must not be handled again")

    store.quarantine(claim, "crashes")
    again = store.claimed(*retry(store))
    with attempts.attempt(again):
        store.archive(again)
    assert [Path(name).name for name in contents(folder.root)] == ["a.csv"]


def test_an_open_claim_notices_a_writer(drop, take):
    drop("a.csv")
    [claim] = take()
    with claim.open() as opened:
        assert not opened.changed()
        with claim.path.open("ab") as writer:
            assert opened.changed()
            writer.write(b"2\n")
        assert opened.changed()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.one_of(
        st.binary(min_size=1, max_size=255),
        st.sampled_from([b"{{ 1 + 1 }}.csv", b"x" * 255, "語".encode() * 85, b"a\nb", b"caf\xe9.csv"]),
    )
    .map(lambda name: os.fsdecode(name.replace(b"/", b"-").replace(b"\0", b"0")))
    .filter(lambda name: not is_temporary(name))
)
def test_any_legal_name_goes_all_the_way_round(tmp_path_factory, name):
    folder = FolderSource(tmp_path_factory.mktemp("data"), "incoming")
    folder.places.waiting.mkdir()
    (folder.places.waiting / name).write_bytes(b"x")
    store = DiskStore(folder.places)
    [claim] = claim_without_ledger(folder, AT_ONCE, folder.scan(AT_ONCE).ready)
    store.quarantine(claim, f"{claim.name.encode().decode()} is bad")
    store.release(store.claimed(*retry(store)))
    assert os.listdir(folder.places.waiting) == [name]


def test_other_folders_share_nothing_with_feeds_or_each_other(tmp_path):
    paths = ["feeds/scans", "incoming/scans", "incoming-scans", "scans", "feeds/scans/sub"]
    namespaces = [FolderSource(tmp_path, path).places.processing.name for path in paths]
    assert len(set(namespaces)) == len(paths)
    assert all(map(is_temporary, namespaces[1:]))
    assert FolderSource(tmp_path, "./feeds/scans/").places == FolderSource(tmp_path, "feeds/scans").places


def test_pruning_takes_only_old_days(folder, store, drop, take):
    today = datetime.now(UTC).date()
    kept = [str(today - timedelta(days=5)), "1999 keep this"]
    for day in [str(today - timedelta(days=8)), *kept]:
        drop("a.csv")
        [claim] = take()
        (folder.places.archive / day).mkdir(parents=True)
        claim.path.parent.rename(folder.places.archive / day / claim.key)
    assert store.prune_archive(7) == 1
    assert sorted(os.listdir(folder.places.archive)) == sorted(kept)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_we_create_belongs_to_the_data_folders_owner(folder, store, drop, take):
    drop("a.csv")
    for path in [folder.root, *folder.root.rglob("*")]:
        os.chown(path, 1234, 5678)
    store.quarantine(take()[0], "bad")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.root.rglob("*")} == {(1234, 5678)}
