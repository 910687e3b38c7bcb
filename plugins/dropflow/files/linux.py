"""What Linux can tell about a file, and do with one, beyond the standard library."""

import ctypes
import errno
import fcntl
import os
import signal
import struct
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

_AT_FDCWD = -100
_AT_EMPTY_PATH = 0x1000
_RENAME_NOREPLACE = 1
_STATX_BTIME = 0x800
_STATX_BTIME_OFFSET = 80
_STRUCT_BYTES = 256  # holds a struct statx or a struct statfs

# On these the writer may be on another machine, so a lease proves nothing. NFS and SMB even refuse
# one for a file that nobody has open.
_SHARED_FILE_SYSTEMS = {
    0x6969: "NFS",
    0xFF534D42: "CIFS",
    0xFE534D42: "SMB2",
    0x00C36400: "Ceph",
    0x01021997: "9p",
    0x65735546: "FUSE and virtiofs",
    0x6A656A63: "Docker Desktop",
}


def open_for_reading(path: str | Path, _flags: int = 0) -> int:
    """Open without following a link or hanging on a pipe. Also serves as an `opener` for `open`."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def has_writer(fd: int) -> bool | None:
    """Whether any process holds the file open for writing, or None where that cannot be known."""
    if _file_system(fd) in _SHARED_FILE_SYSTEMS:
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
