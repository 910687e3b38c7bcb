"""From `pip install` in a new environment to loaded rows."""

import subprocess
import sys

import pytest

from tests.support.stack import Stack, docker

pytestmark = pytest.mark.slow


@pytest.fixture
def new_project(tmp_path):
    project = Stack(tmp_path / "project")

    def install(requirement):
        programs = tmp_path / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", requirement], cwd=tmp_path, check=True)
        subprocess.run([programs / "dropflow", "init", "project"], cwd=tmp_path, check=True)
        (tmp_path / "a.csv").write_text("a\n1\n")
        assert (
            subprocess.check_output([programs / "dropflow", "check", tmp_path / "a.csv"]) == b'{"a": "1"}\n'
        )
        project.use_free_ports()
        return project

    yield install
    project.destroy()


def test_from_a_wheel(new_project, wheel):
    project = new_project(wheel)
    assert "not running" in project.make("status", check=False).stderr
    project.up()
    project.drop("report", "a.csv", "city\nOslo\n")
    assert project.ledger("report", at_least=1) == [("a.csv", "loaded", 1)]
    assert project.make("sql", Q="select city from report").stdout == "city\nOslo\n"
    assert "a.csv" in project.admin.get("/drops/").text
    assert project.make("status").stdout.endswith("Needs attention\n  nothing\n")

    if project.in_containers:
        for service, symptom in (("worker", "No worker answers"), ("redis", "Redis does not answer")):
            docker("stop", "--time=0", *project.containers(service))
            status = project.make("status", check=False)
            assert status.returncode and symptom in status.stdout
            assert f"The {service} service is not healthy" in status.stdout
        docker("stop", "--time=0", *project.containers("postgres"))
        status = project.make("status", check=False)
        assert status.returncode and "postgres         exited" in status.stdout
        assert "Traceback" not in status.stderr


def test_from_a_git_url_with_the_demo(new_project, source):
    project = new_project(f"git+{source.as_uri()}")
    if not project.in_containers:
        project.up()  # with an engine, the demo runs `make up` itself
    first, second = project.make("demo").stdout, project.make("demo").stdout
    assert first.count("| loaded") == second.count("| duplicate") == 3
    assert "Cádiz" in second and "/tasks/load/mapped" in second
    assert project.sql("SELECT count(*), sum(quantity::int) FROM demo") == [(5, 22)]
