"""The feeds' tables. The pipeline commits their rows together with the ledger's entries."""
