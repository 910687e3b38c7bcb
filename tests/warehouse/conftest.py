import pytest

from tests.support.postgres import running_postgres
from tests.warehouse.rig import Rig


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def dsn(postgres, tmp_path, monkeypatch):
    dsn = postgres.new_database()
    monkeypatch.setenv("DROPFLOW_WAREHOUSE", dsn)
    monkeypatch.setenv("DROPFLOW_DATA", str(tmp_path))
    monkeypatch.setenv("DROPFLOW_FEED_SETTINGS", str(tmp_path))
    return dsn


@pytest.fixture
def orders(dsn):
    return Rig("orders", dsn)
