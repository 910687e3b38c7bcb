"""`max_bad_rows`."""

import pytest

from dropflow.cli import main
from dropflow.ledger import bad_rows
from dropflow.postgres import connect

LENIENT = "max_bad_rows: 2\ntypes: {qty: integer}\n"
FAULTY = "id,qty\n1,5\n2,five\n3,6,extra\n4,7\n"


def test_so_many_rows_are_set_aside_and_one_more_refuses_the_file(orders):
    orders.configure(LENIENT)
    entry = orders.load(FAULTY)
    assert (entry.rows, entry.set_aside, orders.rows("qty")) == (2, 2, [(5,), (7,)])
    assert orders.sql("SELECT line, text FROM dropflow.bad_rows ORDER BY 1") == [
        (3, "2,five"),
        (4, "3,6,extra"),
    ]
    assert orders.send(FAULTY + "5,x\n6,1\n", "b.csv") == "quarantined"
    assert main(["unload", str(entry.load_id)]) == 0
    assert orders.sql("SELECT * FROM dropflow.bad_rows") == []


def test_the_download_stays_text_in_a_spreadsheet_and_loads_once_corrected(orders):
    orders.configure(LENIENT)
    entry = orders.load('Id,qty,note\n1,5,ok\n007,five,"=1+""1"""\n3,6,ok\n')
    with connect(orders.dsn) as connection:
        file = bad_rows.as_file(bad_rows.of_load(connection, entry.load_id))
    assert file.decode("utf-8-sig").splitlines()[1].startswith('"=""007""",five,"=""=1+')
    orders.load(file.replace(b"five", b"5"), bad_rows.file_name("a.csv", 1, orders.feed.settings()))
    assert orders.rows("id", "qty", "note")[-1] == ("007", 5, '=1+"1"')


@pytest.mark.parametrize(
    ("settings", "state"),
    [
        ("mode: replace", "quarantined"),
        ("resend: replace", "quarantined"),
        ("replace_by: day", "quarantined"),
        ("mode: replace\nkey: id", "loaded"),
        ("mode: merge\nkey: id\ndelete_when: {day: tue}", "loaded"),
    ],
)
def test_a_row_set_aside_never_causes_a_delete(orders, settings, state):
    orders.configure(LENIENT + settings)
    assert orders.send("id,day,qty\n1,mon,1\n2,mon,2\n9,mon,nine\n3,mon,3\n") == "loaded"
    assert orders.send("id,day,qty\n1,mon,10\n2,tue,two\n3,mon,3\n") == state
    assert ("2", 2) in orders.rows("id", "qty")


def test_a_row_that_was_set_aside_for_being_cut_loads_with_its_rest(orders):
    orders.configure(LENIENT)
    orders.load("id,qty,note\n1,x,a\n2,5,a\n3,6")
    orders.load("0,a\n4,7,a\n")
    assert orders.rows("qty") == [(5,), (60,), (7,)]
    assert orders.sql("SELECT line FROM dropflow.bad_rows") == [(2,)]
