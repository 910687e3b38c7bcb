"""`dropflow upgrade` on a project that the first release wrote."""

import configparser
import shutil

import pytest
from dotenv import dotenv_values

from dropflow.stack import carry_over
from tests.support.stack import CHECKOUT, Stack, has_engine, wait_until
from tests.support.wheels import files_of, first_release_project, run_dropflow

OWN_DAG = """
from airflow.sdk import DAG
from dropflow import DropSensor, drop_task

@drop_task()
def size(file):
    return file.path.stat().st_size

with DAG("mine", max_active_runs=1):
    size.expand(batch=DropSensor(task_id="wait", folder="incoming/mine").output)
"""


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    return first_release_project(tmp_path_factory.mktemp("first-release"))


@pytest.fixture
def project(untouched, tmp_path):
    return Stack(shutil.copytree(untouched.root, tmp_path / "project"))


@pytest.fixture
def upgrade(site, project):
    return lambda *words, input="": run_dropflow(site, "upgrade", project.root, *words, input=input)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def airflow_settings(text):
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {(section, key): value for section in parser for key, value in parser[section].items()}


def test_an_untouched_project_becomes_a_new_one(project, upgrade, site, tmp_path):
    assert upgrade("--yes").returncode == 0
    run_dropflow(site, "init", tmp_path / "new")
    assert files_of(project.root) == files_of(tmp_path / "new")
    assert not (project.root / "plugins/dropflow/adapters").exists()
    assert "up to date" in upgrade().stdout


def test_it_shows_the_changes_and_asks_first(project, upgrade):
    before = files_of(project.root)
    shown, declined = upgrade("--dry-run"), upgrade(input="no\n")
    assert (shown.returncode, declined.returncode) == (0, 1)
    assert "update    docker-compose.yaml" in shown.stdout and declined.stdout.startswith(shown.stdout)
    assert files_of(project.root) == before
    assert upgrade(input="yes\n").returncode == 0 and files_of(project.root) != before


def test_edits_are_kept(project, upgrade):
    root = project.root
    edit(root / ".env", "WORKERS=1\n", "# We need three.\nWORKERS=3\nMINE=1\n")
    edit(root / "config/airflow.cfg", "max_map_length = 10000", "max_map_length = 7\nparallelism = 9")
    edit(root / "config/airflow.cfg", "heartbeat_timeout = 45", "heartbeat_timeout = 900")
    edit(
        root / "config/airflow.cfg", "task_queued_timeout = 30", "# Ask Operations.\ntask_queued_timeout = 30"
    )
    edit(root / ".gitignore", "/data\n", "/data\n/notes\n")
    (root / "requirements.txt").write_text("six\n")
    shutil.rmtree(root / "dags/examples")

    done = upgrade("--yes")

    assert "task_instance_heartbeat_timeout stays as you have it. Dropflow's is now 604800" in done.stdout
    assert {**dotenv_values(root / ".env")} == {
        **dotenv_values(CHECKOUT / ".env"),
        "WORKERS": "3",
        "MINE": "1",
    }
    assert airflow_settings((root / "config/airflow.cfg").read_text()) == {
        **airflow_settings((CHECKOUT / "config/airflow.cfg").read_text()),
        ("core", "max_map_length"): "7",
        ("core", "parallelism"): "9",
        ("scheduler", "task_instance_heartbeat_timeout"): "900",
    }
    assert "# We need three." in (root / ".env").read_text()
    assert "# Ask Operations." in (root / "config/airflow.cfg").read_text()
    assert {"/notes", "/.private.env*"} <= set((root / ".gitignore").read_text().split())
    assert (root / "requirements.txt").read_text() == "six\n"
    assert not (root / "dags/examples").exists()


def test_a_conflict_is_named_and_changes_nothing_until_it_is_settled(project, upgrade):
    for name in ("Dockerfile", "Makefile"):
        with (project.root / name).open("a") as file:
            print("# mine", file=file)
    before = files_of(project.root)
    refused = upgrade("--yes")
    assert refused.returncode == 1 and "both changed: Dockerfile, Makefile" in refused.stderr
    assert files_of(project.root) == before

    assert upgrade("--yes", "--keep", "Dockerfile", "--replace", "Makefile").returncode == 0
    assert files_of(project.root)["Dockerfile"] == before["Dockerfile"]
    assert (project.root / "Makefile").read_text() == (CHECKOUT / "Makefile").read_text()
    [mine] = project.root.glob(".local/before-upgrade/*/Makefile")
    assert mine.read_bytes() == before["Makefile"][0]
    assert "up to date" in upgrade().stdout


def test_a_newer_project_and_a_clone_are_refused(project, upgrade, site, source):
    edit(project.root / "plugins/dropflow/version.py", "0.1.0", "99.0.0")
    assert "holds Dropflow 99.0.0" in upgrade("--yes").stderr
    assert "upgraded with git" in run_dropflow(site, "upgrade", source, "--dry-run").stderr


def test_only_an_old_backups_airflow_cfg_is_renewed(untouched):
    old, new = ((root / "config/airflow.cfg").read_text() for root in (untouched.root, CHECKOUT))
    renewed = carry_over.renew_airflow_cfg(old + "[smtp]\nsmtp_port = 26\n", new)
    assert airflow_settings(renewed) == airflow_settings(new) | {("smtp", "smtp_port"): "26"}
    assert carry_over.renew_airflow_cfg(new, new.replace("= 10000", "= 7")) == new


@pytest.mark.slow
def test_a_running_project_keeps_its_rows_logins_edits_and_sensors_and_its_old_backup_restores(
    project, upgrade
):
    if not has_engine():
        pytest.skip("needs a Docker engine")
    project.use_free_ports()
    project.configure(KEEP_LOGS_DAYS=7)

    def check(run_id):
        project.admin = project.login(password="chosen in the UI")
        assert project.run("scripts/run", "printenv", "KEEP_LOGS_DAYS").stdout == "7\n"
        assert project.sql("SELECT id FROM orders", user="reader") == [("1",)]
        project.drop("orders", "b.csv", "id\n2\n")
        assert project.ledger("orders", at_least=2) == [("a.csv", "loaded", 1), ("b.csv", "loaded", 1)]
        (project.data / "incoming" / "mine" / "a").write_text("abc")
        assert project.finish("mine", run_id) == "success"  # it has no retries
        assert project.results("mine", run_id)["size", 0] == [3]
        assert project.metadata("SELECT id FROM serialized_dag WHERE data::text ~ 'adapters.trigger'") == []
        timeout = project.make("airflow", ARGS="config get-value scheduler task_queued_timeout")
        assert timeout.stdout.split()[-1] == "604800"

    try:
        project.up()
        project.drop("orders", "a.csv", "id\n1\n")
        (project.data / "incoming" / "mine").mkdir()
        project.add_dag("mine", OWN_DAG)
        run_id = project.trigger("mine")
        project.admin.patch(
            "/auth/fab/v1/users/admin", json={"password": "chosen in the UI"}
        ).raise_for_status()
        wait_until(lambda: project.files_in("archive", "orders") and project.waiting_run("mine"), "both")
        backup = project.make("backup").stdout.strip()

        assert upgrade("--yes").returncode == 0
        project.up()
        check(run_id)
        assert "3 passed" in project.make("test-dags").stdout

        project.make("restore", FROM=backup, CONFIRM="yes")
        check(run_id)
    finally:
        project.destroy()
