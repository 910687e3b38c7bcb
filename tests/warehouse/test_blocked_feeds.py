"""No file blocks a feed, and a feed that is not moving says so."""

import errno
import signal
from datetime import timedelta

import psycopg
import pytest

from dropflow.errors import MAX_TRIES, SettingsError
from dropflow.monitor import snapshot
from dropflow.pipeline import steps, watchdog
from dropflow.postgres import connection

modes = pytest.mark.parametrize("settings", ["", "mode: merge\nkey: n"])


def claim_three(orders):
    return [
        orders.claim(f"n\n{number}\n", name) for number, name in enumerate(["a.csv", "bad.csv", "c.csv"], 1)
    ]


def when_reading_the_bad_file(monkeypatch, action):
    read = steps.shaped_parts

    def read_parts(file, name, *rest):
        if name == "bad.csv":
            action()
        yield from read(file, name, *rest)

    monkeypatch.setattr(steps, "shaped_parts", read_parts)


def raising(error):
    def action():
        raise error

    return action


def assert_only_the_bad_file_is_quarantined(orders, cause):
    assert orders.sql("SELECT n FROM orders WHERE n <> '0' ORDER BY 1") == [("1",), ("3",)]
    [(reason,)] = orders.sql("SELECT reason FROM dropflow.files WHERE state = 'quarantined'")
    assert cause in reason
    assert (orders.files_in("quarantine"), orders.files_in("processing")) == (["bad.csv"], [])


def state_of(orders):
    with orders.warehouses() as warehouses:
        return snapshot.snapshot(warehouses, [orders.feed])[0]


@modes
@pytest.mark.parametrize("error", [KeyError("surprise"), MemoryError("surprise"), RecursionError("surprise")])
def test_an_unexpected_error_in_a_reader(orders, monkeypatch, settings, error):
    orders.configure(settings)
    when_reading_the_bad_file(monkeypatch, raising(error))
    orders.run(*claim_three(orders))
    assert_only_the_bad_file_is_quarantined(
        orders, f"{MAX_TRIES} times. The last error was: {type(error).__name__}"
    )


def test_a_disk_error_in_one_file_gets_a_task_try_each(orders, monkeypatch):
    when_reading_the_bad_file(monkeypatch, raising(OSError(errno.EIO, "Input/output error")))
    claims = claim_three(orders)
    for _ in range(MAX_TRIES):
        with pytest.raises(OSError, match="Input/output"):
            orders.run(*claims)
    orders.run(*claims)
    assert_only_the_bad_file_is_quarantined(orders, "Input/output error")


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space"), psycopg.OperationalError(), SystemExit()]
)
def test_a_bad_moment_never_counts_against_a_file(orders, monkeypatch, error):
    claims = claim_three(orders)
    with monkeypatch.context() as patch:
        when_reading_the_bad_file(patch, raising(error))
        for _ in range(MAX_TRIES + 1):
            with pytest.raises(type(error)):
                orders.run(*claims)
    assert [entry.state for entry in orders.run(*claims)] == ["loaded"] * 3


@modes
@pytest.mark.parametrize(
    "timing",
    [
        "TRIGGER rule BEFORE INSERT ON orders",
        "CONSTRAINT TRIGGER rule AFTER INSERT ON orders INITIALLY DEFERRED",
    ],
)
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("RAISE EXCEPTION 'no twos'", "no twos"),
        ("RAISE EXCEPTION 'no twos' USING errcode = 'serialization_failure'", "no twos"),
        ("PERFORM FROM missing", '"missing" does not exist'),
    ],
)
def test_a_users_trigger_that_raises(orders, settings, timing, body, cause):
    orders.configure(settings)
    orders.load("n\n0\n", "first.csv")
    orders.sql(
        f"""
        CREATE FUNCTION rule() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN IF new.n = '2' THEN {body}; END IF; RETURN new; END $$;
        CREATE {timing} FOR EACH ROW EXECUTE FUNCTION rule()
        """
    )
    orders.run(*claim_three(orders))
    assert_only_the_bad_file_is_quarantined(orders, cause)


def test_a_reader_that_spins(orders, monkeypatch):
    def spin():
        while True:
            pass

    monkeypatch.setattr(watchdog, "STEP_SECONDS", 1.0)
    when_reading_the_bad_file(monkeypatch, spin)
    orders.run(*claim_three(orders))
    assert_only_the_bad_file_is_quarantined(orders, "made no progress")


def test_a_library_that_spins_where_python_cannot_stop_it(orders):
    orders.load("n\n0\n", "first.csv")
    claims = claim_three(orders)
    sabotage = """
import collections, itertools
from dropflow.pipeline import watchdog
read = steps.shaped_parts
def read_parts(file, name, *rest):
    if name == "bad.csv":
        signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] / 1000)
        collections.deque(itertools.count(), maxlen=0)
    yield from read(file, name, *rest)
steps.shaped_parts = read_parts
"""
    exits = [orders.start_worker(claims, sabotage).wait(60) for _ in range(MAX_TRIES + 1)]
    assert exits == [-signal.SIGPROF] * MAX_TRIES + [0]
    assert_only_the_bad_file_is_quarantined(orders, "died 3 times")


def test_a_reader_may_take_longer_than_postgres_waits_for_a_silent_worker(orders, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.1)
    monkeypatch.setitem(connection._SESSION_SETTINGS, "idle_in_transaction_session_timeout", "1500ms")
    old = "SELECT FROM pg_stat_activity WHERE now() - xact_start > '2 s' AND application_name = 'dropflow'"
    when_reading_the_bad_file(monkeypatch, lambda: orders.wait_until(old.replace("SELECT", "SELECT 1")))
    assert "Line 2" in orders.load('n\n"late', "bad.csv").reason.replace("line", "Line")


def test_a_feed_that_is_not_moving_is_named_with_the_cause(orders, monkeypatch):
    orders.load("n\nx\n")
    orders.drop("n\n1\n", "b.csv")
    assert state_of(orders).stall is None
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "STALL", timedelta(0))
        orders.configure("settle_seconds: 0")
        assert "none is loading" in state_of(orders).stall

    orders.configure("types: {n: integer}")
    with pytest.raises(SettingsError):
        orders.run_feed()
    assert "b.csv could not load. Column 'n'" in state_of(orders).stall
    orders.feed.settings_path.unlink()
    assert "is gone" in state_of(orders).problem
    orders.configure("")
    orders.run_feed()
    assert (state_of(orders).stall, state_of(orders).problem) == (None, None)
