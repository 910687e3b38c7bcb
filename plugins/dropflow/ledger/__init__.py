"""What Dropflow remembers, in the schema `dropflow`: claims, entries, and what each feed has learned."""

from dropflow.ledger.migrations import migrate

__all__ = ["migrate"]
