"""A small file system for data/, so that filling it harms nothing else."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

# Room for 300,000 small files, each with its folder, and the large ones. Only what is used takes memory.
_BYTES = 2**31
_INODES = 1_000_000
# What is left to fill: more than the feeds can use up while the volume is being shrunk.
_LAST_BYTES = 2**26
_LAST_INODES = 2_000


def _as_root(*command):
    subprocess.run([*(["sudo"] if os.geteuid() else []), *command], check=True)


def _resize(path, size, inodes):
    _as_root("mount", "-o", f"remount,size={size},nr_inodes={inodes}", path)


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
    # To take a million inodes one by one would last longer than the fault.
    used_bytes, used_inodes = _BYTES - status.f_bfree * status.f_frsize, _INODES - status.f_ffree
    _resize(path, used_bytes + _LAST_BYTES, used_inodes + _LAST_INODES)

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
        _resize(path, _BYTES, _INODES)
        shutil.rmtree(folder)
