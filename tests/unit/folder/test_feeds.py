import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.errors import FolderError
from dropflow.feeds import Feed, list_feeds, strays
from dropflow.sources import Rules


@pytest.fixture(autouse=True)
def directories(tmp_path, monkeypatch):
    monkeypatch.setenv("DROPFLOW_DATA", str(tmp_path))
    monkeypatch.setenv("DROPFLOW_FEED_SETTINGS", str(tmp_path))


def test_feeds_are_real_folders_and_the_rest_are_strays(tmp_path):
    for name in ["orders", "売上 2026", ".hidden", "upload.part", os.fsdecode(b"caf\xe9")]:
        (tmp_path / "feeds" / name).mkdir(parents=True)
    (tmp_path / "feeds/link").symlink_to("orders")
    (tmp_path / "feeds/lost.csv").touch()
    assert list_feeds() == [Feed("orders"), Feed("売上 2026")]
    assert strays() == ["caf\\xe9", "link", "lost.csv"]


def test_a_missing_feeds_folder_is_named(tmp_path):
    with pytest.raises(FolderError, match=f"{tmp_path}/feeds"):
        list_feeds()


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\0", "a.tmp"])
def test_a_feeds_name_is_one_folders(name):
    with pytest.raises(FolderError, match="cannot be a feed"):
        Feed(name)


@settings(derandomize=True, deadline=None)
@given(
    st.sets(st.text("aA _-.é語\n", max_size=4).map(lambda text: f"x{text}"), min_size=2), st.integers(0, 240)
)
def test_dag_ids_are_valid_and_distinct(names, padding):
    feeds = [Feed("x" * padding + name) for name in names]
    assert len({feed.dag_id for feed in feeds}) == len(feeds)
    assert all(re.fullmatch(r"[\w.-]{1,250}", feed.dag_id, re.ASCII) for feed in feeds)
    assert not any(".." in feed.dag_id for feed in feeds)


def test_rules_follow_the_settings(tmp_path):
    (tmp_path / "orders.yaml").write_text("mode: replace\ndone_marker: .ok\n")
    assert Feed("orders").dag_id == "feed_orders"
    assert Feed("orders").rules() == Rules(done_marker=".ok", in_order=True)
    assert Feed("x" * 255).rules() == Rules(in_order=False, trusts_senders=True)


def test_the_triggerer_imports_nothing_heavy():
    script = "import sys, dropflow.feeds; print({'pyarrow', 'psycopg', 'airflow'} & set(sys.modules))"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "set()\n"
