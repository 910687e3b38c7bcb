"""A feed from its first file to an undone load, by clicks alone; and what each role may not do."""

import json
import os
import re
import secrets
import shutil
from pathlib import Path

import pytest

from tests.support.browser import browser_on
from tests.support.stack import wait_until
from tests.web.test_requests import BAD, GOOD, upload

PHONE = (390, 844)
WITH_FOOTER = "Town;Amount\nKöln;10\nZürich;25\nMalmö;7\nPage 1 of 1;\n".encode("cp1252")


@pytest.fixture
def name(stack):
    name = f"page_{secrets.token_hex(3)}"
    yield name
    (stack.root / "config" / "feeds" / f"{name}.yaml").unlink(missing_ok=True)
    for stage in ("feeds", "processing", "quarantine"):
        shutil.rmtree(stack.data / stage / name, ignore_errors=True)


def fits_a_phone(browser, title):
    """With DROPFLOW_SCREENSHOTS set to a folder, it also saves the page there at both widths."""
    for width, height in ((1280, 900), PHONE):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        if folder := os.environ.get("DROPFLOW_SCREENSHOTS"):
            browser.driver.save_screenshot(str(Path(folder, f"{title}-{width}.png")))
    fits = browser.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]
    browser.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    return fits


def cells(browser, table):
    return [cell.text for cell in browser.find(table).find_elements("tag name", "td")]


