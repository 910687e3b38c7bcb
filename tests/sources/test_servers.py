"""What holds for every source on a server."""

import secrets
from pkgutil import resolve_name

import pytest

from dropflow.cli import main
from dropflow.errors import DropflowError
from dropflow.feeds import known_feeds
from dropflow.sources.s3 import S3Source
from dropflow.sources.sftp import SftpSource


@pytest.fixture(params=("seaweedfs", "minio", "sftp"))
def feed(request, set_up):
    return set_up(request.param)


def with_rows(feed):
    """On a server that cannot delete on condition, an empty object stays."""
    return {name: text for name, text in feed.sender.contents().items() if text}


def test_by_default_the_source_is_left_as_it_is(feed):
    feed.send("id\n1\n")
    assert feed.is_idle() and feed.sender.contents() == {"a.csv": "id\n1\n"}
    assert not feed.feed.folder.places.waiting.exists()


@pytest.mark.parametrize("after", ["move", "delete"])
def test_a_file_is_removed_once_it_has_loaded_and_not_before(feed, after):
    feed.configure("types: {id: integer}\n", after=after)
    feed.sender.put("sub/good.csv", "id\n1\n")
    feed.sender.put("bad.csv", "id\none\n")
    feed.wait_for_work()
    taken = feed.take()
    feed.look()
    assert len(with_rows(feed)) == 2
    [key] = [entry.claim_key for entry in feed.run(*taken) if entry.state == "loaded"]
    assert feed.is_idle()
    moved = {f".loaded/{key}/sub/good.csv": "id\n1\n"} if after == "move" else {}
    assert with_rows(feed) == {"bad.csv": "id\none\n", **moved}

    feed.configure("types: {id: text}\n", after=after)
    main(["retry", "orders"])
    feed.run_feed()
    assert feed.is_idle() and "bad.csv" not in with_rows(feed)
    assert feed.send("id\n3\n", "sub/good.csv").state == "loaded"


@pytest.mark.parametrize("after", ["move", "delete"])
def test_a_version_that_comes_at_the_last_moment_is_not_removed(feed, after, monkeypatch):
    feed.configure("mode: replace\n", after=after)
    feed.send("id\n1\n")
    with monkeypatch.context() as patch:
        if feed.sender.url.startswith("s3"):
            before_its_change = ("dropflow.servers.s3.Bucket", "put", "delete")
        else:
            before_its_change = ("paramiko.SFTPClient", "rename")
        overwritten = []
        for method in before_its_change[1:]:
            _overwrite_before(patch, before_its_change[0], method, feed, overwritten)
        assert not feed.look().problem
    assert overwritten and "id\n22\n" in with_rows(feed).values()
    assert [entry.name for entry in feed.run_feed()] == ["a.csv"]
    assert feed.values() == ["22"]


def _overwrite_before(patch, owner, method, feed, overwritten):
    real = getattr(resolve_name(owner), method)

    def late(self, path, *arguments, **conditions):
        if path.endswith("a.csv") and not overwritten:
            overwritten.append(path)
            feed.sender.put("a.csv", "id\n22\n")
        return real(self, path, *arguments, **conditions)

    patch.setattr(f"{owner}.{method}", late)


def test_a_removed_files_marker_goes_too_and_nothing_empty_loads(feed):
    feed.configure("mode: replace\ndone_marker: .done\n", after="delete")
    feed.sender.put("a.csv.done", "")
    feed.send("id\n1\n")
    assert feed.is_idle() and feed.is_idle()
    assert "a.csv.done" not in feed.sender.contents() and not with_rows(feed)
    assert feed.states() == ["loaded"]


def test_looks_are_paced(feed, monkeypatch):
    feed.configure(every_seconds="3600")
    assert not feed.look().work
    for kind in (S3Source, SftpSource):
        monkeypatch.setattr(kind, "listing", lambda _: pytest.fail("it was listed again"))
    assert feed.look(when_due=True).pause > 1


def test_a_listing_that_is_out_of_date_claims_nothing(feed, monkeypatch):
    feed.configure("mode: replace\ndone_marker: .done\n")
    feed.sender.put("a.csv", "id\n1\n")
    feed.sender.put("a.csv.done", "")
    kind = S3Source if feed.sender.url.startswith("s3") else SftpSource

    def frozen_after_listing(source):
        monkeypatch.setattr(kind, "listing", real)
        listing = real(source)
        feed.sender.put("a.csv.done", "again")
        feed.send("id\n22\n")
        feed.sender.put("b.csv.done", "")
        feed.send("id\n333\n", "b.csv")
        return listing

    real = kind.listing
    monkeypatch.setattr(kind, "listing", frozen_after_listing)
    feed.look()
    assert feed.is_idle() and feed.values() == ["333"]


def test_wrong_keys_are_named_and_not_shown_and_lose_nothing(feed, declare, caplog):
    right = feed.sender.server.connection()
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    declare("partner", right | {"password": (wrong := secrets.token_hex(12))})
    assert "connection 'partner'" in feed.look().problem == feed.state().problem
    with pytest.raises(DropflowError, match="connection 'partner'") as raised:
        feed.take()
    assert wrong not in f"{raised.getrepr()}{caplog.text}{feed.state()}"
    declare("partner", right)
    feed.run_feed()
    assert feed.values() == ["1"] and not feed.state().problem


def test_a_missing_place_or_connection_is_named(feed):
    is_bucket = feed.sender.url.startswith("s3")
    feed.configure(url="s3://not-there/in/" if is_bucket else f"{feed.sender.url}not-there/")
    problem = feed.look().problem
    assert "not-there" in problem and "no such" in problem.lower()
    feed.configure(connection="nobody")
    assert "no connection 'nobody'" in feed.look().problem


def test_a_server_that_is_away_loses_nothing(feed):
    feed.sender.put("a.csv", "id\n1\n")
    feed.wait_for_work()
    feed.sender.server.kill()
    try:
        assert feed.sender.url in feed.look().problem
        with pytest.raises(DropflowError, match="Cannot"):
            feed.take()
    finally:
        feed.sender.server.start()
    feed.run_feed()
    assert feed.values() == ["1"]


def test_a_feed_whose_settings_file_is_gone_goes_red_until_it_is_removed(set_up, capsys):
    feed = set_up("minio")
    feed.send("id\n1\n")
    assert main(["remove", "--confirm=yes", "orders"]) == 1 and "orders.yaml" in capsys.readouterr().err
    feed.feed.settings_path.unlink()
    assert known_feeds() == [feed.feed] and feed.state().problem
    assert main(["remove", "--confirm=yes", "orders"]) == 0
    assert known_feeds() == [] and feed.values() == ["1"]
