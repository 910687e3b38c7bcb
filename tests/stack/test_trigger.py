import asyncio
import os
import threading

import pytest

from dropflow.airflow import trigger as triggers
from dropflow.airflow.trigger import DropTrigger
from dropflow.sources.readiness import stamp
from tests.support.stack import wait_until


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("DROPFLOW_DATA", str(tmp_path))
    monkeypatch.setenv("DROPFLOW_FEED_SETTINGS", str(tmp_path))
    (tmp_path / "feeds" / "sales").mkdir(parents=True)
    return tmp_path


def first_event(trigger):
    return asyncio.wait_for(anext(trigger.run()), timeout=30)


def test_a_trigger_rebuilt_from_its_stored_form_fires_and_moves_nothing(data):
    file = data / "feeds" / "sales" / "a.csv"
    file.write_text("a\n1\n")
    _, stored = DropTrigger(watch={"path": "feeds/sales"}, poke_interval=0.1).serialize()
    assert asyncio.run(first_event(DropTrigger(**stored))).payload["error"] is None
    assert file.exists()


def test_the_event_loop_runs_on_while_a_look_hangs(data, monkeypatch):
    (data / "feeds" / "sales" / "a.csv").write_text("a\n1\n")
    hung, released, scandir = threading.Event(), threading.Event(), os.scandir

    def scandir_on_a_hung_mount(path):
        hung.set()
        assert released.wait(timeout=10), "the event loop was blocked"
        return scandir(path)

    async def release_from_the_loop():
        event = asyncio.ensure_future(
            first_event(DropTrigger(watch={"path": "feeds/sales"}, poke_interval=0.1))
        )
        assert await asyncio.to_thread(hung.wait, 10)
        released.set()
        return await event

    monkeypatch.setattr(os, "scandir", scandir_on_a_hung_mount)
    assert asyncio.run(release_from_the_loop()).payload["error"] is None


def after_a_quiet_look(change, monkeypatch):
    """The event that follows the change, from a trigger whose own next look is an hour away."""
    rests, rest = [], triggers._rest

    def noting_rest(seconds, *args, **kwargs):
        rests.append(seconds)
        return rest(seconds, *args, **kwargs)

    async def run():
        trigger = DropTrigger(watch={"path": "feeds/sales"}, poke_interval=1)
        wait_until(lambda: trigger._changes()._inode, "the first poll, which calls for a look", interval=0.01)
        event = asyncio.ensure_future(first_event(trigger))
        await asyncio.to_thread(wait_until, lambda: rests, "the first look", interval=0.01)
        assert set(rests) == {3600}
        change()
        return (await event).payload

    monkeypatch.setattr(triggers, "_QUIET_SECONDS", 3600)
    monkeypatch.setattr(triggers, "_rest", noting_rest)
    return asyncio.run(run())


def test_a_quiet_folder_is_not_listed_until_a_file_is_renamed_into_it(data, monkeypatch):
    (data / "a.csv").write_text("a\n1\n")
    dropped = data / "feeds" / "sales" / "a.csv"
    payload = after_a_quiet_look(lambda: (data / "a.csv").rename(dropped), monkeypatch)
    assert payload == {"error": None, "renamed": [stamp(dropped.stat())]}


def test_new_settings_wake_a_quiet_feed(data, monkeypatch):
    (data / "sales.yaml").write_text("pattern: '*.tsv'\n")
    (data / "feeds" / "sales" / "a.csv").write_text("a\n1\n")
    payload = after_a_quiet_look((data / "sales.yaml").unlink, monkeypatch)
    assert payload == {"error": None, "renamed": []}


def test_a_quiet_feed_goes_red_when_its_folder_has_gone(data, monkeypatch):
    monkeypatch.setattr(triggers, "_ERROR_GRACE_SECONDS", 0)
    payload = after_a_quiet_look((data / "feeds" / "sales").rmdir, monkeypatch)
    assert "Create the folder" in payload["error"]
