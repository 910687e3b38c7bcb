"""What holds for every store, and for the move to a bucket."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from dropflow.cli import main
from dropflow.errors import BadFile, DropflowError
from dropflow.files import keys
from dropflow.files.places import Places
from dropflow.pipeline.moving_in import hand_over
from dropflow.servers import s3
from dropflow.stack.store_note import check_and_note
from dropflow.store import BucketStore, bucket_of_store, store_for
from tests.support.s3 import KINDS


@pytest.fixture(params=("disk", *KINDS))
def store(request, use_store, tmp_path):
    use_store(request.param)
    return store_for(Places.of(tmp_path, "feeds/Sales 2026"))


def add(store, name="sub/a b.csv", content=b"id\n1\n", key=None):
    key = key or keys.new_key(datetime.now(UTC))
    with store.receiving(key, name) as file:
        file.write(content)
    return store.claimed(key)


def stages(store, key):
    return [stage for stage in ("claimed", "quarantined", "archived") if getattr(store, stage)(key)]


def test_a_file_keeps_its_name_and_bytes_through_every_move_and_each_can_be_repeated(store):
    file = add(store)
    for _ in range(2):
        store.quarantine(file, "bad")
        assert stages(store, file.key) == ["quarantined"] and not file.exists()
    [held], key = store.all_quarantined(), keys.key_after(file.key)
    assert [store.claim_again(held, key) for _ in range(2)] == [True, False]
    assert (stages(store, file.key), store.claimed_keys()) == ([], [key])
    again = store.claimed(key)
    for _ in range(2):
        store.archive(again)
        assert stages(store, key) == ["archived"]
    with store.find(key).open() as opened, store.find(key).on_disk() as path:
        assert opened.stream.read() == path.read_bytes() == b"id\n1\n"
        assert (store.find(key).name, path.name, opened.changed()) == ("sub/a b.csv", "a b.csv", False)
    with pytest.raises(FileNotFoundError), again.open():
        pass


def test_claimed_files_come_in_order(store):
    files = [add(store, name) for name in ("z.csv", "m.csv", "a.csv")]
    assert store.claimed_keys() == [file.key for file in files]
    assert store.claimed_among([files[0].key, files[2].key]) == [files[0], files[2]]


def test_a_file_that_was_not_received_whole_is_not_there(store):
    with pytest.raises(EOFError), store.receiving(keys.new_key(datetime.now(UTC)), "a.csv") as file:
        file.write(b"id\n")
        raise EOFError
    assert not store.all_claimed()


def test_a_claim_that_is_fetched_twice_is_one_file(store):
    file = add(store)
    add(store, key=file.key)
    store.archive(file)
    store.archive(add(store, key=file.key))
    assert stages(store, file.key) == ["archived"]


def test_a_large_file_moves_in_parts(store, monkeypatch):
    monkeypatch.setattr(s3, "ONE_REQUEST_BYTES", 2**20)
    store.archive(file := add(store, content=(content := os.urandom(9 * 2**20))))
    with store.archived(file.key).open() as opened:
        assert opened.stream.read() == content


def test_pruning_goes_by_when_a_file_was_archived(store, monkeypatch):
    store.archive(file := add(store, key=keys.new_key(datetime.now(UTC) - timedelta(days=30))))
    assert store.prune_archive(1) == 0

    class Later(datetime):
        now = staticmethod(lambda zone: datetime.now(zone) + timedelta(days=3))

    monkeypatch.setattr(f"{type(store).__module__}.datetime", Later)
    assert store.prune_archive(1) == 1 and not store.find(file.key)


def test_a_users_task_keeps_its_result_and_its_deaths(store):
    file = add(store)
    with store.attempt(file):
        store.keep_result(file, "42")
    store.archive(file)
    assert store.kept_result(store.archived(file.key)) == "42"

    deadly = add(store)
    for _ in range(3):
        if not (child := os.fork()):
            try:
                with store.attempt(store.claimed(deadly.key)):
                    os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    with pytest.raises(BadFile, match="died 3 times"), store.attempt(store.claimed(deadly.key)):
        pass


def test_a_worker_that_does_not_see_the_disk_fails(set_up, monkeypatch, tmp_path):
    feed = set_up("folder")
    feed.sender.put("a.csv", "id\n1\n")
    taken = feed.take()
    monkeypatch.setenv("DROPFLOW_DATA", str(tmp_path / "another-host"))
    with pytest.raises(DropflowError, match="does not see the stack's data/"):
        feed.run(*taken)
    with pytest.raises(DropflowError, match="mounted"):
        hand_over(tmp_path / "another-host" / "a.csv", feed="orders")


def test_a_worker_with_another_bucket_or_none_fails_and_the_file_is_not_blamed(set_up, servers, monkeypatch):
    feed = set_up("folder", "minio")
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    taken = feed.take()
    for url, cause in (
        (f"s3://{servers('minio').new_bucket()}", "is not in s3"),
        ("s3://none", "no such bucket"),
    ):
        with monkeypatch.context() as patch, pytest.raises(DropflowError, match=cause):
            patch.setenv("DROPFLOW_STORE", url)
            feed.run(*taken)
    assert [entry.state for entry in feed.run(*taken)] == ["loaded"]


def test_files_stay_in_their_folder_while_the_bucket_refuses(set_up, servers, declare):
    feed = set_up("folder", "minio")
    declare("store", servers("minio").connection() | {"password": "wrong"})
    feed.sender.put("a.csv", "id\n1\n")
    with pytest.raises(DropflowError, match="connection 'store'"):
        feed.look()
    assert "connection 'store'" in feed.state().problem and feed.sender.contents()


def test_a_stack_that_takes_up_a_bucket_brings_its_files_along(set_up, use_store, tmp_path):
    from dropflow.stack.bucket_keeper import catch_up

    feed = set_up("folder")
    feed.configure("types: {id: integer}\n")
    feed.send("id\n1\n")
    feed.send("id\ntwo\n", "b.csv")
    feed.sender.put("c.csv", "id\n3\n")
    feed.take()
    use_store("minio")
    catch_up(tmp_path, bucket_of_store(), feed.warehouses())
    assert not list(tmp_path.rglob("*.csv"))
    feed.configure("types: {id: text}\n")
    assert main(["retry", "orders"]) == 0
    feed.run_feed()
    assert main(["reload", "--confirm=yes", "orders"]) == 0
    assert feed.values() == ["1", "3", "two"]


@pytest.mark.parametrize("source", ["folder", "minio"])
def test_a_claim_in_a_restored_ledger_loads_though_its_file_was_archived_since(set_up, tmp_path, source):
    from dropflow.stack.bucket_keeper import catch_up

    feed = set_up(source, "minio")
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    feed.store.archive(*feed.take())
    feed.sender.put("a.csv", "")
    catch_up(tmp_path, bucket_of_store(), feed.warehouses())
    feed.run_feed()
    assert feed.values() == ["1"]


def test_a_change_of_store_that_would_strand_files_is_refused(tmp_path):
    bucket = s3.Bucket.at("s3://first/kept", "store")
    for same in (None, bucket, bucket):
        check_and_note(tmp_path, same)
    for other in (None, replace(bucket, prefix="other/")):
        with pytest.raises(DropflowError, match="s3://first/kept/"):
            check_and_note(tmp_path, other)


def test_old_task_logs_are_pruned_from_the_bucket(use_store):
    from dropflow.stack.prune import prune_logs_in_bucket

    use_store("minio")
    bucket = bucket_of_store()
    file = add(BucketStore(bucket, "orders"))
    for run in ("done", "running"):
        bucket.put(f"logs/dag_id=a/run_id={run}/task_id=t/attempt=1.log", b"a line")
    assert prune_logs_in_bucket(bucket, time.time() - 60, [("a", "running")]) == 0
    assert prune_logs_in_bucket(bucket, time.time() + 60, [("a", "running")]) == 1
    assert file.exists() and ["run_id=running" in path for path, _ in bucket.objects("logs/")] == [True]
