"""The Postgres side: feeds' tables, and the ledger that commits with their rows.

`loader` is not imported here, because it needs Arrow and those who only read do not.
"""

from dropflow.warehouse.ledger import Drop, Entry, Origin
from dropflow.warehouse.tables import table_name
from dropflow.warehouse.unloading import unload

__all__ = [
    "Drop",
    "Entry",
    "Origin",
    "table_name",
    "unload",
]
