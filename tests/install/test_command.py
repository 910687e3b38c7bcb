"""The wheel's command and provider, with the wheel installed beside this environment's packages."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from dropflow.cli import COMMANDS
from dropflow.version import VERSION
from tests.support.wheels import files_of

# Every other file of the repository must reach a project.
REPOSITORY_ONLY = re.compile(
    r"(\.git|\.ci|benchmarks|docs)/|tests/(?!dags/)|[^/]*\.md$|LICENSE|pyproject\.toml|\.shellcheckrc"
)
ONLY_IN_A_PROJECT = {".dropflow.json", "scripts/bench", "scripts/lint", "scripts/test", "scripts/test-faults"}

WHAT_AIRFLOW_SEES = """
import json, pkgutil
from airflow import plugins_manager
from airflow.providers_manager import ProvidersManager
from airflow.sdk import DAG
import dropflow
with DAG("mine", max_active_runs=1):
    sensor = dropflow.DropSensor(task_id="wait", folder="incoming/scans", deferrable=True)
start = sensor.start_trigger_args
trigger = pkgutil.resolve_name(start.trigger_cls)(**start.trigger_kwargs)
print(json.dumps({
    "home": dropflow.__file__,
    "provider": ProvidersManager().providers["dropflow"].version,
    "watched": trigger.watch.path,
    "plugins": [plugin["name"] for plugin in plugins_manager.get_plugin_info()],
}))
"""


@pytest.fixture
def environment(site, tmp_path):
    return {"PATH": os.environ["PATH"], "PYTHONPATH": str(site), "AIRFLOW_HOME": str(tmp_path / "airflow")}


@pytest.fixture
def dropflow(site, environment, tmp_path):
    def run(*words, **variables):
        command = [site / "bin" / "dropflow", *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )

    return run


def test_a_project_holds_the_repositorys_own_files(dropflow, source, tmp_path):
    assert dropflow("init", "new project").returncode == 0
    project = files_of(tmp_path / "new project")
    wanted = {name: file for name, file in files_of(source).items() if not REPOSITORY_ONLY.match(name)}
    assert {
        name for name in {*project, *wanted} if project.get(name) != wanted.get(name)
    } == ONLY_IN_A_PROJECT


def test_targets_that_need_the_repository_say_so(dropflow, tmp_path):
    dropflow("init", ".")
    for target in ("test", "test-slow", "test-faults", "bench", "lint"):
        done = subprocess.run(["make", target], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode and "clone of Dropflow's repository" in done.stderr


def test_init_overwrites_nothing(dropflow, tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    done = dropflow("init", ".")
    assert done.returncode == 1 and "already has Makefile" in done.stderr
    assert files_of(tmp_path) == {"Makefile": (b"mine", False)}


def test_version_and_help(dropflow):
    assert dropflow("--version").stdout == f"dropflow {VERSION}\n"
    for name in (command.__name__.rpartition(".")[2] for command in COMMANDS):
        assert name in dropflow("--help").stdout
        assert dropflow(name, "--help").stdout.startswith(f"usage: dropflow {name}")


def test_errors_come_without_tracebacks(dropflow, tmp_path):
    (tmp_path / "file").touch()
    nowhere = f"host={tmp_path}"
    away = {"DROPFLOW_WAREHOUSE": nowhere, "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": nowhere}
    for done, words in (
        (dropflow("init", "file"), "File exists"),
        (dropflow("status"), "make status"),
        (dropflow("status", **away), "connection"),
        (dropflow("unload", "1", **away), "connection"),
    ):
        assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr


def test_ctrl_c_comes_without_a_traceback(site, environment, tmp_path):
    os.mkfifo(tmp_path / "settings.yaml")
    command = [site / "bin" / "dropflow", "check", "a.csv", "--settings", tmp_path / "settings.yaml"]
    with (
        subprocess.Popen(
            command,
            env=environment,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # ignored in a background job
        ) as process,
        (tmp_path / "settings.yaml").open("w"),  # returns once the command is reading
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b"Interrupted.\n"
    assert process.returncode == 130


def test_an_airflow_with_only_the_wheel_has_the_provider_the_sensor_and_the_page(site, environment, tmp_path):
    output = subprocess.check_output([sys.executable, "-c", WHAT_AIRFLOW_SEES], cwd=tmp_path, env=environment)
    seen = json.loads(output.splitlines()[-1])
    assert seen["home"].startswith(str(site))
    assert (seen["provider"], seen["watched"]) == (VERSION, "incoming/scans")
    assert seen["plugins"].count("dropflow") == 1
