"""Dropflow's own copy of each file. It holds only bytes; the ledger knows the rest."""

from dropflow.store.disk_store import DiskStore
from dropflow.store.stored_file import OpenFile, StoredFile

__all__ = ["DiskStore", "OpenFile", "StoredFile"]
