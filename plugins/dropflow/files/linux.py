"""What Linux can tell about a file, and do with one, beyond the standard library."""

import ctypes
import errno
import fcntl
import os
import signal
import struct
from pathlib import Path

from dropflow.files.disk import opened_folder

_libc = ctypes.CDLL(None, use_errno=True)

_AT_FDCWD = -100
_AT_EMPTY_PATH = 0x1000
_RENAME_NOREPLACE = 1
_STATX_BTIME = 0x800
_STATX_BTIME_OFFSET = 80
_STRUCT_BYTES = 256  # holds a struct statx or a struct statfs

# On any other the writer may be on another machine, so a lease proves nothing: NFS, SMB, FUSE, Lustre,
# the shared folders of virtual machines, and whatever comes next.
_LOCAL_FILE_SYSTEMS = {
    0xEF53: "ext2, ext3 and ext4",
    0x58465342: "XFS",
    0x9123683E: "Btrfs",
    0x2FC12FC1: "ZFS",
    0xCA451A4E: "bcachefs",
    0xF2F52010: "F2FS",
    0x3153464A: "JFS",
    0x01021994: "tmpfs",
    0x794C7630: "overlayfs",
    0xF15F: "eCryptfs",
    0x4D44: "FAT",
    0x2011BAB0: "exFAT",
    0x7366746E: "NTFS",
}


def open_for_reading(path: str | Path, _flags: int = 0, *, dir_fd: int | None = None) -> int:
    """Open without following a link or hanging on a pipe. Also serves as an `opener` for `open`."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=dir_fd)


def is_local(folder: Path) -> bool:
    """Whether every change to it goes through this kernel."""
    with opened_folder(folder) as fd:
        return _file_system(fd) in _LOCAL_FILE_SYSTEMS


def has_writer(fd: int) -> bool | None:
    """Whether any process holds the file open for writing, or None where that cannot be known."""
    if _file_system(fd) not in _LOCAL_FILE_SYSTEMS:
        return None
    try:
        # A writer arriving while we hold the lease would send SIGIO, which kills. SIGURG is ignored by
        # default, and choosing it needs no handler, which only the main thread could install.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def birth_time(fd: int) -> float | None:
    """When the file was created, if its file system records that."""
    result = ctypes.create_string_buffer(_STRUCT_BYTES)
    if _libc.statx(fd, b"", _AT_EMPTY_PATH, _STATX_BTIME, result) != 0:
        return None
    if not struct.unpack_from("I", result)[0] & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", result, _STATX_BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)


def rename_if_free(source: Path, target: Path) -> bool:
    """Rename atomically. False if the target exists, or the file system cannot promise that it does not."""
    if _libc.renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), _RENAME_NOREPLACE) == 0:
        return True
    code = ctypes.get_errno()
    if code in (errno.EEXIST, errno.EINVAL, errno.ENOSYS):
        return False
    raise OSError(code, os.strerror(code), str(source), None, str(target))


def _file_system(fd: int) -> int:
    result = ctypes.create_string_buffer(_STRUCT_BYTES)
    _libc.fstatfs(fd, result)
    return int(struct.unpack_from("L", result)[0]) & 0xFFFFFFFF
