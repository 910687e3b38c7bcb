"""What the Drops page accepts and refuses, over HTTP."""

import http.client
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import httpx
import pytest

from tests.support.stack import wait_until

GOOD, BAD = b"a,b\n1,2\n", b"a,b\n1,2\n3,4,5\n"
LIMIT = 1024 << 20


def upload(client, feed, name="a.csv", content=GOOD, **arguments):
    return client.post("/drops/upload", params={"feed": feed, "name": name}, content=content, **arguments)


def begin_upload(stack, feed, name, size):
    """A connection on which only the headers have been sent."""
    connection = http.client.HTTPConnection("localhost", int(stack.setting("PORT")), timeout=60)
    connection.putrequest("POST", f"/drops/upload?{urlencode({'feed': feed, 'name': name})}")
    connection.putheader("Authorization", stack.admin.headers["Authorization"])
    connection.putheader("Content-Length", size)
    connection.endheaders()
    return closing(connection)


def quarantine(stack, feed, name):
    """Drop a bad file, and return its page once it is in quarantine."""
    assert upload(stack.admin, feed, name, BAD).status_code == 201
    wait_until(lambda: name in stack.files_in("quarantine", feed), f"{name} in quarantine")
    [(load_id,)] = stack.sql("SELECT load_id FROM dropflow.files WHERE feed = %s AND name = %s", feed, name)
    return f"/drops/files/{load_id}"


@pytest.fixture(scope="module")
def bad_file(stack, feeds):
    return quarantine(stack, feeds["live"], "<b>bad.csv")


@pytest.fixture
def feed(feeds):
    """Paused, so that what is uploaded stays in the folder."""
    return feeds["paused"]


@pytest.fixture
def folder(stack, feed):
    folder = stack.data / "feeds" / feed
    yield folder
    for path in folder.iterdir():
        path.unlink()


def test_nobody_logged_out_sees_or_changes_anything(stack, feed, folder, bad_file):
    with httpx.Client(base_url=stack.url, headers={"Accept": "text/html"}) as nobody:
        answers = [nobody.get(path) for path in ("/drops/", bad_file, f"{bad_file}/download")]
        answers += [nobody.post(f"{bad_file}/retry"), nobody.post(f"{bad_file}/accept"), upload(nobody, feed)]
    assert [answer.status_code for answer in answers] == [401] * 6
    assert not any(feed in answer.text or "bad.csv" in answer.text for answer in answers)
    assert os.listdir(folder) == []


def test_a_file_links_to_its_task_until_the_run_is_pruned(stack, feeds):
    dag_id, page = f"feed_{feeds['live']}", quarantine(stack, feeds["live"], "pruned.csv")
    [(run_id,)] = stack.sql("SELECT run_id FROM dropflow.files WHERE load_id = %s", page.rpartition("/")[2])
    views = page, f"/drops/?feed={feeds['live']}&q=pruned.csv"

    def links():
        pages = [stack.admin.get(view).text for view in views]
        assert all("pruned.csv" in text for text in pages)
        return [text.count("/tasks/load/mapped/0") for text in pages]

    assert links() == [1, 1]
    stack.finish(dag_id, run_id)
    stack.metadata("DELETE FROM dag_run WHERE dag_id = %s AND run_id = %s", dag_id, run_id)
    assert links() == [0, 0]


def test_a_viewer_looks_but_cannot_upload_or_retry(user_with, feed, folder, bad_file):
    with user_with("Viewer") as viewer:
        overview, details = viewer.get("/drops/").text, viewer.get(bad_file).text
        assert upload(viewer, feed).status_code == 403
        assert viewer.post(f"{bad_file}/retry").status_code == 403
        assert viewer.post(f"{bad_file}/accept").status_code == 403
    assert feed in overview and ">Upload<" not in overview
    assert ">Download<" in details and ">Retry<" not in details
    assert os.listdir(folder) == []


def test_rights_on_one_dag_reach_only_its_feed(user_with, feeds, feed, folder, bad_file):
    dag = f"DAG:feed_{feed}"
    with user_with([("can_read", dag), ("can_edit", dag), ("can_create", "DAG Runs")]) as sender:
        overview = sender.get("/drops/").text
        assert feed in overview and feeds["live"] not in overview
        assert "bad.csv" not in sender.get("/drops/", params={"feed": feeds["live"]}).text
        assert sender.get(bad_file).status_code == sender.get(f"{bad_file}/download").status_code == 404
        assert upload(sender, feeds["live"]).status_code == 404
        assert upload(sender, feed).status_code == 201


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_a_request_from_another_site_is_refused(stack, feed, folder, bad_file, headers):
    assert upload(stack.admin, feed, headers=headers).status_code == 403
    assert stack.admin.post(f"{bad_file}/retry", headers=headers).status_code == 403
    assert os.listdir(folder) == []


def test_our_own_origin_is_accepted(stack, feed, folder):
    assert upload(stack.admin, feed, headers={"Origin": stack.url}).status_code == 201


@pytest.mark.parametrize(
    "name",
    ["../a.csv", "/data/a.csv", "..\\a.csv", "..", "", "a\0.csv", "a\n.csv", ".a.csv", "a.part", "é" * 128],
)
def test_a_name_that_is_not_a_plain_file_name_is_refused(stack, feed, folder, name):
    assert upload(stack.admin, feed, name).status_code == 400
    assert os.listdir(folder) == []
    assert not (folder.parent / "a.csv").exists() and not (stack.data / "a.csv").exists()


