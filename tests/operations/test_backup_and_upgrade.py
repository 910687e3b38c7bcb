"""One story, in order: a busy stack is backed up and lost, restored elsewhere, and upgraded."""

import json
import stat
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

FLOOD = 400
NEW_PASSWORD = "chosen in the UI"
READS_CONNECTION = """
from airflow.sdk import DAG, Connection, task

with DAG("reads_connection", schedule=None):
    @task
    def read():
        return Connection.get("partner").password[::-1]  # reversed, or Airflow would mask it

    read()
"""
# What no load touches during the backup.
STILL_TABLES = {
    "warehouse": [
        "orders",
        "dropflow.schema_version",
        "(SELECT * FROM dropflow.files WHERE feed = 'orders')",
    ],
    "airflow": [
        "connection",
        "(SELECT username, password FROM ab_user)",
        "(SELECT * FROM dag_run WHERE dag_id = 'reads_connection')",
        "(SELECT * FROM xcom WHERE dag_id = 'reads_connection')",
    ],
}


def checksums(stack):
    query = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} AS t"
    return {
        table: stack.sql(query.format(table), user=database, database=database)[0]
        for database, tables in STILL_TABLES.items()
        for table in tables
    }


def member(archive, name):
    with tarfile.open(archive) as tar:
        return tar.extractfile(name).read()


def read_connection(stack):
    run_id = stack.trigger("reads_connection")
    assert stack.finish("reads_connection", run_id) == "success"
    return stack.results("reads_connection", run_id)["read", -1][::-1]


def backup_in_mid_load(stack):
    """Loads are kept waiting until the backup has begun, and then race it."""
    blocked = "SELECT 1 FROM pg_locks WHERE relation = 'flood'::regclass AND NOT granted"
    with ThreadPoolExecutor() as pool:
        with psycopg.connect(stack.dsn()) as holder:
            holder.execute("LOCK flood IN SHARE MODE")
            for number in range(1, FLOOD):
                stack.drop("flood", f"{number}.csv", f"file,line\n{number},1\n{number},2\n")
            wait_until(lambda: stack.sql(blocked), "a load to begin")
            backup = pool.submit(stack.make, "backup")
            wait_until(lambda: backup.done() or list(stack.root.glob("backups/.*.part")), "the backup")
        return stack.root / backup.result().stdout.strip()


@pytest.fixture(scope="module")
def lost(clone):
    stack = clone(KEEP_LOGS_DAYS=7)
    stack.up()
    stack.add_feeds("orders", settings="types: {total: numeric}\n")
    stack.drop("orders", "good.csv", "id,total\n1,9.50\n2,3\n")
    stack.drop("orders", "bad.csv", "id,total\n3,lots\n")
    stack.drop("flood", "0.csv", "file,line\n0,1\n0,2\n")
    partner = {"connection_id": "partner", "conn_type": "http", "password": "s3cret é"}
    stack.api("POST", "connections", json=partner)
    stack.add_dag("reads_connection", READS_CONNECTION)
    read_connection(stack)
    stack.admin.patch("/auth/fab/v1/users/admin", json={"password": NEW_PASSWORD}).raise_for_status()
    stack.sql("CREATE ROLE analyst; GRANT SELECT ON dropflow.files TO analyst", user="postgres")
    stack.ledger("orders", at_least=2)
    stack.ledger("flood", at_least=1)

    with (stack.data / "feeds" / "orders" / "half.csv").open("w") as arriving:
        print("id,total\n4,1", file=arriving, flush=True)
        archive = backup_in_mid_load(stack)
        before = checksums(stack)
    stack.destroy()
    return SimpleNamespace(
        archive=archive, checksums=before, secrets=(stack.root / ".secrets.env").read_text()
    )


@pytest.fixture(scope="module")
def restored(lost, clone):
    stack = clone()
    stack.make("restore", FROM=lost.archive)
    stack.admin = stack.login(password=NEW_PASSWORD)
    return stack


def test_the_archive_is_private_and_caught_loads_under_way(lost):
    assert stat.S_IMODE(lost.archive.stat().st_mode) == 0o600
    assert list(lost.archive.parent.iterdir()) == [lost.archive]
    places = json.loads(member(lost.archive, "manifest.json"))["places"]
    assert any(place.startswith("data/processing/flood/") for place in places)


def test_the_tables_have_the_same_checksums(lost, restored):
    assert all(count for count, _ in lost.checksums.values())
    assert checksums(restored) == lost.checksums


def test_a_task_decrypts_the_stored_connection(restored):
    [(stored,)] = restored.metadata("SELECT password FROM connection WHERE conn_id = 'partner'")
    assert "s3cret" not in stored
    assert read_connection(restored) == "s3cret é"


