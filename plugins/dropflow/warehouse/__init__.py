"""The feeds' tables. Nothing here knows of the ledger, with which the pipeline commits their rows."""