@pytest.mark.parametrize("name", ["..", "../incoming", "no_such_feed", ""])
def test_only_a_feed_takes_uploads(stack, name):
    assert upload(stack.admin, name).status_code == 404


def test_a_waiting_file_is_never_overwritten(stack, feed, folder):
    contents = [GOOD * count for count in range(1, 6)]
    with ThreadPoolExecutor(5) as pool:
        codes = list(
            pool.map(lambda content: upload(stack.admin, feed, content=content).status_code, contents)
        )
    assert sorted(codes) == [201, 409, 409, 409, 409]
    assert os.listdir(folder) == ["a.csv"]
    assert (folder / "a.csv").read_bytes() == contents[codes.index(201)]


def test_nor_is_one_that_arrives_during_the_upload(stack, feed, folder):
    with begin_upload(stack, feed, "a.csv", len(GOOD)) as connection:
        wait_until(lambda: os.listdir(folder), "the upload to begin")
        (folder / "a.csv").write_bytes(BAD)
        connection.send(GOOD)
        assert connection.getresponse().status == 409
    assert [path.read_bytes() for path in folder.iterdir()] == [BAD]


def test_an_unfinished_upload_is_hidden_and_then_removed(stack, feed, folder):
    with begin_upload(stack, feed, "a.csv", 1000) as connection:
        connection.send(GOOD)
        [name] = wait_until(lambda: os.listdir(folder), "the upload to begin")
        assert name.startswith(".")
    wait_until(lambda: not os.listdir(folder), "the upload to be removed")


def test_a_file_over_the_stated_limit_is_refused_before_it_is_sent(stack, feed, folder):
    assert "Up to 1,024 MiB" in stack.admin.get("/drops/").text
    with begin_upload(stack, feed, "a.csv", LIMIT + 1) as connection:
        assert connection.getresponse().status == 413
    assert upload(stack.admin, feed, content=iter([GOOD])).status_code == 411
    assert os.listdir(folder) == []


def test_an_upload_keeps_to_the_feeds_pattern_and_brings_its_done_marker(stack, feeds):
    assert "*.csv" in upload(stack.admin, feeds["picky"], "a.json").text
    assert upload(stack.admin, feeds["picky"]).status_code == 201
    assert stack.files_in("feeds", feeds["picky"]) == ["a.csv", "a.csv.done"]


def test_the_overview_shows_waiting_files_strays_and_names_as_text(stack, feed, folder, bad_file):
    upload(stack.admin, feed)
    stray = folder.parent / f"<b>{feed}.csv"
    stray.write_bytes(GOOD)
    try:
        answer = stack.admin.get("/drops/")
    finally:
        stray.unlink()
    row = re.search(rf'<tr id="row-feed_{feed}".*?</tr>', answer.text, re.DOTALL)[0]
    assert ">paused<" in row and 'class="badge waiting">1<' in row
    assert f"&lt;b&gt;{feed}.csv" in answer.text and "<b>" not in answer.text
    assert "default-src 'self'" in answer.headers["Content-Security-Policy"]


@pytest.mark.parametrize("query", ["q=%00", "before=x", "span=year"])
def test_a_garbled_address_is_a_plain_refusal(stack, query):
    assert stack.admin.get(f"/drops/?{query}").status_code == 400


def test_a_quarantined_file_is_downloaded_as_it_came_and_retried_once(stack, feeds, bad_file):
    download = stack.admin.get(f"{bad_file}/download")
    assert download.content == BAD
    assert download.headers["Content-Disposition"].startswith("attachment")

    page = quarantine(stack, feeds["live"], "again.csv")
    assert stack.admin.post(f"{page}/retry").status_code == 303
    assert stack.admin.post(f"{page}/retry").status_code == 409
    assert stack.admin.get(f"{page}/download").status_code == 404
    assert ">retried<" in stack.admin.get(page).text
    again = "again.csv", "quarantined", 0
    wait_until(lambda: stack.ledger(feeds["live"]).count(again) == 2, "the retry's own entry")


def test_a_duplicate_is_accepted_once_and_a_faulty_file_never(stack, feeds, bad_file):
    assert ">Accept<" not in stack.admin.get(bad_file).text
    assert stack.admin.post(f"{bad_file}/accept").status_code == 409

    feed, query = feeds["live"], "SELECT load_id FROM dropflow.files WHERE feed = %s AND state = 'duplicate'"
    for name in ("one.csv", "two.csv"):
        upload(stack.admin, feed, name)
    wait_until(lambda: stack.files_in("archive", feed) == ["one.csv", "two.csv"], "both to be put away")
    page = f"/drops/files/{stack.sql(query, feed)[0][0]}"
    assert ">Accept<" in stack.admin.get(page).text
    assert [stack.admin.post(f"{page}/accept").status_code for _ in range(2)] == [303, 409]
    wait_until(lambda: len(stack.sql(f"SELECT 1 FROM {feed}")) == 2, "the duplicate to load")


def test_make_status_counts_the_feeds_and_fails_on_a_quarantined_file(stack, feeds, feed, folder, bad_file):
    upload(stack.admin, feed)
    status = stack.make("status", check=False)
    assert status.returncode
    assert re.search(rf"^ +1 +0 +0 +0 +0  {feed} \(paused\)$", status.stdout, re.MULTILINE), status
    assert re.search(r"Worker slots +\d+ of [1-9]", status.stdout)
    assert f"Feed {feeds['live']} has" in status.stdout.partition("Needs attention")[2]
