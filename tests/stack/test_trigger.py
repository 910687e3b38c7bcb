import asyncio
import os
import threading

import pytest

from dropflow.airflow.trigger import DropTrigger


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
