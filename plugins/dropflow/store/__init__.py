"""Dropflow's own copy of each file. It holds only bytes; the ledger knows the rest."""

from dropflow.files.places import Places
from dropflow.store.base import Store
from dropflow.store.bucket_store import BucketStore, bucket_of_store
from dropflow.store.disk_store import DiskStore
from dropflow.store.stored_file import DiskFile, OpenFile, StoredFile

__all__ = [
    "BucketStore",
    "DiskFile",
    "DiskStore",
    "OpenFile",
    "Store",
    "StoredFile",
    "bucket_of_store",
    "store_for",
]


def store_for(places: Places) -> Store:
    bucket = bucket_of_store()
    return BucketStore(bucket, places.namespace) if bucket else DiskStore(places)
