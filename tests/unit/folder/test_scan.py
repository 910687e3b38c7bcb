"""Which files are ready. Time passes by moving the clock that a scan reads, not by waiting."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dropflow.errors import FolderError
from dropflow.files import disk, linux
from dropflow.sources import FolderSource, Rules, Scan


@pytest.fixture
def scan_in(folder, monkeypatch):
    def scan_in(seconds, **rules):
        monkeypatch.setattr(disk, "file_system_time", lambda _: time.time() + seconds)
        return folder.scan(Rules(**rules))

    return scan_in


def names(scan):
    return [file.name for file in scan.ready]


def arrive_after(path, earlier):
    while path.stat().st_ctime_ns <= earlier.stat().st_ctime_ns:
        os.utime(path, (0, 0))


def test_an_empty_folder_is_quiet_and_untouched(folder, store, take):
    before = folder.root.stat().st_ctime_ns
    assert folder.scan(Rules()) == Scan([], 0, None)
    assert store.all_claimed() == take([]) == []
    assert os.listdir(folder.root) == ["feeds"]
    assert folder.root.stat().st_ctime_ns == before


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FolderError, match=f"{tmp_path}/feeds/gone.*Create the folder"):
        FolderSource(tmp_path, "feeds/gone").scan(Rules())


@pytest.mark.parametrize("path", ["", ".", "/etc", "../x", "incoming/../..", "processing/orders"])
def test_only_folders_inside_the_data_folder_can_be_watched(tmp_path, path):
    with pytest.raises(FolderError, match="Cannot watch"):
        FolderSource(tmp_path, path)


def test_a_new_file_settles_by_the_file_systems_clock_not_this_hosts(folder, drop, monkeypatch):
    drop("a.csv")
    monkeypatch.setattr(time, "time", lambda: 0.0)
    scan = folder.scan(Rules(settle_seconds=600))
    assert (scan.ready, scan.unsettled) == ([], 1)
    assert 500 < scan.next_look <= 600


def test_an_old_date_does_not_cut_the_wait_short(drop, scan_in):
    os.utime(drop("a.csv"), (0, 0))
    assert names(scan_in(0, settle_seconds=60)) == []
    assert names(scan_in(61, settle_seconds=60)) == ["a.csv"]


def test_a_clock_set_back_strands_nothing(drop, scan_in):
    drop("a.csv")
    assert names(scan_in(-3600)) == ["a.csv"]


@pytest.mark.parametrize(
    "name",
    [".a.csv", "~$a.xlsx", "a.csv~", "a.PART", "a.tmp", "a.crdownload", "x.tmp/a.csv", "__MACOSX/a.csv"]
    + [f"a.csv{colon}Zone.Identifier{end}" for colon in ":\uf03a" for end in ("", f"{colon}$DATA")],
)
def test_temporary_names_are_left_alone(drop, scan_in, name):
    drop(name)
    assert scan_in(100) == Scan([], 0, None)


def test_links_and_special_files_are_left_alone(folder, scan_in, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.csv").write_text("a\n1\n")
    (folder.places.waiting / "file.csv").symlink_to(tmp_path / "outside/a.csv")
    (folder.places.waiting / "folder").symlink_to(tmp_path / "outside")
    os.mkfifo(folder.places.waiting / "pipe.csv")
    assert scan_in(100) == Scan([], 0, None)


def test_subfolders_are_searched_and_the_pattern_ignores_case(drop, scan_in):
    drop("2026/march/A.CSV")
    drop("notes.txt")
    assert names(scan_in(100, pattern="a*.csv")) == ["2026/march/A.CSV"]


def test_files_are_listed_by_their_last_change_not_by_name_or_date(drop, scan_in):
    first = drop("z.csv")
    arrive_after(drop("a.csv"), first)
    assert names(scan_in(100)) == ["z.csv", "a.csv"]


def test_an_empty_file_waits_to_be_filled_and_holds_up_no_other(drop, scan_in):
    drop("a.csv", b"")
    drop("b.csv")
    scan = scan_in(10_000)
    assert (names(scan), scan.unsettled, scan.next_look) == (["b.csv"], 1, None)


def test_a_file_held_open_waits_however_long_the_pause(drop, scan_in):
    with drop("a.csv").open("ab"):
        drop("b.csv")
        assert names(scan_in(10_000)) == ["b.csv"]
        assert scan_in(10_000).next_look == 1
    assert names(scan_in(10_000)) == ["a.csv", "b.csv"]


def test_where_writers_cannot_be_seen_the_wait_outlasts_a_long_pause(drop, scan_in, monkeypatch):
    monkeypatch.setattr(linux, "has_writer", lambda _: None)
    drop("a.csv")
    assert names(scan_in(31)) == []
    assert names(scan_in(41)) == ["a.csv"]


def test_a_writer_that_breaks_the_lease_does_not_kill_the_scanner(drop):
    path = drop("a.csv")
    writer = f"import os\nfor _ in range(20_000): os.close(os.open({str(path)!r}, os.O_WRONLY))"
    fatal_signals = []
    previous = signal.signal(signal.SIGIO, lambda *_: fatal_signals.append("SIGIO"))

    def probe(process):
        with path.open("rb") as file:
            while process.poll() is None:
                linux.has_writer(file.fileno())

    try:
        with subprocess.Popen([sys.executable, "-c", writer]) as process, ThreadPoolExecutor() as pool:
            pool.submit(probe, process).result()
    finally:
        signal.signal(signal.SIGIO, previous)
    assert (process.returncode, fatal_signals) == (0, [])


def test_birth_time_is_not_moved_by_setting_a_date(drop):
    path = drop("a.csv")
    created = path.stat().st_ctime
    os.utime(path, (0, 0))
    with path.open("rb") as file:
        born = linux.birth_time(file.fileno())
    if born is None:
        pytest.skip("this file system records no birth time")
    assert created - 60 < born <= created


@pytest.mark.parametrize(("growing_for", "still_waiting", "ready"), [(10, 12, 21), (1000, 22, 31)])
def test_a_file_that_grew_slowly_waits_longer(drop, scan_in, monkeypatch, growing_for, still_waiting, ready):
    path = drop("a.csv")
    monkeypatch.setattr(linux, "birth_time", lambda _: path.stat().st_mtime - growing_for)
    assert names(scan_in(still_waiting)) == []
    assert names(scan_in(ready)) == ["a.csv"]


def test_a_slowly_written_file_that_was_then_renamed_into_place_does_not(drop, scan_in, monkeypatch):
    path = drop("a.csv")
    os.utime(path, (time.time() - 1, time.time() - 1))
    monkeypatch.setattr(linux, "birth_time", lambda _: path.stat().st_mtime - 1000)
    assert names(scan_in(2.1)) == ["a.csv"]


def test_text_that_stops_in_mid_line_waits_longer_and_keeps_its_turn(drop, scan_in):
    first = drop("a.csv", b"a\n1")
    arrive_after(drop("b.parquet", b"PAR1"), first)
    assert names(scan_in(2.1, in_order=False)) == ["b.parquet"]
    assert names(scan_in(2.1, in_order=True)) == []
    assert names(scan_in(5.1)) == ["a.csv", "b.parquet"]


@pytest.mark.parametrize("suffix", [".done", "_OK", ".tmp"])
def test_a_done_marker_is_waited_for_and_vouches_even_for_an_empty_file(drop, scan_in, suffix):
    drop("a.csv")
    drop("empty.csv", b"")
    assert scan_in(10_000, done_marker=suffix) == Scan([], 2, None)
    drop(f"empty.csv{suffix}", b"ok")
    assert names(scan_in(3, done_marker=suffix)) == ["empty.csv"]
