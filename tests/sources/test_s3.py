import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dropflow.servers.s3 import Bucket
from tests.support.s3 import KINDS
from tests.support.stack import wait_until


@pytest.fixture(params=KINDS)
def feed(request, set_up):
    return set_up(request.param)


def test_keys_that_only_read_are_enough_unless_files_are_to_be_removed(feed, declare):
    declare("partner", feed.sender.server.connection(read_only=True))
    assert feed.send("id\n1\n").state == "loaded" and feed.is_idle()
    feed.configure(after="delete")
    assert "AccessDenied" in feed.look().problem
    feed.sender.put("b.csv", "id\n2\n")
    assert feed.look().work and [entry.state for entry in feed.run(*feed.take())] == ["loaded"]


def test_an_upload_in_parts_is_taken_once_it_is_complete(feed):
    client, place = feed.sender.server.client, {"Bucket": feed.sender.bucket, "Key": "in/a.csv"}
    place["UploadId"] = client.create_multipart_upload(**place)["UploadId"]
    bodies = (b"id\n" + (b"x" * 1023 + b"\n") * 5200, b"last\n")
    parts = [
        {"PartNumber": number, "ETag": client.upload_part(**place, PartNumber=number, Body=body)["ETag"]}
        for number, body in enumerate(bodies, 1)
    ]
    assert feed.is_idle()
    client.complete_multipart_upload(**place, MultipartUpload={"Parts": parts})
    assert [entry.rows for entry in feed.run_feed()] == [5201]


def test_with_versioning_every_version_takes_effect_however_fast_they_come(feed):
    versioning = {"Status": "Enabled"}
    feed.sender.server.client.put_bucket_versioning(
        Bucket=feed.sender.bucket, VersioningConfiguration=versioning
    )
    feed.configure("mode: merge\nkey: id\n", after="delete")
    feed.send("id,by\n0,first\n")
    # SeaweedFS dates in whole seconds, and the first look and version must come before all that follows.
    second = int(time.time())
    wait_until(lambda: int(time.time()) > second, "the next second")
    assert feed.is_idle()
    for number in (1, 2, 3):
        feed.sender.put("a.csv", f"id,by\n{number},own\n0,by {number}\n")
    feed.wait_for_work()
    feed.sender.put("a.csv", "id,by\n0,last\n")
    assert len(feed.run(*feed.take())) == 3
    feed.run_feed()
    assert sorted(feed.rows("id", "by")) == [("0", "last"), ("1", "own"), ("2", "own"), ("3", "own")]
    assert feed.states() == ["loaded"] * 5 and feed.is_idle()


def test_no_key_leads_out_of_the_store_or_stops_the_feed(set_up, tmp_path):
    feed = set_up("seaweedfs")
    names = ("/".join(["d" * 200] * 4) + "/deep.csv", "back\\slash.csv", "tab\t.csv", " .csv")
    for number, name in enumerate(names):
        feed.sender.put(name, f"id\n{number}\n")
    assert {entry.state for entry in feed.run_feed()} == {"loaded"}
    assert feed.values() == ["0", "1", "2", "3"] and feed.is_idle()
    assert len(list((tmp_path / "archive" / "orders").rglob("*.csv"))) == len(names)


def test_a_look_asks_for_nothing_but_its_listing_and_skips_what_was_moved(feed):
    feed.configure("pattern: a.csv\n")
    names = [f".loaded/{number}.csv" for number in range(2100)] + [f"0{number}.txt" for number in range(1001)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: feed.sender.put(name, ""), names))
    feed.send("id\n1\n")
    asked = []
    with Bucket.at(feed.sender.url, "partner").client() as client:
        client.meta.events.register("before-call.s3", lambda model, **_: asked.append(model.name))
    assert feed.is_idle()
    assert asked == ["ListObjectsV2"] * 3


def test_a_source_may_not_hold_the_store(set_up, monkeypatch):
    feed = set_up("minio", "minio")
    monkeypatch.setenv("DROPFLOW_STORE", f"{feed.sender.url}kept")
    assert "overlaps the store" in feed.look().problem
