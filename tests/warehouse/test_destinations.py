"""`table`, `connection` and `after_load`."""

import signal

import psycopg
import pytest

from dropflow.cli import main
from dropflow.errors import SettingsError
from dropflow.monitor.snapshot import snapshot
from tests.support.postgres import running_postgres
from tests.warehouse.rig import Rig
from tests.warehouse.test_exactly_once import KILL_POINTS, run_at_once


@pytest.fixture(scope="module")
def second_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def company(second_server, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_COMPANY", dsn := second_server.new_database())
    return dsn


def test_a_table_that_exists_is_used_when_the_settings_name_it(orders):
    orders.sql(
        """
        CREATE SCHEMA retail;
        CREATE TABLE retail.sales (id int PRIMARY KEY, "Net Amount" varchar(9), sold timestamp, n serial);
        INSERT INTO retail.sales (id) VALUES (0)
        """
    )
    orders.configure("table: retail.sales")
    assert "knows 0 of" in orders.load("sku,title\nA1,Kettle\n", "wrong.csv").reason
    assert "03/04/2026" in orders.load("id,sold\n1,03/04/2026\n", "date.csv").reason
    entry = orders.load("ID,net amount\n1,10\n")
    orders.sql("INSERT INTO retail.sales (id) VALUES (2)")
    assert orders.sql('SELECT id, "Net Amount" FROM retail.sales ORDER BY 1') == [
        (0, None),
        (1, "10"),
        (2, None),
    ]
    assert main(["reload", "orders", "--confirm", "yes"]) == 0
    assert main(["unload", str(entry.load_id)]) == 0
    assert (orders.sql("SELECT id FROM retail.sales ORDER BY 1"), orders.columns()) == ([(0,), (2,)], {})


def test_each_table_has_a_history_of_its_own(orders):
    first = orders.load("n\n1\n")
    orders.configure("table: missing.other")
    with pytest.raises(SettingsError, match='"missing" does not exist'):
        orders.load("n\n1\n")
    orders.configure("table: other")
    assert [entry.state for entry in orders.run_feed()] == ["loaded"]
    assert main(["unload", str(first.load_id)]) == 0
    assert (orders.rows("n"), orders.sql("SELECT n FROM other")) == ([], [("1",)])


@pytest.mark.parametrize("point", KILL_POINTS)
def test_rows_and_entry_commit_together_in_another_database(orders, company, point):
    orders.configure("connection: company")
    claim = orders.claim("n\n1\n2\n")
    assert orders.start_worker([claim], KILL_POINTS[point]).wait() == -signal.SIGKILL
    orders.run_feed()
    assert orders.sql("SELECT n, state FROM orders JOIN dropflow.files ON load_id = _load_id", company) == [
        ("1", "loaded"),
        ("2", "loaded"),
    ]
    assert (orders.columns(), orders.states(), orders.files_in("archive")) == ({}, [], ["a.csv"])


def test_every_command_follows_the_feed_to_its_database(orders, company, dsn, monkeypatch, capsys):
    at_home = Rig("at_home", dsn)
    orders.configure("connection: company")
    entries = [
        feed.load(f"a,b\n{number},x\n", f"{number}.csv") for number, feed in enumerate([orders, at_home] * 2)
    ]
    assert len({entry.load_id for entry in entries}) == 4
    assert main(["unload", str(entries[0].load_id)]) == 0
    orders.accept(orders.load("a,c\n4,x\n", "renamed.csv"))
    assert main(["reload", "orders", "--confirm", "yes"]) == 0
    assert (orders.sql("SELECT a FROM orders", company), len(at_home.rows("a"))) == ([("2",), ("4",)], 2)

    def states():
        with orders.warehouses() as warehouses:
            return [(each.loaded, each.problem) for each in snapshot(warehouses, [orders.feed, at_home.feed])]

    assert states() == [(2, None), (2, None)]
    orders.feed.settings_path.unlink()
    with pytest.raises(SettingsError, match="is gone"):
        orders.load("a,c\n5,x\n", "next.csv")
    monkeypatch.setenv("AIRFLOW_CONN_COMPANY", f"{company} dbname=away")
    assert states() == [(0, "The database of connection 'company' does not answer."), (2, None)]
    assert main(["unload", str(entries[2].load_id)]) == 1
    assert "'company' did not answer" in capsys.readouterr().err


TOTAL = (
    "after_load: |\n  DELETE FROM total; -- 100% of it\n  INSERT INTO total SELECT sum(n::int) FROM orders;"
)


def test_after_load_sees_every_load_unload_and_reload(orders):
    orders.sql("CREATE TABLE total (n int)")
    orders.configure(TOTAL)
    batches = run_at_once(orders, [[orders.claim(f"n\n{2**power}\n", f"{power}.csv")] for power in range(6)])
    assert orders.sql("SELECT n FROM total") == [(63,)]
    assert main(["unload", str(batches[0][0].load_id)]) == 0
    assert orders.sql("SELECT n FROM total") == [(62,)]
    orders.sql("DELETE FROM total")
    assert main(["reload", "orders", "--confirm", "yes"]) == 0
    assert orders.sql("SELECT n FROM total") == [(62,)]
    assert "invalid input" in orders.load("n\nx\n1x\n", "bad.csv").reason


@pytest.mark.parametrize("statement", ["SELECT FROM missing", "COMMIT", "SELEC 1"])
def test_wrong_sql_in_after_load_changes_nothing_and_blames_no_file(orders, statement):
    orders.configure(f"after_load: {statement}")
    with pytest.raises(SettingsError, match="after_load"):
        orders.load("n\n1\n")
    assert (orders.columns(), orders.states(), orders.files_in("processing")) == ({}, [], ["a.csv"])
    with pytest.raises(psycopg.errors.UndefinedTable):
        orders.rows("n")
