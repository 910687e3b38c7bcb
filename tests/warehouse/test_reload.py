"""`dropflow reload` and `dropflow remove`."""

import io
import shutil
from datetime import date

import pytest

from dropflow.cli import main
from dropflow.feeds import known_feeds
from dropflow.pipeline import reloading
from tests.warehouse.test_modes import add_dependants

US, EU = (f"\ntypes: {{day: date}}\ndate_format: '{form}/%Y'" for form in ("%m/%d", "%d/%m"))
LEDGER = "SELECT load_id, name, state, rows, run_id, finished_at FROM dropflow.files ORDER BY 1"


def reload():
    return main(["reload", "orders", "--confirm", "yes"])


@pytest.mark.parametrize(
    ("mode", "days"),
    [("", [1, 3, 5]), ("mode: replace", [5]), ("mode: merge\nkey: id", [3, 5]), ("replace_by: id", [3, 5])],
)
def test_the_table_is_rebuilt_in_order_under_todays_settings(orders, mode, days):
    orders.configure(mode + US)
    orders.load("id,day\n1,01/02/2026\n2,03/02/2026\n", "z.csv")
    orders.load("id,day\n1,05/02/2026\n", "a.csv")
    before = orders.sql(LEDGER)
    orders.configure(mode + EU)
    assert reload() == 0
    assert orders.rows("day") == [(date(2026, 2, day),) for day in days]
    assert orders.sql(LEDGER) == before
    assert orders.send("id,day\n1,05/02/2026\n", "again.csv") == "duplicate"
    assert orders.sql("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'reload%'") == [(0,)]


def test_resumed_resent_accepted_and_unloaded_files_end_as_they_did(orders):
    for text in ('n,v\n1,a\n2,"b', '"\n3,c', "c\n"):
        orders.load(text, "log.csv")
    orders.load("n,v\n4,a\n5,a\n6,a\n", "day.csv")
    orders.accept(orders.load("n,v\n4,a\n5,a\n6,b\n", "day.csv"))
    orders.accept(orders.load("n,w\n7,a\n", "renamed.csv"))
    orders.accept(orders.load("n,w\n7,a\n", "twice.csv"))
    wrong = orders.load("n,v\n8,a\n", "wrong.csv")
    orders.load("n,v\n8,a\n", "copy.csv")
    assert main(["unload", str(wrong.load_id)]) == 0
    orders.load("n,v\n9,a\n9,a,a\n9,a\n", "faulty.csv")
    before = orders.rows("n", "v", "w", "_load_id", "_row"), orders.sql(LEDGER)
    assert reload() == 0
    assert (orders.rows("n", "v", "w", "_load_id", "_row"), orders.sql(LEDGER)) == before


def test_readers_see_the_old_rows_until_it_commits(orders, monkeypatch):
    orders.load("id,day\n1,01/02/2026\n")
    orders.configure(EU + "\ndrop: id")
    take_over, seen = reloading._take_over, []
    monkeypatch.setattr(
        reloading, "_take_over", lambda *given: seen.append(orders.rows("day")) or take_over(*given)
    )
    assert reload() == 0
    assert (seen, orders.rows("id", "day")) == ([[("01/02/2026",)]], [(None, date(2026, 2, 1))])


def test_a_feed_with_a_key_is_reloaded_in_place(orders, capsys):
    orders.configure("mode: merge\nkey: id")
    orders.load("id,day\n1,01/02/2026\n")
    add_dependants(orders)
    orders.configure("mode: merge\nkey: id" + EU)
    assert reload() == 0
    assert orders.sql("SELECT day, tier FROM orders JOIN lines USING (id)") == [(date(2026, 2, 1), "gold")]
    orders.configure(EU)
    assert reload() == 1
    assert "`key`" in capsys.readouterr().err


def test_a_gap_a_file_that_no_longer_loads_or_no_answer_changes_nothing(orders, capsys, monkeypatch):
    first, _ = orders.load("n\n1\n"), orders.load("n\nx\n", "b.csv")
    before = orders.rows("n"), orders.sql(LEDGER)
    monkeypatch.setattr("sys.stdin", io.StringIO("no\n"))
    assert main(["reload", "orders"]) == 1
    orders.configure("types: {n: integer}")
    assert reload() == 1
    shutil.rmtree(orders.store.archived(first.claim_key).key_folder)
    assert reload() == 1
    said = capsys.readouterr().err
    assert all(part in said for part in ("CONFIRM=yes", "(b.csv) does not load", "lacks the file of load 1"))
    assert (orders.rows("n"), orders.sql(LEDGER)) == before


def test_remove_retires_a_feed_and_says_what_it_keeps(orders, capsys):
    orders.load("n\n1\n")
    orders.load("other\n1\n", "held.csv")
    claim = orders.claim("n\n2\n", "b.csv")
    assert main(["remove", "orders", "--confirm", "yes"]) == 1
    orders.run(claim)
    orders.drop("n\n3\n", "waiting.csv")
    assert main(["remove", "orders", "--confirm", "yes"]) == 0
    said = capsys.readouterr().out
    assert all(part in said for part in ("table orders", "archive/orders/never-loaded", "quarantine/orders"))
    assert (known_feeds(), len(orders.rows("n"))) == ([], 2)
    assert orders.files_in("archive") == ["a.csv", "b.csv", "waiting.csv"]
