"""A small file system for data/, so that filling it harms nothing else."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_BYTES = 2**30
_INODES = 60_000


def _as_root(*command):
    subprocess.run([*(["sudo"] if os.geteuid() else []), *command], check=True)


@contextmanager
def small_volume(path):
    path.mkdir()
    options = f"size={_BYTES},nr_inodes={_INODES},mode=755,uid={os.getuid()},gid={os.getgid()}"
    _as_root("mount", "-t", "tmpfs", "-o", options, "dropflow-faults", path)
    try:
        yield
    finally:
        _as_root("umount", "--lazy", path)


@contextmanager
def ballast(path):
    """Yields a function that takes whatever room is free. The room comes back when the block ends."""
    status = os.statvfs(path)
    is_ours = path.is_mount() and (status.f_blocks * status.f_frsize, status.f_files) == (_BYTES, _INODES)
    assert is_ours, f"{path} is not a volume made by small_volume, and will not be filled"
    folder = Path(tempfile.mkdtemp(prefix=".ballast-", dir=path))

    def fill():
        # Inodes too: on a full disk no folder can be made, and tmpfs needs no block for one.
        try:
            while True:
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                    if free := shutil.disk_usage(path).free:
                        os.posix_fallocate(file.fileno(), 0, min(free, 2**24))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    try:
        yield fill
    finally:
        shutil.rmtree(folder)
