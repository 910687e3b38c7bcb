"""What containers use, read from the host's cgroups (v1 or v2), which costs the containers nothing."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from tests.support.stack import docker

_CGROUPS = Path("/sys/fs/cgroup")
_MIB = 2**20


class Usage:
    """One container's counters. They include its health probes."""

    def __init__(self, container: str) -> None:
        pid = docker("inspect", "--format", "{{.State.Pid}}", container)
        membership = Path("/proc", pid, "cgroup")
        if not membership.exists() or container not in membership.read_text():
            raise RuntimeError("CPU and memory can only be measured on the Linux host that runs the engine.")
        self._folders = {}
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for controller in controllers.split(","):  # v2 has one line, with no controller
                self._folders[controller] = _CGROUPS / controllers / path.lstrip("/")
        self._is_v1 = "memory" in self._folders
        self._memory = self._folders["memory" if self._is_v1 else ""]

    def cpu_seconds(self) -> float:
        if self._is_v1:
            return int((self._folders["cpuacct"] / "cpuacct.usage").read_text()) / 1e9
        return _counters(self._folders[""] / "cpu.stat")["usage_usec"] / 1e6

    def memory_mib(self) -> float:
        """Anonymous and shared memory: each page once, and no page cache."""
        counters = _counters(self._memory / "memory.stat")
        return (counters["rss" if self._is_v1 else "anon"] + counters["shmem"]) / _MIB

    def processes(self) -> set[str]:
        return set((self._memory / "cgroup.procs").read_text().split())


@contextmanager
def peaks_of_new_processes(containers: list[Usage]) -> Iterator[dict[str, float]]:
    """Collect, by process id, the peak resident MiB of each process that starts meanwhile, as tasks do."""
    peaks: dict[str, float] = {}
    old = {pid for container in containers for pid in container.processes()}

    def collect() -> None:
        for pid in {pid for container in containers for pid in container.processes()} - old:
            with suppress(FileNotFoundError, ProcessLookupError):
                if peak := re.search(r"VmHWM:\s+(\d+) kB", Path("/proc", pid, "status").read_text()):
                    peaks[pid] = int(peak[1]) / 1024

    with _sampling(collect):
        yield peaks


@contextmanager
def peak_memory(containers: list[Usage]) -> Iterator[list[float]]:
    """The list's one item is the most MiB that they have held together."""
    peak = [0.0]

    def collect() -> None:
        peak[0] = max(peak[0], sum(map(Usage.memory_mib, containers)))

    with _sampling(collect):
        yield peak


def disk_mib(containers: list[str]) -> float:
    """Their volumes, and their images with no allowance for shared layers."""
    images = set(docker("inspect", "--format", "{{.Image}}", *containers).split())
    total = sum(map(int, docker("image", "inspect", "--format", "{{.Size}}", *images).split()))
    mounts = '{{range .Mounts}}{{if eq .Type "volume"}}{{.Name}} {{end}}{{end}}'
    for volume in set(docker("inspect", "--format", mounts, *containers).split()):
        used = docker(
            *("run", "--rm", "--network=none", "--user=0", f"--volume={volume}:/volume:ro"),
            *("--entrypoint=du", min(images), "-sk", "/volume"),
        )
        total += 1024 * int(used.split()[0])
    return total / _MIB


@contextmanager
def _sampling(collect: Callable[[], None]) -> Iterator[None]:
    done = Event()

    def keep_collecting() -> None:
        while not done.wait(0.05):
            collect()

    collector = Thread(target=keep_collecting)
    collector.start()
    try:
        yield
    finally:
        done.set()
        collector.join()


def _counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}