def test_logins_secrets_and_settings_are_back(lost, restored):
    with pytest.raises(httpx.HTTPStatusError):
        restored.login()  # the generated password, which was changed
    assert restored.sql("SELECT count(*) FROM orders", user="reader") == [(2,)]
    assert restored.sql("SELECT has_table_privilege('analyst', 'dropflow.files', 'SELECT')") == [(True,)]
    assert (restored.root / ".secrets.env").read_text() == lost.secrets
    assert stat.S_IMODE((restored.root / ".secrets.env").stat().st_mode) == 0o600
    assert docker("exec", *restored.containers("scheduler"), "printenv", "KEEP_LOGS_DAYS") == "7"


def test_no_file_in_flight_is_lost_or_doubled(restored):
    names = sorted(f"{number}.csv" for number in range(FLOOD))
    wait_until(lambda: restored.files_in("archive", "flood") == names, "the flood to load", timeout=180)
    assert sorted(restored.ledger("flood")) == [(name, "loaded", 2) for name in names]
    assert restored.sql("SELECT count(*), count(DISTINCT (file, line)) FROM flood") == [
        (2 * FLOOD, 2 * FLOOD)
    ]
    assert restored.files_in("feeds", "flood") == restored.files_in("processing", "flood") == []


def test_waiting_sensors_wake_and_half_a_file_is_not_loaded(restored):
    restored.drop("orders", "later.csv", "id,total\n5,1\n")
    assert restored.ledger("orders", at_least=3) == [
        ("bad.csv", "quarantined", 0),
        ("good.csv", "loaded", 2),
        ("later.csv", "loaded", 1),
    ]
    assert "bad.csv" in restored.files_in("quarantine", "orders")


def test_refusals_change_nothing(lost, restored, tmp_path):
    running = restored.containers()
    whole = lost.archive.read_bytes()
    (tmp_path / "cut.tar.gz").write_bytes(whole[:-100])

    damaged = restored.make("restore", FROM=tmp_path / "cut.tar.gz", CONFIRM="yes", check=False)
    unconfirmed = restored.make("restore", FROM=lost.archive, input="no\n", check=False)
    other_postgres = restored.make("up", POSTGRES_VERSION=99, check=False)
    assert damaged.returncode and "damaged" in damaged.stderr
    assert unconfirmed.returncode and "Type yes" in unconfirmed.stderr
    assert other_postgres.returncode and "make backup, set the new version" in other_postgres.stderr
    assert restored.containers() == running
    assert len(restored.ledger("orders")) == 3


def stamp_as(stack, version):
    query = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = 'airflow'"
    rest = stack.metadata(query)[0][0].partition(",")[2]
    stack.metadata(f"COMMENT ON DATABASE airflow IS 'apache-airflow-core {version},{rest}'")


def test_an_older_airflow_is_refused(restored):
    running = restored.containers()
    stamp_as(restored, "99.0.0")
    refused = restored.make("up", check=False)
    stamp_as(restored, restored.setting("AIRFLOW_VERSION"))
    assert refused.returncode and "Set AIRFLOW_VERSION=99.0.0" in refused.stderr
    assert restored.containers() == running


def test_a_newer_airflow_backs_up_the_old_schema_and_then_migrates(restored):
    def revision():
        return restored.metadata("SELECT version_num FROM alembic_version")[0][0]

    current = revision()
    docker(
        "kill",
        *(id for name in ("scheduler", "dag-processor", "triggerer") for id in restored.containers(name)),
    )
    downgrade = "airflow", "db", "downgrade", "--yes", "--to-version", "3.2.0"
    docker("exec", *restored.containers("webserver"), *downgrade)
    stamp_as(restored, "3.2.0")
    old = revision()

    restored.up()
    [archive] = restored.root.glob("backups/*-airflow-3.2.0.tar.gz")
    as_text = (
        "docker",
        "exec",
        "-i",
        *restored.containers("postgres"),
        "pg_restore",
        "-f-",
        "-t",
        "alembic_version",
    )
    dumped = subprocess.check_output(as_text, input=member(archive, "databases/airflow.dump"))
    assert old.encode() in dumped
    assert revision() == current != old
    restored.admin = restored.login(password=NEW_PASSWORD)
    assert read_connection(restored) == "s3cret é"


def test_restoring_over_a_stack_sets_its_files_aside(lost, restored):
    restored.make("restore", FROM=lost.archive, input="yes\n")
    assert checksums(restored) == lost.checksums
    assert restored.files_in("archive", "orders") == ["good.csv"]
    assert list(restored.data.glob(".dropflow-replaced-*/archive/orders/*/*/later.csv"))
