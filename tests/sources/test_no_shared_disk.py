"""The store in a bucket, with the only worker on a host that has none of the main host's folders."""

import json

import pytest

from tests.faults import engine
from tests.support.spread import spread_stack
from tests.support.stack import has_engine, wait_until

pytestmark = pytest.mark.slow

FEED = "Sales 2026"


@pytest.fixture(scope="module")
def main(tmp_path_factory):
    if not has_engine():
        pytest.skip("needs a Docker engine")
    with spread_stack(tmp_path_factory.mktemp("spread"), hosts=1) as stack:
        yield stack


def names_in(stack, folder):
    return [key.rpartition("/")[2] for key in stack.s3.keys(stack.store, f"{folder}/")]


def settle(stack, text):
    (stack.root / "config" / "feeds" / f"{FEED}.yaml").write_text(text)


def test_a_folders_feed_loads_under_its_settings_and_leaves_nothing_on_the_disk(main):
    mounts = engine.inspect(engine.running(main, "worker"))["Mounts"]
    assert not [mount for mount in mounts if mount["Source"].startswith(str(main.root))]
    settle(main, "types: {id: integer}\n")
    main.drop(FEED, "a.csv", "id\n01\n")
    main.ledger(FEED, at_least=1)
    sent = main.admin.post("/drops/upload", params={"feed": FEED, "name": "b.csv"}, content=b"id\ntwo\n")
    assert sent.status_code == 201, sent.text

    assert main.ledger(FEED, at_least=2) == [("a.csv", "loaded", 1), ("b.csv", "quarantined", 0)]
    assert main.sql(f'SELECT id FROM "{FEED}"') == [(1,)]
    wait_until(lambda: not names_in(main, "processing"), "both to be put away")
    assert names_in(main, "archive") == ["a.csv"] and not list(main.data.rglob("*.csv"))
    [(dag_id, run_id)] = main.sql("SELECT dag_id, run_id FROM dropflow.files WHERE name = 'a.csv'")
    assert main.finish(dag_id, run_id) == "success"
    assert "a.csv: loaded, 1 rows" in main.task_log(dag_id, run_id, "load", map_index=0)


def test_the_page_and_the_commands_reach_the_bucket(main):
    [(load_id,)] = main.sql("SELECT load_id FROM dropflow.files WHERE name = 'b.csv'")
    assert main.admin.get(f"/drops/files/{load_id}/download").content == b"id\ntwo\n"
    assert "two" in main.admin.get(f"/drops/files/{load_id}").raise_for_status().text
    assert FEED in main.make("status", check=False).stdout
    settle(main, "types: {id: text}\n")
    assert main.make("retry", FEED=FEED).stdout.startswith("Sent 1 quarantined file")
    wait_until(lambda: len(names_in(main, "archive")) == 2, "the retry")
    main.make("reload", FEED=FEED, CONFIRM="yes")
    assert main.sql(f'SELECT id FROM "{FEED}" ORDER BY 1') == [("01",), ("two",)]
    assert "Pruned 0" in main.run("scripts/run", "python", "-m", "dropflow.stack.prune").stdout
    assert f"Back up s3://{main.store}/" in main.make("backup").stderr


def test_an_edit_made_while_a_feed_is_paused_applies_to_the_file_that_waited(main):
    main.add_feeds("paused")
    main.pause("feed_paused")
    main.drop("paused", "a.csv", "id,card\n1,secret\n")
    wait_until(lambda: names_in(main, "processing/paused"), "the claim")
    (main.root / "config" / "feeds" / "paused.yaml").write_text("drop: card\n")
    wait_until(lambda: main.sql("SELECT 1 FROM dropflow.shared_settings WHERE text ~ 'card'"), "the copy")
    main.pause("feed_paused", False)
    assert main.ledger("paused", at_least=1) == [("a.csv", "loaded", 1)]
    assert "secret" not in str(main.sql("TABLE paused"))


def test_a_users_own_function_gets_a_folders_file(main):
    run_id = wait_until(lambda: main.waiting_run("own_files"), "the example to wait")
    (main.data / "incoming" / "anything" / "scan.pdf").write_bytes(b"12345")
    assert main.finish("own_files", run_id) == "success"
    [result] = main.results("own_files", run_id)["measure", 0]
    assert (result["name"], result["bytes"]) == ("scan.pdf", 5)


def test_while_the_bucket_is_away_the_feed_is_red_and_then_goes_on(main):
    bucket = main.s3.new_bucket()
    source = {"url": f"s3://{bucket}/", "connection": "partner", "every_seconds": 1}
    (main.root / "config" / "feeds" / "remote.yaml").write_text(f"source: {json.dumps(source)}\n")
    main.add_feeds("local")
    main.s3.kill()
    try:
        main.drop("local", "a.csv", "id\n1\n")
        failed = "SELECT DISTINCT dag_id FROM dag_run WHERE state = 'failed' AND dag_id = ANY (%s)"
        wait_until(lambda: len(main.metadata(failed, ["feed_local", "feed_remote"])) == 2, "both to go red")
        status = main.make("status", check=False)
        assert status.returncode and f"Cannot reach s3://{main.store}/" in status.stdout
    finally:
        main.s3.start()
    main.s3.client.put_object(Bucket=bucket, Key="a.csv", Body=b"id\n1\n")
    assert [main.ledger(feed, at_least=1) for feed in ("local", "remote")] == [[("a.csv", "loaded", 1)]] * 2
