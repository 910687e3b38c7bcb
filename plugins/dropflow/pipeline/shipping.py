"""From the main host's data/ to the store in a bucket, where workers on any host find the files."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from shutil import rmtree

from dropflow.errors import BadFile
from dropflow.files import disk
from dropflow.files.names import display
from dropflow.files.places import Places
from dropflow.servers.s3 import AT_ONCE, Bucket
from dropflow.store import BucketStore, DiskFile, DiskStore, Store


def ship_claimed(places: Places, bucket: Bucket) -> str | None:
    """A folder's files are claimed by a rename, and go on from there. Returns why one has to stay, if any."""
    return _ship(places, bucket, "processing", DiskStore(places).all_claimed())


def ship_all(places: Places, bucket: Bucket) -> None:
    """Also what was put away before the store became a bucket."""
    local = DiskStore(places)
    ship_claimed(places, bucket)
    _ship(places, bucket, "quarantine", local.all_quarantined())
    _ship(places, bucket, "archive", local.all_archived())
    disk.remove_empty_directories(places.archive)


def reclaim(store: Store, keys: Iterable[str]) -> None:
    """For claims that have no entry. After a restore, the bucket has their files as put away."""
    for key in keys:
        if not store.claimed(key) and (file := store.find(key)):
            store.claim_again(file, key)


def _ship(places: Places, bucket: Bucket, stage: str, files: Iterable[DiskFile]) -> str | None:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        problems = list(threads.map(partial(_ship_one, places, bucket, stage), files))
    return next(filter(None, problems), None)


def _ship_one(places: Places, bucket: Bucket, stage: str, file: DiskFile) -> str | None:
    try:
        with file.open() as opened:
            if stage == "processing" and opened.changed():  # its sender opened it just before its claim
                DiskStore(places).release(file)
                return None
            BucketStore(bucket, places.namespace).copy_in(stage, file, opened.stream)
        # The file first: what a crash leaves of the rest is then no file to ship again.
        file.path.unlink()
        rmtree(file.key_folder, ignore_errors=True)
    except FileNotFoundError:
        pass  # another process has shipped it
    except BadFile:
        return f"Dropflow may not read {display(file.path)}. Make it readable."
    return None
