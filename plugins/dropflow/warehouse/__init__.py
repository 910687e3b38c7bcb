"""The Postgres side: feeds' tables, and the ledger that commits with their rows."""

from dropflow.warehouse.connection import Connection, connect
from dropflow.warehouse.ledger import Drop, Entry, Origin
from dropflow.warehouse.loader import Loader
from dropflow.warehouse.migrations import migrate
from dropflow.warehouse.tables import table_name
from dropflow.warehouse.unloading import unload

__all__ = [
    "Connection",
    "Drop",
    "Entry",
    "Loader",
    "Origin",
    "connect",
    "migrate",
    "table_name",
    "unload",
]
