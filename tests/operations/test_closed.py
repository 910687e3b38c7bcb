"""What the stack keeps from tasks, from the read-only login, and out of images, logs and git."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import psycopg
import pytest
from dotenv import dotenv_values

from tests.support.stack import CHECKOUT, docker, wait_until

# Reports digests, since Airflow masks some secrets and since a result is stored.
LOOKS_AROUND = """
import hashlib
import os
import re
from pathlib import Path

import psycopg
from airflow.sdk import DAG, Connection, conf, task

with DAG("DAG_ID", schedule=None):
    @task
    def words():
        files = Path("/opt/airflow/config").glob("*.*")
        text = " ".join([*os.environ.values(), *(file.read_text() for file in files)])
        for key in ("core fernet_key", "api_auth jwt_secret", "api secret_key", "database sql_alchemy_conn"):
            text += f" {conf.get(*key.split(), fallback='')}"
        return [hashlib.sha256(word.encode()).hexdigest() for word in re.findall(r"[\\w-]{24,}", text)]

    @task
    def databases():
        stored, answers = Connection.get("warehouse"), {}
        login = {"host": stored.host, "user": stored.login, "password": stored.password}
        for name in ("warehouse", "airflow", "postgres"):
            try:
                psycopg.connect(**login, dbname=name).close()
                answers[name] = "open"
            except psycopg.OperationalError as error:
                answers[name] = str(error)
        return answers

    words(), databases()
"""


def secrets_of(stack):
    return {name: value.rstrip("=") for name, value in dotenv_values(stack.root / ".secrets.env").items()}


def found_in(text, stack):
    return {name for name, value in secrets_of(stack).items() if value in text}


def test_a_task_is_told_no_key_and_its_login_opens_only_the_warehouse(containers):
    stack, dag_id = containers, f"looks_around_{secrets.token_hex(3)}"
    try:
        stack.add_dag(dag_id, LOOKS_AROUND.replace("DAG_ID", dag_id))
        run_id = stack.trigger(dag_id)
        assert stack.finish(dag_id, run_id) == "success"
    finally:
        (stack.root / "dags" / f"{dag_id}.py").unlink()
    results = stack.results(dag_id, run_id)

    digests = {name: sha256(value.encode()).hexdigest() for name, value in secrets_of(stack).items()}
    assert {name for name, digest in digests.items() if digest in results["words", -1]} == {"REDIS_PASSWORD"}
    answers = results["databases", -1]
    assert answers.pop("warehouse") == "open"
    assert all("permission denied for database" in answer for answer in answers.values())


def test_a_worker_is_given_no_secret_but_the_queues(containers):
    for worker in containers.containers("worker"):
        assert found_in(docker("inspect", worker), containers) == {"REDIS_PASSWORD"}
        mounted = docker("inspect", "--format", "{{range .Mounts}}{{.Destination}} {{end}}", worker).split()
        assert {path.removeprefix("/opt/airflow") for path in mounted} == {
            *("/dags", "/plugins", "/config", "/logs", "/data")
        }


def test_no_secret_is_in_an_image_or_a_log(containers, feed):
    stack = containers
    stack.drop(feed, "a.csv", "id\n1\n")
    stack.ledger(feed, at_least=1)
    text = docker("exec", *stack.containers("scheduler"), "grep", "-rahoE", r"[[:alnum:]_-]{24,}", "logs")
    for container in stack.containers(stopped_too=True):
        image = docker("inspect", "--format", "{{.Image}}", container)
        logs = subprocess.run(["docker", "logs", container], capture_output=True, text=True, check=True)
        text += logs.stdout + logs.stderr + docker("history", "--no-trunc", image) + docker("inspect", image)
    assert "database system is ready" in text
    assert found_in(text, stack) == set()


def test_git_ignores_every_file_that_holds_secrets(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text((CHECKOUT / ".gitignore").read_text())
    holders = [
        ".secrets.env",
        ".private.env",
        ".secrets.env.new",
        ".worker.env",
        ".local/worker.env",
        "backups/a.tar.gz",
    ]
    command = ["git", "check-ignore", ".env", *holders]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == holders


def test_starting_the_stack_writes_secrets_to_no_committed_file(stack):
    files = [stack.root / name for name in (".env", "docker-compose.yaml", "requirements.txt")]
    files += [path for name in ("config", "docker", "scripts") for path in (stack.root / name).rglob("*")]
    assert found_in("".join(f.read_text(errors="replace") for f in files if f.is_file()), stack) == set()
    assert (stack.root / ".secrets.env").stat().st_mode & 0o777 == 0o600


def test_the_reader_reads_new_tables_and_changes_nothing(stack, feed):
    stack.drop(feed, "a.csv", "id\n1\n")
    stack.ledger(feed, at_least=1)
    assert stack.sql(f"SELECT id FROM {feed}", user="reader") == [("1",)]
    assert stack.sql("SELECT name FROM dropflow.files WHERE feed = %s", feed, user="reader") == [("a.csv",)]
    for change in (
        f"DELETE FROM {feed}",
        f"DROP TABLE {feed}",
        "UPDATE dropflow.files SET rows = 0 WHERE false",
        "CREATE TABLE made_by_reader ()",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            stack.sql(change, user="reader")
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        stack.sql("SELECT", user="reader", database="airflow")


def test_no_password_shows_in_the_hosts_process_list(containers):
    """A health check is over in a moment, so the table that it reads is locked while the list is read."""
    stack = containers
    blocked = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'psql' AND wait_event_type = 'Lock'"

    def listed_once_psql_waits(database):
        wait_until(lambda: stack.sql(f"{blocked} AND datname = %s", database, user="postgres"), "psql")
        return "".join(docker("top", container, "-o", "pid,args", "ww") for container in stack.containers())

    with psycopg.connect(stack.dsn("airflow", "airflow")) as holder:
        holder.execute("LOCK job")
        listed = listed_once_psql_waits("airflow")
    with ThreadPoolExecutor() as pool, psycopg.connect(stack.dsn()) as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        pool.submit(stack.make, "sql", Q="SELECT pg_advisory_lock(7)")
        listed += listed_once_psql_waits("warehouse")
    assert "pg_advisory_lock(7)" in listed and "job=" in listed
    assert found_in(listed, stack) == set()


def test_make_passes_a_dollar_sign_on(stack):
    assert stack.make("sql", Q="select '$5.00' as price").stdout == "price\n$5.00\n"
