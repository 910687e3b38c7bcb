import json
import secrets
from contextlib import ExitStack

import psycopg
import pytest

from dropflow.servers import s3 as s3_clients
from tests.sources.senders import BucketSender, FolderSender, SftpSender
from tests.sources.watched import Watched
from tests.stack.conftest import *  # noqa: F403  Airflow's settings, before anything imports it
from tests.support.s3 import running_s3
from tests.support.sftp import running_sftp
from tests.warehouse.conftest import dsn  # noqa: F401


@pytest.fixture(scope="package")
def servers():
    """Each is started when it is first asked for."""
    started = {}
    with ExitStack() as running:

        def server(kind):
            if kind not in started:
                started[kind] = running.enter_context(running_sftp() if kind == "sftp" else running_s3(kind))
            return started[kind]

        yield server


@pytest.fixture
def declare(monkeypatch):
    def declare(name, connection):
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(connection))
        s3_clients._clients.clear()

    return declare


@pytest.fixture
def use_store(servers, declare, monkeypatch):
    def use(kind):
        if kind != "disk":
            declare("store", servers(kind).connection())
            monkeypatch.setenv("DROPFLOW_STORE", f"s3://{servers(kind).new_bucket()}/kept")

    return use


@pytest.fixture
def set_up(dsn, servers, declare, use_store, tmp_path):  # noqa: F811
    """Makes the feed `orders` with this kind of source and of store."""
    login = psycopg.conninfo.conninfo_to_dict(dsn)
    address = {"host": login["host"], "port": 5432, "login": login["user"], "schema": login["dbname"]}
    declare("warehouse", {"conn_type": "postgres", **address})
    (tmp_path / "feeds").mkdir()
    with ExitStack() as held:

        def set_up(source, store="disk"):
            use_store(store)
            if source == "folder":
                sender = FolderSender(tmp_path / "feeds" / "orders")
            elif source == "sftp":
                session = held.enter_context(servers(source).session())
                sender = SftpSender(servers(source), session, secrets.token_hex(4))
                declare("partner", servers(source).connection())
            else:
                sender = BucketSender(servers(source))
                declare("partner", servers(source).connection())
            return Watched("orders", dsn, sender)

        yield set_up
