"""Which versions of Airflow this package may change from the inside."""

from importlib.metadata import version

# Code is patched in this one release only.
PATCHED_VERSION = "3.3.2"
# Rows are deleted, and tasks declared lost, in these series only.
KNOWN_TABLES = ("3.2", "3.3")


def installed_version() -> str:
    """Without importing Airflow, which takes seconds."""
    return version("apache-airflow-core")


def may_patch() -> bool:
    return installed_version() == PATCHED_VERSION


def knows_tables() -> bool:
    return ".".join(installed_version().split(".")[:2]) in KNOWN_TABLES
