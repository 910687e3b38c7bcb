"""A real one-node Kubernetes cluster with a registry, in one container. Its programs are conda-forge's."""

import hashlib
import json
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.support.stack import CHECKOUT, docker, free_ports, wait_until

VERSION = "1.34.3"
CONTEXT = "test"
PROGRAMS = CHECKOUT / ".local" / f"kubernetes-{VERSION}" / "bin"
_RECIPE = Path(__file__).with_name("node")
# What a container needs to run containers. It is not privileged, and sees none of the host's devices.
_RIGHTS = (
    *(f"--cap-add={name}" for name in ("SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH")),
    *("--security-opt=seccomp=unconfined", "--cgroupns=private"),
)


def install_programs():
    if (PROGRAMS / "kubelet").exists():
        return
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba, to install Kubernetes from conda-forge")
    packages = (f"kubernetes-{part}={VERSION}" for part in ("server", "node", "client"))
    options = (
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel=conda-forge",
        f"--prefix={PROGRAMS.parent}",
    )
    subprocess.run(["micromamba", "create", *options, *packages], check=True)


class Cluster:
    """:param folder: gets the admin's kubeconfig."""

    def __init__(self, network, folder):
        self.node, self.kubeconfig = f"dropflow-test-node-{secrets.token_hex(4)}", Path(folder, "kubeconfig")
        self._network = network
        self._api_port, self._registry_port = free_ports(2)
        # The same address on the host and on the node. Both take a loopback registry without TLS.
        self.registry = f"127.0.0.1:{self._registry_port}"

    def start(self, base_image):
        recipe = b"".join(path.read_bytes() for path in sorted(_RECIPE.iterdir()))
        image = f"dropflow/test-node:{hashlib.sha256(recipe).hexdigest()[:12]}"
        docker("build", "--quiet", f"--tag={image}", f"--build-arg=BASE_IMAGE={base_image}", str(_RECIPE))
        docker(
            *(
                "run",
                "--detach",
                "--init",
                f"--name={self.node}",
                "--hostname=node",
                "--tmpfs=/run:exec",
                *_RIGHTS,
            ),
            *(f"--network={self._network.name}", f"--volume={PROGRAMS.parent}:/opt/kubernetes:ro"),
            f"--publish={self._network.address}:{self._api_port}:6443",
            f"--publish={self.registry}:{self._registry_port}",
            *(
                f"--env=PUBLIC_ADDRESS={self._network.address}",
                f"--env=REGISTRY_PORT={self._registry_port}",
                image,
            ),
        )
        wait_until(self._is_ready, "the node to be ready", timeout=300, interval=2)
        self._push_pause_image()
        self._write_kubeconfig()

    def kubectl(self, *words, kubeconfig=None, check=True):
        options = f"--kubeconfig={kubeconfig or self.kubeconfig}", f"--cache-dir={self.kubeconfig.parent}"
        done = subprocess.run([PROGRAMS / "kubectl", *options, *words], capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def pods(self, namespace="dropflow", **labels):
        selector = ",".join(f"{name}={value}" for name, value in labels.items())
        found = self.kubectl(
            "get", "pods", f"--namespace={namespace}", f"--selector={selector}", "--output=json"
        )
        return json.loads(found.stdout)["items"]

    @contextmanager
    def api_server_stopped(self):
        signal = 'kill -"$0" "$(grep -lx kube-apiserver /proc/[0-9]*/comm | cut -d/ -f3)"'
        docker("exec", self.node, "bash", "-c", signal, "STOP")
        try:
            yield
        finally:
            docker("exec", self.node, "bash", "-c", signal, "CONT")

    def _is_ready(self):
        assert docker("ps", "--quiet", f"--filter=name={self.node}"), f"the node has stopped: {self._log()}"
        # The account shows that the controllers run.
        question = "kubectl wait --for=condition=Ready node/node && kubectl get serviceaccount default"
        asking = ["docker", "exec", self.node, "sh", "-c", question]
        return subprocess.run(asking, capture_output=True).returncode == 0

    def _log(self):
        return subprocess.run(["docker", "logs", self.node], capture_output=True, text=True).stderr

    def _push_pause_image(self):
        """Each pod has a first process that only waits."""
        name = f"{self.registry}/pause:1"
        program = subprocess.check_output(
            ["docker", "exec", self.node, "tar", "-chC", "/usr/bin", "catatonit"]
        )
        importing = ["docker", "import", '--change=ENTRYPOINT ["/catatonit", "-P"]', "-", name]
        subprocess.run(importing, input=program, check=True, capture_output=True)
        docker("push", name)

    def _write_kubeconfig(self):
        config = yaml.safe_load(docker("exec", self.node, "cat", "/etc/kubernetes/super-admin.conf"))
        config["clusters"][0]["cluster"]["server"] = f"https://{self._network.address}:{self._api_port}"
        config["current-context"] = config["contexts"][0]["name"] = CONTEXT
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def remove(self):
        subprocess.run(["docker", "rm", "--force", "--volumes", self.node], capture_output=True)
        for image in docker("images", "--format={{.Repository}}:{{.Tag}}", f"{self.registry}/*").split():
            docker("rmi", image)


@contextmanager
def running_cluster(network, folder, base_image):
    """:param base_image: Debian's, as the stack uses it."""
    install_programs()
    cluster = Cluster(network, folder)
    try:
        cluster.start(base_image)
        yield cluster
    finally:
        cluster.remove()
