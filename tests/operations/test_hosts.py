"""Hosts that cannot be had here, each by the nearest real thing. docs/hosts.md lists them."""

import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dropflow.files import linux
from tests.support.stack import CHECKOUT, Stack, docker


@pytest.fixture
def project(tmp_path):
    return Stack.throwaway(tmp_path / "project")


def shell(project, script, *, programs=None):
    """Run the scripts' functions. `programs` go in front of the host's, as shell code by their names."""
    folder = project.root / "programs"
    folder.mkdir(exist_ok=True)
    for name, code in (programs or {}).items():
        (folder / name).write_text(f"#!/bin/sh\nreal={shutil.which(name)}\n{code}\n")
        (folder / name).chmod(0o755)
    start = "PATH=$PWD/programs:$PATH; unset IMAGES; . scripts/lib/stack.sh; . scripts/lib/checks.sh"
    return project.run("bash", "-euo", "pipefail", "-c", f"{start}; {script}", check=False)


@pytest.fixture
def limited_registry():
    """A registry on this host that answers as Docker Hub does over its rate limit."""
    asked = []

    class Limited(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "over the pull rate limit"}]}'
            self.send_response(200 if self.path == "/v2/" else 429)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Limited) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_failed_pull_shows_its_error_and_is_tried_again(project, limited_registry, compose_program):
    address, asked = limited_registry
    project.configure(REGISTRY=address)
    as_root = {"id": "echo 0"}
    for _ in range(2):
        asked.clear()
        done = shell(project, "choose_images; save_instance", programs=as_root)
        assert "over the pull rate limit" in done.stderr and "/v2/debian/manifests/trixie-slim" in asked
        assert project.setting("IMAGES") == "stand-in"


def test_after_a_failed_pull_nothing_is_done_as_root_unasked(project, limited_registry, compose_program):
    project.configure(REGISTRY=limited_registry[0])
    programs = {"id": "echo 1000", "sudo": "touch asked", "apt-get": "touch asked"}
    done = shell(project, "STAND_IN_BASE=dropflow/none; choose_images; prepare_images", programs=programs)
    assert done.returncode and "over the pull rate limit" in done.stderr and "IMAGES=stand-in" in done.stderr
    assert not (project.root / "asked").exists()


def test_podman_is_refused_by_name(project):
    podman = {"docker": '[ "$1" = version ] && printf "Client:       Podman Engine\\nVersion:      4.3.1\\n"'}
    done = shell(project, "check_engine", programs=podman)
    assert done.returncode and "is Podman" in done.stderr


def test_under_rootless_docker_services_are_the_owner_of_the_users_files(project):
    rootless = {
        "docker": "echo '[name=seccomp,profile=builtin name=rootless name=cgroupns]'",
        "id": "echo 1000",
    }
    assert shell(project, 'choose_service_user; echo "$SERVICE_USER"', programs=rootless).stdout == "0:0\n"


def test_the_image_runs_as_user_0_and_then_sees_writers_with_no_lease_capability(containers):
    image = docker("inspect", "--format", "{{.Image}}", *containers.containers("scheduler"))
    look = """
from dropflow.files import linux
with open("/dev/shm/file", "w"):
    print(linux.has_writer(linux.open_for_reading("/dev/shm/file")))"""
    options = (
        "--rm",
        "--user=0:0",
        "--cap-drop=ALL",
        f"--volume={containers.root}/plugins:/opt/airflow/plugins:ro",
    )
    assert (
        docker("run", *options, "--cap-add=CHOWN", "--cap-add=DAC_OVERRIDE", image, "python", "-c", look)
        == "True"
    )


def test_selinux_does_not_confine_the_services_that_mount_the_users_files(containers):
    for service in ("scheduler", "worker"):
        options = docker(
            "inspect", "--format", "{{.HostConfig.SecurityOpt}}", *containers.containers(service)
        )
        assert re.search("label[=:]disable", options)


def test_a_checkout_made_with_umask_077_builds_an_image_that_runs(containers, project):
    subprocess.run(
        ["chmod", "-R", "go-rwx", project.root / "docker/entrypoint", project.root / "docker/probe"]
    )
    with (project.root / "docker" / "probe").open("a") as probe:
        print("# Another tag, so that it is built.", file=probe)
    kind = f"IMAGE_KIND={containers.setting('IMAGES')}"
    image = shell(project, f'{kind}; prepare_airflow_image; echo "$AIRFLOW_IMAGE"').stdout.strip()
    assert docker("run", "--rm", image, "sh", "-c", "test -x /opt/dropflow/probe && id -u") == "50000"


def test_git_for_windows_checks_the_scripts_out_with_lf(project, tmp_path):
    shutil.copy(CHECKOUT / ".gitattributes", project.root)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "core.autocrlf=true"
    for words in (
        ["init"],
        ["add", "."],
        ["commit", "--message", "All"],
        ["clone", ".", tmp_path / "windows"],
    ):
        project.run(*git, *words)
    windows = Stack(tmp_path / "windows")
    assert not [
        path for path in windows.root.glob("[!.]*/**/*") if path.is_file() and b"\r\n" in path.read_bytes()
    ]
    assert "make up" in windows.make("help").stdout


def test_the_makefile_has_nothing_that_make_3_81_ignores_or_lacks():
    lines = [line for line in (CHECKOUT / "Makefile").read_text().splitlines() if not line.startswith("#")]
    newer = (
        r"override\s+export|export\s+override|\.ONESHELL|\.RECIPEPREFIX|!=|::=|\$\(file |^(private|undefine) "
    )
    assert [line for line in lines if re.search(newer, line)] == []


def test_the_hosts_certificates_are_found_or_missed_aloud(project):
    (project.root / "red-hat.crt").write_text("certificates\n")
    unset = "unset PIP_CERT SSL_CERT_FILE"
    found = shell(project, f"{unset}; CERTIFICATE_BUNDLES='debian.crt red-hat.crt'; host_certificates")
    missed = shell(project, f"{unset}; CERTIFICATE_BUNDLES=debian.crt; host_certificates")
    misnamed = shell(project, "PIP_CERT=typo.crt; host_certificates")
    assert found.stdout.endswith("certificates\n")
    assert missed.returncode == 0 and "PIP_CERT" in missed.stderr
    assert misnamed.returncode and "PIP_CERT" in misnamed.stderr


@pytest.mark.parametrize("kind", [0x0BD00BD0, 0x47504653, 0x786F4256], ids=["Lustre", "GPFS", "vboxsf"])
def test_a_lease_counts_only_on_a_file_system_known_to_be_local(kind, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with open(tmp_path / "file") as file:
        assert linux.has_writer(file.fileno()) is False
        monkeypatch.setattr(linux, "_file_system", lambda _: kind)
        assert linux.has_writer(file.fileno()) is None


def test_ci_does_not_pass_without_the_container_tests():
    command = [sys.executable, "-m", "pytest", "--collect-only", "tests/e2e/test_lifecycle.py"]
    no_engine = os.environ | {"DROPFLOW_TEST_LOCAL": "1", "DROPFLOW_TEST_NEEDS_CONTAINERS": "1"}
    done = subprocess.run(command, cwd=CHECKOUT, env=no_engine, capture_output=True, text=True)
    assert done.returncode and "may not be skipped" in done.stderr
