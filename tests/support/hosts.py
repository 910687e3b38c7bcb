"""Several hosts on one machine: each is a Compose project, and they meet at an address of this host."""

import json
import secrets
import shutil
from contextlib import contextmanager
from typing import NamedTuple

from tests.support.stack import docker


class Network(NamedTuple):
    """:param address: this host's on it, which containers on any network can reach."""

    name: str
    address: str


@contextmanager
def private_network():
    """A Docker network that nothing else uses."""
    name = f"dropflow-test-{secrets.token_hex(4)}"
    docker("network", "create", name)
    try:
        yield Network(name, json.loads(docker("network", "inspect", name))[0]["IPAM"]["Config"][0]["Gateway"])
    finally:
        docker("network", "rm", name)


def take_offer(host, main):
    shutil.copy(main.root / ".local" / "worker.env", host.root / ".worker.env")


def mount_shared_folders(host, main):
    for shared in ("data", "config/feeds"):
        (host.root / shared).symlink_to(main.root / shared)
