import pytest

from dropflow.cli import main

WHOLE = "id,amount\n" + "".join(f"{number},{number}000\n" for number in range(1, 7))
AMOUNTS = [f"{number}000" for number in range(1, 7)]


@pytest.fixture
def feed(set_up):
    return set_up("sftp")


def let_pass(feed, seconds):
    feed.sql(f"UPDATE dropflow.source_files SET changed_at = changed_at - interval '{seconds} s'")
    return feed.look()


def test_a_key_opens_it_and_the_url_may_leave_the_host_to_the_connection(feed, declare):
    declare("partner", feed.sender.server.connection(by_key=True))
    feed.configure(url=f"sftp:///~/{feed.sender.folder.name}")
    assert feed.send("id\n1\n").state == "loaded"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({}, "needs the server's public key"),
        ({"no_host_key_check": "true"}, "needs the server's public key"),
        ({"host_key": "other"}, "shows the host key SHA256:"),
        (
            {"host_key": "other", "no_host_key_check": "true", "allow_host_key_change": "true"},
            "shows the host",
        ),
        ({"host_key": "host", "private_key": "not-a-key-but-secret"}, "cannot be used"),
    ],
)
def test_the_host_key_is_always_checked(feed, declare, extra, cause):
    server = feed.sender.server
    extra = {name: server.public_key(value) if name == "host_key" else value for name, value in extra.items()}
    declare("partner", server.connection() | {"extra": extra})
    feed.sender.put("a.csv", "id\n1\n")
    problem = feed.look().problem
    assert cause in problem and "secret" not in problem and feed.state().waiting == 0


def test_a_file_that_was_seen_growing_waits_longer(feed):
    feed.configure(settle_seconds=2)
    feed.sender.put("still.csv", WHOLE)
    with feed.sender.open("growing.csv") as upload:
        upload.write(WHOLE[:20])
        assert not feed.look().work
        upload.write(WHOLE[20:])
    feed.look()
    let_pass(feed, 11)
    assert [entry.name for entry in feed.run(*feed.take())] == ["still.csv"]
    assert let_pass(feed, 30).work


@pytest.mark.parametrize("settings", ["", "mode: replace\n", "mode: merge\nkey: id\n"])
@pytest.mark.parametrize("cut", [WHOLE.index("4,"), WHOLE.index("4,") + 1, WHOLE.index("4,") + 4])
def test_an_upload_that_stalls_and_goes_on_ends_right(feed, settings, cut):
    feed.configure(settings)
    with feed.sender.open("a.csv") as upload:
        upload.write(WHOLE[:cut])
        [part] = feed.run_feed()
        assert part.state == ("loaded" if WHOLE[cut - 1] == "\n" else "quarantined")
        upload.write(WHOLE[cut:])
    feed.run_feed()
    assert feed.values("amount") == AMOUNTS and feed.state().quarantined == 0


def test_a_sender_that_never_ends_its_last_line_is_asked_about_once(feed):
    held = feed.send("id\n1")
    assert "may have stalled" in held.reason
    main(["accept", str(held.load_id)])
    feed.run_feed()
    assert feed.send("id\n2", "b.csv").state == "loaded" and feed.values() == ["1", "2"]


def test_a_stalled_upload_is_not_removed_from_under_its_sender(feed):
    feed.configure(settle_seconds=2, after="delete")
    with feed.sender.open("a.csv") as upload:
        for piece in WHOLE.partition("3000\n")[0] + "3000\n", WHOLE.partition("3000\n")[2]:
            upload.write(piece)
            feed.look()
            let_pass(feed, 41)
            feed.run(*feed.take())
            let_pass(feed, 1800)
            assert feed.sender.contents()
    let_pass(feed, 1801)
    assert feed.values("amount") == AMOUNTS and not feed.sender.contents()


def test_a_slow_upload_under_a_temporary_name_keeps_its_place(feed):
    feed.configure("mode: replace\n")
    feed.sender.put("old.csv.part", "id\n1\n")
    feed.look()
    feed.send("id\n22\n", "new.csv")
    feed.sender.session.rename(f"{feed.sender.top}/old.csv.part", f"{feed.sender.top}/old.csv")
    assert [entry.rows for entry in feed.run_feed()] == [0]
    assert feed.values() == ["22"]


def test_a_file_that_cannot_be_read_holds_up_no_other_and_is_named(feed):
    feed.sender.put("a.csv", "id\n1\n")
    feed.sender.session.chmod(f"{feed.sender.top}/a.csv", 0)
    assert feed.send("id\n2\n", "b.csv").name == "b.csv"
    assert "a.csv" in feed.state().stall and "permission denied" in feed.state().stall
    feed.sender.session.chmod(f"{feed.sender.top}/a.csv", 0o644)
    feed.run_feed()
    assert feed.values() == ["1", "2"] and not feed.state().stall
