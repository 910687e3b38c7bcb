import psycopg
import pytest

from tests.warehouse.rig import Rig


@pytest.fixture
def dsn(postgres, tmp_path, monkeypatch):
    dsn = postgres.new_database()
    monkeypatch.setenv("DROPFLOW_WAREHOUSE", dsn)
    monkeypatch.setenv("DROPFLOW_DATA", str(tmp_path))
    monkeypatch.setenv("DROPFLOW_FEED_SETTINGS", str(tmp_path))
    yield dsn
    # Now, while its pages are still in memory: hundreds of them are slow to delete at the end.
    with psycopg.connect(postgres.admin_dsn, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {psycopg.conninfo.conninfo_to_dict(dsn)['dbname']} WITH (FORCE)")


@pytest.fixture
def orders(dsn):
    return Rig("orders", dsn)
