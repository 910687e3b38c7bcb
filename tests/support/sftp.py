"""A real OpenSSH in a container, so that it has a user with a password. Its folder is one of the host's."""

import secrets
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import paramiko
import pytest

from tests.support.stack import CHECKOUT, docker, free_ports, has_engine, wait_until

_IMAGE = "dropflow/test-sftp:1"
_RECIPE = """
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends openssh-server && mkdir -p /run/sshd
"""
_BUILD = f"""
. scripts/lib/stack.sh; choose_images; name_images; mkdir -p .local
have_image "$BASE_IMAGE" || docker/stand-in/bootstrap "$BASE_IMAGE"
build_image {_IMAGE} "$1"
"""
_START = """
id partner || useradd --non-unique --uid "$1" --home-dir /files partner
echo "partner:$PASSWORD" | chpasswd
exec /usr/sbin/sshd -De -f /dev/null -h /keys/host -o AuthorizedKeysFile=/keys/user.pub -o StrictModes=no \
  -o 'Subsystem=sftp internal-sftp' -o ForceCommand=internal-sftp -o PerSourcePenalties=no
"""


class SftpServer:
    """`files` is /files on the server, and the login's home."""

    def __init__(self, folder, address):
        self.files, self._keys = Path(folder, "files"), Path(folder, "keys")
        self.address, [self.port], self.password = address, free_ports(1), secrets.token_hex(12)
        self.files.mkdir()
        self._keys.mkdir()
        self.files.chmod(0o777)
        self._keys.chmod(0o755)
        for name in ("host", "user", "other"):
            _write_key(self._keys / name)
        self.container = docker(
            *("create", "--init", f"--publish={address}:{self.port}:22", f"--env=PASSWORD={self.password}"),
            *(f"--volume={self.files}:/files", f"--volume={self._keys}:/keys:ro", _IMAGE),
            *("sh", "-c", _START, "start", str(self.files.stat().st_uid or 1000)),
        )

    def start(self):
        docker("start", self.container)
        wait_until(self._greets, "sshd to start")

    def kill(self):
        docker("kill", self.container)

    def public_key(self, name="host"):
        return (self._keys / f"{name}.pub").read_text().strip()

    def connection(self, *, by_key=False):
        found = {"conn_type": "sftp", "host": self.address, "port": self.port, "login": "partner"}
        extra = {"host_key": self.public_key()}
        if by_key:
            return found | {"extra": extra | {"private_key": (self._keys / "user").read_text()}}
        return found | {"password": self.password, "extra": extra}

    @contextmanager
    def session(self):
        with paramiko.Transport((self.address, self.port)) as transport:
            transport.connect(username="partner", password=self.password)
            yield paramiko.SFTPClient.from_transport(transport)

    def _greets(self):
        with suppress(OSError), socket.create_connection((self.address, self.port), 2) as connection:
            return connection.recv(4) == b"SSH-"


def _write_key(path):
    key = paramiko.ECDSAKey.generate()
    key.write_private_key_file(str(path))
    path.with_suffix(".pub").write_text(f"{key.get_name()} {key.get_base64()}\n")
    path.with_suffix(".pub").chmod(0o644)


@contextmanager
def running_sftp(address="127.0.0.1"):
    if not has_engine():
        pytest.skip("needs a Docker engine")
    with tempfile.TemporaryDirectory(prefix="dropflow-sftp-") as folder:
        if not docker("images", "--quiet", _IMAGE):
            Path(folder, "Dockerfile").write_text(_RECIPE)
            subprocess.run(["bash", "-euc", _BUILD, "build", folder], cwd=CHECKOUT, check=True)
        server = SftpServer(folder, address)
        try:
            server.start()
            yield server
        finally:
            docker("rm", "--force", server.container)
