import psycopg
import pytest

from dropflow.errors import DropflowError
from dropflow.ledger import migrate
from dropflow.ledger.migrations import MIGRATIONS
from dropflow.postgres import connect

NEXT_STEP = "ALTER TABLE dropflow.files ADD label text; UPDATE dropflow.files SET label = upper(name)"


def test_an_upgrade_keeps_the_entries_and_older_code_then_refuses(orders):
    orders.load("a\n1\n")
    with connect(orders.dsn) as connection:
        migrate(connection, [*MIGRATIONS, NEXT_STEP])
        migrate(connection, [*MIGRATIONS, NEXT_STEP])
    assert orders.sql("SELECT label, rows FROM dropflow.files") == [("A.CSV", 1)]
    with pytest.raises(DropflowError, match="Upgrade Dropflow"):
        orders.load("a\n2\n")


def test_a_failed_upgrade_changes_nothing(orders):
    orders.load("a\n1\n")
    with connect(orders.dsn) as connection, pytest.raises(psycopg.errors.DivisionByZero):
        migrate(connection, [*MIGRATIONS, "DROP TABLE dropflow.files", "SELECT 1 / 0"])
    assert orders.load("a\n1\n").state == "duplicate"
