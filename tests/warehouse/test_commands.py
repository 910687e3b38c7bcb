"""`dropflow retry` and `dropflow unload`."""

import pytest

from dropflow.cli import main


def test_retry_sends_quarantined_files_round_again(orders, capsys):
    orders.configure("types: {d: date}")
    orders.load("d\n03/04/2026\n")
    orders.configure('types: {d: date}\ndate_format: "%d/%m/%Y"')
    assert main(["retry", "orders"]) == 0
    assert "Sent 1 quarantined file" in capsys.readouterr().out
    orders.run_feed()
    entries = orders.sql("SELECT state, retried_at IS NOT NULL FROM dropflow.files ORDER BY load_id")
    assert entries == [("quarantined", True), ("loaded", False)]
    assert (orders.files_in("quarantine"), orders.files_in("archive")) == ([], ["a.csv"])


def test_unload_takes_out_one_load_for_good_unless_it_is_dropped_again(orders, capsys):
    claim = orders.claim("a\n1\n2\n")
    orders.run(claim)
    orders.load("a\n3\n")
    assert main(["unload", "1"]) == 0
    assert "Took 2 rows of a.csv out of orders" in capsys.readouterr().out
    assert orders.run(claim)[0].state == "unloaded"
    assert orders.rows("a") == [("3",)]
    assert orders.load("a\n1\n2\n").state == "loaded"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("unload 1", "load 3 replaced them"),
        ("unload 2", "its state is duplicate"),
        ("unload 3", "made in replace mode"),
        ("unload 4", "no load 4"),
        ("retry order", "The feeds are: orders."),
    ],
)
def test_refusals_say_why_and_change_nothing(orders, capsys, arguments, message):
    orders.load("a\n1\n")
    orders.load("a\n1\n")
    orders.configure("mode: replace")
    orders.load("a\n2\n")
    assert main(arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert (orders.rows("a"), orders.states()) == ([("2",)], ["loaded", "duplicate", "loaded"])


def test_a_warehouse_that_is_away_or_not_named_is_a_plain_message(dsn, monkeypatch, capsys):
    monkeypatch.setenv("DROPFLOW_WAREHOUSE", f"{dsn} dbname=away")
    assert main(["unload", "1"]) == 1
    assert '"away" does not exist' in capsys.readouterr().err
    monkeypatch.delenv("DROPFLOW_WAREHOUSE")
    assert main(["unload", "1"]) == 1
    assert "DROPFLOW_WAREHOUSE is not set" in capsys.readouterr().err
