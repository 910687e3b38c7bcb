"""What a DAG author adds to a project: declarations, private settings, services and tests."""

import json
import tarfile
from contextlib import contextmanager

import psycopg
import pytest

from tests.support.stack import docker, wait_until

DECLARATIONS = """
connections:
  declared:
    conn_type: http
    host: partner.example
    password: ${DECLARED_PASSWORD}
    extra: {token: "Bearer ${DECLARED_PASSWORD}"}
variables:
  regions: [north, south]
pools:
  declared: {slots: 2}
"""
PASSWORD = 'p4ss #$x "é'
READS_THEM = """
import os
from airflow.sdk import DAG, Connection, Variable, task

REGIONS = Variable.get("regions", deserialize_json=True)

with DAG("reads_declared"):
    @task(pool="declared")
    def read():
        stored = Connection.get("declared")  # reversed below, or Airflow would mask them
        return [stored.password[::-1], stored.extra_dejson["token"][::-1], REGIONS, os.environ["COMMENTED"]]

    read()
"""
OVERRIDE = """
services:
  added:
    image: ${REDIS_IMAGE}
    depends_on: [postgres]
  on-request:
    image: ${REDIS_IMAGE}
    profiles: [tools]
"""


@contextmanager
def files_in(stack, files):
    """Add text to the project's files for a while."""
    paths = {stack.root / name: text for name, text in files.items()}
    before = {path: path.read_text() for path in paths if path.exists()}
    for path, text in paths.items():
        path.write_text(text if path.suffix == ".yaml" else before.get(path, "") + text)
    try:
        yield
    finally:
        for path in paths:
            path.write_text(before[path]) if path in before else path.unlink()


@pytest.mark.slow
def test_make_up_applies_declarations_and_starts_added_services(containers):
    stack = containers
    files = {
        "config/declarations.yaml": DECLARATIONS,
        ".private.env": f"DECLARED_PASSWORD='{PASSWORD}'\n",
        ".env": "COMMENTED=yes    # as the docs write it\nREMOTE_SLOTS=0    # and this one is checked\n",
        "docker-compose.override.yaml": OVERRIDE,
        "dags/reads_declared.py": READS_THEM,
    }
    try:
        with files_in(stack, files):
            stack.up()
            assert stack.containers("added") and not stack.containers("on-request")
            assert "  added            running" in stack.make("status", check=False).stdout

            stack.add_dag("reads_declared", READS_THEM)
            run_id = stack.trigger("reads_declared")
            assert stack.finish("reads_declared", run_id) == "success"
            expected = [PASSWORD[::-1], f"Bearer {PASSWORD}"[::-1], ["north", "south"], "yes"]
            assert stack.results("reads_declared", run_id)["read", -1] == expected
            assert "1 passed" in stack.make("test-dags", ARGS="-k imports").stdout

            backup = stack.root / stack.make("backup").stdout.strip()
            with tarfile.open(backup) as tar:
                assert tar.getmember("settings/.private.env").mode == 0o600
                assert tar.extractfile("settings/config/declarations.yaml").read().decode() == DECLARATIONS
            backup.unlink()
    finally:
        for container in stack.containers("added", stopped_too=True):
            docker("rm", "--force", "--volumes", container)
        stack.up()


def test_a_wrong_declaration_is_named_before_anything_is_stopped(containers):
    running = containers.containers()
    with files_in(containers, {"config/declarations.yaml": DECLARATIONS}):
        refused = containers.make("up", check=False)
    assert refused.returncode and "${DECLARED_PASSWORD}, and .private.env does not set it" in refused.stderr
    assert containers.containers() == running


def test_make_test_dags_runs_the_examples_and_names_a_broken_file_away_from_the_history(stack):
    runs = "SELECT count(*) FROM dag_run WHERE dag_id IN ('double_mapped', 'own_deferrable')"
    before = stack.metadata(runs)
    with files_in(stack, {"dags/broken.py": "from airflow.sdk import DAG\nimport no_such_module\n"}):
        done = stack.make("test-dags", check=False)
    assert done.returncode and "1 failed, 2 passed" in done.stdout
    assert "dags/broken.py" in done.stdout and "No module named 'no_such_module'" in done.stdout
    assert stack.metadata(runs) == before
    wait_until(lambda: not stack.metadata("SELECT 1 FROM import_error"), "the broken file to be forgotten")


def test_the_example_of_an_own_deferrable_operator(stack):
    lines = stack.data / "incoming" / "lines.txt"
    lines.write_text("1\n")
    run_id = stack.trigger("own_deferrable")
    wait_until(lambda: stack.states("own_deferrable", run_id) == {("wait", -1): "deferred"}, "it to defer")
    lines.write_text("1\n2\n3\n")
    assert stack.finish("own_deferrable", run_id) == "success"
    assert stack.results("own_deferrable", run_id) == {("wait", -1): 3}
    lines.unlink()


def test_the_example_of_a_mapped_sensor(stack):
    flags = [stack.data / "incoming" / f"{shop}.ready" for shop in ("north", "south")]
    run_id = stack.trigger("mapped_sensor")

    def waits():
        return [stack.states("mapped_sensor", run_id).get(("wait", index)) for index in (0, 1)]

    wait_until(lambda: waits() == ["deferred", "deferred"], "both to defer")
    flags[0].touch()
    wait_until(lambda: waits() == ["success", "deferred"], "one to wake")
    flags[1].touch()
    assert stack.finish("mapped_sensor", run_id) == "success"
    for flag in flags:
        flag.unlink()


def test_old_names_of_time_zones_are_known(containers):
    with psycopg.connect(containers.dsn(), options="-c timezone=Asia/Calcutta") as connection:
        assert connection.execute("SELECT to_char(timestamptz 'epoch', 'HH24:MI')").fetchone() == ("05:30",)
    in_new_york = """
import json, pyarrow as pa, pyarrow.compute as pc
print(json.dumps(pc.hour(pa.array([0], pa.timestamp("s", "US/Eastern"))).to_pylist()))"""
    assert json.loads(containers.run("scripts/run", "python", "-c", in_new_york).stdout) == [19]
