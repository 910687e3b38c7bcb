"""Real moves: between two releases of Airflow, and two major versions of Postgres."""

import shutil
import subprocess

import pytest

from tests.support.stack import CHECKOUT, docker, wait_until

pytestmark = pytest.mark.slow

OLDER_AIRFLOW = "3.2.2"
STOPS_IMPORTING = """
import airflow
from airflow.sdk import DAG

assert airflow.__version__ < "3.3", "written for an older Airflow"
dag = DAG("older")
"""


def test_an_airflow_upgrade_is_rehearsed_and_then_made_with_a_sensor_deferred(clone):
    stack = clone()
    newer = stack.setting("AIRFLOW_VERSION")
    stack.configure(AIRFLOW_VERSION=OLDER_AIRFLOW)
    stack.run("scripts/lock", "stack")
    stack.up()
    stack.drop("report", "a.csv", "id\n1\n")
    stack.add_dag("older", STOPS_IMPORTING)
    run_id = stack.trigger("own_deferrable")
    wait_until(lambda: stack.waiting_run("own_deferrable") and stack.files_in("archive", "report"), "both")
    stack.run("scripts/run", "env", "KEEP_HISTORY_DAYS=1", "python", "-m", "dropflow.stack.prune")

    def state():
        lock = (stack.root / "requirements" / "stack.txt").read_text()
        return stack.metadata("TABLE alembic_version"), stack.containers(), lock

    # With the checkout's lock to start from, the newer Airflow's image is one that is built already.
    shutil.copy(CHECKOUT / "requirements" / "stack.txt", stack.root / "requirements")
    before = state()
    warned = stack.make("upgrade-test", AIRFLOW_VERSION=newer, check=False)
    assert f"The migration to Airflow {newer} passed" in warned.stdout, warned.stderr
    assert warned.returncode and warned.stderr.count("would stop importing") == 1
    assert "dags/older.py would stop importing: AssertionError: written for an older" in warned.stderr
    (stack.root / "dags" / "older.py").unlink()
    assert "No DAG file" in stack.make("upgrade-test", AIRFLOW_VERSION=newer).stdout
    assert state() == before

    stack.configure(AIRFLOW_VERSION=newer)
    stack.run("scripts/lock", "stack")
    assert f"Backed up Airflow {OLDER_AIRFLOW}" in stack.up().stderr
    assert state()[0] != before[0] and stack.waiting_run("own_deferrable") == run_id
    (stack.data / "incoming" / "lines.txt").write_text("1\n2\n3\n")
    assert stack.finish("own_deferrable", run_id) == "success"
    stack.drop("report", "b.csv", "id\n2\n")
    assert stack.ledger("report", at_least=2) == [("a.csv", "loaded", 1), ("b.csv", "loaded", 1)]
    stack.destroy()


def build_stand_in_for_18(stack, folder):
    """Debian 13 has only Postgres 17, so the programs come from conda-forge."""
    if not shutil.which("micromamba"):
        pytest.skip("with no registry, this needs micromamba")
    base, prefix = "dropflow/test-debian-with-postgres:18", "/usr/lib/postgresql/18"
    if not docker("images", "--quiet", base):
        install = "micromamba", "create", "--yes", "--quiet", "--always-copy", "--channel=conda-forge"
        where = f"--prefix={folder}/programs", f"--relocate-prefix={prefix}"
        subprocess.run([*install, *where, "postgresql=18"], check=True)
        (folder / "Dockerfile").write_text(f"FROM dropflow/stand-in-debian:trixie\nCOPY programs {prefix}\n")
        docker("build", "--tag", base, str(folder))
    script = f". scripts/lib/stack.sh; name_images; BASE_IMAGE={base}; prepare_store_images"
    stack.run("bash", "-euc", script)


def test_a_backup_moves_the_stack_from_postgres_17_to_18(clone, tmp_path):
    stack = clone(POSTGRES_VERSION=17)
    stack.up()
    stack.drop("report", "a.csv", "id\n1\n")
    wait_until(lambda: stack.files_in("archive", "report"), "the first file")
    backup = stack.make("backup").stdout.strip()
    stack.configure(POSTGRES_VERSION=18)
    assert "The databases are Postgres 17's" in stack.make("up", check=False).stderr
    if stack.setting("IMAGES") == "stand-in":
        build_stand_in_for_18(stack, tmp_path)

    stack.make("restore", FROM=backup, CONFIRM="yes")

    assert stack.sql("SHOW server_version")[0][0].startswith("18.")
    stack.drop("report", "b.csv", "id\n2\n")
    assert stack.ledger("report", at_least=2) == [("a.csv", "loaded", 1), ("b.csv", "loaded", 1)]
    stack.down()
    assert "The databases are Postgres 18's" in stack.make("up", POSTGRES_VERSION=17, check=False).stderr
    stack.make("restore", FROM=stack.make("backup").stdout.strip(), CONFIRM="yes")
    assert stack.sql("SELECT id FROM report ORDER BY 1") == [("1",), ("2",)]
    stack.destroy()