def test_make_a_feed_cure_a_file_see_its_rows_and_undo_the_load(browser, stack, name, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("Town,Amount\nLeeds,5\nYork,6\n")
    second.write_bytes(WITH_FOOTER)
    row, settings = f"tr[data-feed={name}]", stack.root / "config" / "feeds" / f"{name}.yaml"

    browser.open("/plugin/drops")
    browser.enter_frame()
    browser.press("#new-feed summary")
    browser.find("#new-feed [name=feed]").send_keys(name)
    browser.find("#new-feed [name=first]").send_keys(str(first))
    browser.press("#new-feed button")
    assert cells(browser, ".sample") == ["Leeds", "5", "York", "6"]
    browser.find(".sample th", "amount integer")
    assert not (stack.data / "feeds" / name).exists()
    browser.find("textarea").send_keys("\n# the shops' takings")
    assert fits_a_phone(browser, "new-feed")
    browser.press("button", "Create and load")
    browser.find(f"{row} [data-stage=loaded]", "1")

    browser.leave_frame()
    browser.open(f"/drops/?feed={name}")
    browser.press(f"{row} button")
    browser.find("#chooser").send_keys(str(second))
    browser.find(f"{row} [data-stage=quarantined]", "1")
    assert fits_a_phone(browser, "overview")
    browser.press("#ledger a", "second.csv")
    assert "K\ufffdln;10" in browser.find(".faulty").text
    assert cells(browser, ".cure .sample") == ["Köln", "10", "Zürich", "25", "Malmö", "7"]
    assert fits_a_phone(browser, "cure")
    browser.press(".cure button", "Apply and retry")
    browser.find(f"{row} [data-stage=loaded]", "2")
    assert "# the shops' takings" in settings.read_text()

    browser.press("#ledger a", "second.csv")
    assert cells(browser, "#sample") == ["Köln", "10", "Zürich", "25", "Malmö", "7"]
    browser.press("#undo summary")
    assert fits_a_phone(browser, "file")
    browser.press("#undo button")
    browser.find("#ledger .unloaded")
    assert stack.sql(f"SELECT town FROM {name} ORDER BY 1") == [("Leeds",), ("York",)]
    events = "SELECT e.extra ->> 'change' FROM asset_event e JOIN asset a ON a.id = asset_id WHERE name = %s"
    assert ("unloaded",) in stack.metadata(events, f"warehouse.{name}")

    browser.press(f"{row} a", "Settings")
    browser.find("textarea").send_keys("\nmdoe: replace")
    browser.press("button", "Preview")
    browser.find("#reason", "Did you mean `mode`")
    browser.find("textarea").clear()
    browser.find("textarea").send_keys(
        "encoding: cp1252\nfooter_rows: 1\nrename: {Town: city}  # as finance says"
    )
    browser.press("button", "Preview")
    browser.find(".sample th", "city")
    assert fits_a_phone(browser, "settings")
    browser.press("button", "Save")
    browser.find(row)
    assert settings.read_text().endswith("rename: {Town: city}  # as finance says\n")


def version(client, feed):
    return re.search(
        r'name="version" value="(\w+)"', client.get("/drops/settings", params={"feed": feed}).text
    )[1]


def save(client, feed, text, version):
    return client.post(
        "/drops/settings", params={"feed": feed}, data={"text": text, "version": version, "save": 1}
    )


def test_the_page_sets_no_key_that_names_code_or_a_place(stack, name):
    stack.add_feeds(name, settings=(text := "drop: card  # never store it\n"))
    upload(stack.admin, name, "bad.csv", BAD)
    wait_until(lambda: stack.files_in("quarantine", name), "the file to be put away")
    [(load_id,)] = stack.sql("SELECT load_id FROM dropflow.files WHERE feed = %s", name)
    now = version(stack.admin, name)
    for key, value in {
        "transform": "os.system",
        "after_load": "SELECT 1",
        "connection": "x",
        "table": "y",
    }.items():
        assert save(stack.admin, name, f"{text}{key}: {value}", now).status_code == 400
        cure = {"changes": json.dumps({key: value}), "version": now}
        assert stack.admin.post(f"/drops/files/{load_id}/cure", data=cure).status_code == 409
    assert save(stack.admin, name, "", now).status_code == 400
    assert save(stack.admin, name, text + "encoding: cp1252", "stale").status_code == 409
    assert (stack.root / "config" / "feeds" / f"{name}.yaml").read_text() == text

    draft = stack.admin.post("/drops/drafts", params={"feed": f"{name}2", "name": "a.csv"}, content=GOOD).text
    assert stack.admin.post(draft, data={"text": "after_load: SELECT 1", "save": 1}).status_code == 400
    for feed, status in ((name, 409), ("../x", 400), (".x", 400)):
        answer = stack.admin.post("/drops/drafts", params={"feed": feed, "name": "a.csv"}, content=GOOD)
        assert answer.status_code == status


def changes_by(client, feed, load_id):
    """The status of each request that changes something, but for an upload."""
    file = f"/drops/files/{load_id}"
    answers = [
        client.get("/drops/settings", params={"feed": feed}),
        save(client, feed, "mode: replace", "x"),
        client.post("/drops/drafts", params={"feed": f"{feed}2", "name": "a.csv"}, content=GOOD),
        client.post(f"{file}/cure", data={"changes": "{}", "version": "x"}),
        *(client.post(f"{file}/{deed}") for deed in ("undo", "retry", "accept")),
    ]
    return {answer.status_code for answer in answers}


def test_a_viewer_and_a_sender_change_nothing_and_a_sender_sees_only_their_own(
    stack, feeds, user_with, name, tmp_path
):
    stack.add_feeds(name)
    upload(stack.admin, name, "someone-elses.csv", GOOD)
    stack.ledger(name, 1)
    [(load_id,)] = stack.sql("SELECT load_id FROM dropflow.files WHERE feed = %s", name)
    with user_with("Viewer") as viewer:
        assert changes_by(viewer, name, load_id) == {403}

    password = stack.make("user", LOGIN=name, FEED=name).stdout.strip()
    with stack.login(name, password) as sender:
        assert changes_by(sender, name, load_id) <= {403, 404}
        assert sender.get(f"/drops/files/{load_id}").status_code == 404
        assert upload(sender, feeds["paused"]).status_code == 404
        assert sender.get("/api/v2/dags").status_code == 403

    (tmp_path / "mine.csv").write_bytes(GOOD)
    with browser_on(stack.url) as browser:
        browser.open("/")
        browser.find("#username").send_keys(name)
        browser.find("#password").send_keys(f"{password}\n")
        browser.press(f"[data-feed={name}] button")
        browser.find("#chooser").send_keys(str(tmp_path / "mine.csv"))
        browser.find("#ledger .duplicate")
        assert "someone-elses" not in browser.find("main").text
        assert fits_a_phone(browser, "sender")
        browser.open("/dags")
        browser.find("h1", "Send files")
    assert stack.sql(f"SELECT count(*) FROM {name}") == [(1,)]
