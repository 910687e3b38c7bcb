"""Connections and locks, which the ledger and the warehouse share."""

from dropflow.postgres.connection import Connection, connect

__all__ = ["Connection", "connect"]
