"""Senders that resume, exports that grow, and corrected files."""

import gzip
import itertools
import json

import pytest

from dropflow.cli import main
from dropflow.pipeline import content
from tests.unit.formats.reading import parquet
from tests.warehouse.rig import Rig

ROWS = [("1", "Zoë", "250"), ("2", 'say "hi",\nBo', "1275"), ("3", "Cy", "40")]
CSV = 'id,name,amount\n1,Zoë,250\n2,"say ""hi"",\nBo",1275\n3,Cy,40\n'
OBJECTS = [dict(zip(("id", "name", "amount"), row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
# Each file, and the distance between the cuts to try.
FILES = {
    "a.csv": (CSV.encode(), 1),
    "title.csv": (("Sales of May\r\n\r\n" + CSV.replace("0\n", "0\r\n")).encode(), 3),
    "utf16.csv": (CSV.encode("utf-16"), 7),
    "a.jsonl": (JSON_LINES.encode(), 6),
    "a.json": (json.dumps(OBJECTS, indent=1).encode(), 17),
    "a.csv.gz": (gzip.compress(CSV.encode(), mtime=0), 11),
    "a.parquet": (parquet({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}), 211),
}


@pytest.fixture
def new_feed(dsn):
    numbers = itertools.count()

    def new_feed(settings=""):
        feed = Rig(f"feed{next(numbers)}", dsn)
        feed.configure(settings)
        return feed

    return new_feed


def in_quarantine(feed):
    return [file.name for file in feed.store.all_quarantined()]


@pytest.mark.parametrize("name", FILES)
def test_a_resumed_file_has_every_row_once_wherever_it_was_cut(new_feed, name):
    whole, step = FILES[name]
    for cut in range(1, len(whole), step):
        feed = new_feed()
        feed.load(whole[:cut], name)
        last = feed.load(whole[cut:], name)
        assert not in_quarantine(feed), (whole[:cut], last.reason)
        assert feed.rows("id", "name", "amount") == ROWS, whole[:cut]


@pytest.mark.parametrize("settings", ["", "mode: replace", "mode: replace\nkey: id", "mode: merge\nkey: id"])
@pytest.mark.parametrize("sent_again", [False, True], ids=["resumed", "sent again"])
def test_a_cut_leaves_no_cut_value_in_any_mode_and_harms_no_other_row(new_feed, settings, sent_again):
    whole = "name,id\nAnn,5\nBo,12\n"
    for cut in range(1, len(whole)):
        feed = new_feed(settings)
        feed.load("name,id\nEarlier,1\n", "earlier.csv")
        feed.load(whole[:cut])
        last = feed.load(whole if sent_again else whole[cut:])
        earlier = [] if "replace" in settings else [("Earlier", "1")]
        assert sorted(feed.rows("name", "id")) == [("Ann", "5"), ("Bo", "12"), *earlier], whole[:cut]
        assert (in_quarantine(feed), set(feed.columns())) == ([], {"name", "id"}), (whole[:cut], last.reason)


def test_a_file_may_come_a_few_bytes_at_a_time(new_feed):
    for size in (1, 5):
        feed, whole = new_feed(), CSV.encode()
        for start in range(0, len(whole), size):
            feed.load(whole[start : start + size])
        assert (feed.rows("id", "name", "amount"), in_quarantine(feed)) == (ROWS, [])


def test_pieces_that_are_claimed_together_or_repeat_each_other_all_count(orders):
    orders.run(*[orders.claim(text) for text in ("name,city\nAnn,Leeds\n", "Bo,York\n", "Bo,York\n")])
    assert orders.rows("name", "_row") == [("Ann", 1), ("Bo", 2), ("Bo", 3)]
    assert orders.send("name,city\nAnn,Leeds\nBo,York\nBo,York\n", "copy.csv") == "duplicate"


def test_pieces_in_quarantine_load_once_they_are_retried(orders):
    for piece in ("name,city\nAnn,Köln\n", "Bo,York\n", "Cy,Bath\n"):
        assert orders.send(piece.encode("cp1252")) == "quarantined"
    orders.configure("encoding: cp1252")
    orders.retry()
    assert orders.rows("name") == [("Ann",), ("Bo",), ("Cy",)]


def test_a_log_that_grows_all_day_costs_only_its_new_bytes(orders, monkeypatch):
    def lines(start, count):
        return "".join(f'{number},"line\n{number}",{number}0\n' for number in range(start, start + count))

    orders.load("id,note,amount\n" + lines(0, 60_000))
    versions = orders.sql("SELECT DISTINCT xmin::text FROM orders")
    read, sizes = content._Joined.readinto, []
    monkeypatch.setattr(content._Joined, "readinto", lambda *given: sizes.append(read(*given)) or sizes[-1])
    more = lines(60_000, 30)
    for start in range(0, len(more), 101):
        sizes.clear()
        orders.load(more[start : start + 101])
        assert sum(sizes) < 400_000
    assert orders.sql("SELECT DISTINCT xmin::text FROM orders WHERE _row < 60000") == versions
    expected = [(str(n), f"line\n{n}", f"{n}0", n + 1) for n in range(60_030)]
    assert orders.rows("id", "note", "amount", "_row") == expected
    assert orders.sql("SELECT sum(rows) FROM dropflow.files") == [(60_030,)]

    assert "Line 120063" in orders.load("1,2,3\n1,2,3,4\n").reason


@pytest.mark.parametrize(
    "other",
    ["sku,price\nA1,5\n", "sku,price,more\nA1,5,x\n", "<!DOCTYPE html>\n<p>a,b</p>\n"],
)
def test_another_table_under_the_name_is_not_taken_for_more_rows(orders, other):
    orders.load("id,amount\n1,10\n")
    assert orders.send(other) == "quarantined"
    assert orders.send("ID;Amount\n2;20\n") == "loaded"
    assert orders.rows("id") == [("1",), ("2",)]


@pytest.mark.parametrize(
    "refused",
    [
        "name;city\nAnn;Köln\n".encode("cp1252"),
        "Guests,,\nName,City\nAnn,Leeds,x,y\n",
        "<html>\n<p>Bad, gateway</p>\n",
        'name,city\n"Ann,Leeds\n',
    ],
)
def test_a_corrected_file_is_not_taken_for_the_rest_of_the_refused_one(orders, refused):
    orders.configure("required: city")
    assert orders.send(refused) == "quarantined"
    assert orders.send("Name,City\nAnn,Leeds\n") == "loaded"
    assert orders.rows("name") == [("Ann",)]


@pytest.mark.parametrize(("resend", "ids"), [("append", "123"), ("replace", "3")])
def test_json_lines_that_may_continue_a_table_or_replace_it_are_held_until_resend_says(orders, resend, ids):
    orders.configure("mode: replace")
    orders.load('{"id": 1, "v": "a"}\n', "a.jsonl")
    assert orders.send('{"id": 1, "v": "b"}\n', "a.jsonl") == "loaded"
    for number in (2, 3):
        assert "`resend: append`" in orders.load(f'{{"id": {number}, "v": "b"}}\n', "a.jsonl").reason
    orders.configure(f"mode: replace\nresend: {resend}")
    orders.retry()
    assert orders.rows("id") == [(each,) for each in ids]


def test_after_an_hour_rows_with_no_header_are_held(orders):
    orders.load("name,city\nAnn,Leeds\n")
    orders.sql("UPDATE dropflow.files SET arrived_at = arrived_at - interval '61 minutes'")
    assert "no header" in orders.load("Bo,York\nCy,Bath\n").reason


@pytest.mark.parametrize("settings", ["", "resend: append", "resend: replace"])
@pytest.mark.parametrize("end", ["\n", ""])
def test_a_growing_export_doubles_nothing_and_rewrites_nothing(orders, settings, end):
    orders.configure(settings)
    texts = ["\n".join(["day", *map(str, range(count))]) + end for count in (2, 3, 5)]
    assert [orders.load(text).rows for text in texts] == [2, 1, 2]
    assert orders.rows("day", "_row") == [(str(day), day + 1) for day in range(5)]
    assert list(map(orders.send, texts)) == ["duplicate"] * 3


def test_an_export_that_grew_is_read_anew_under_other_settings(orders):
    orders.load("a;b\n0;0\n1;2\n")
    orders.configure("separator: none")
    orders.accept(orders.load("a;b\n0;0\n1;2\n3;4\n"))
    assert orders.rows("a_b") == [("0;0",), ("1;2",), ("3;4",)]


def test_unloading_takes_along_the_loads_that_continue_it(orders, capsys):
    first, second, _ = map(orders.load, ["n\n1\n", "n\n1\n2\n", "n\n1\n2\n3\n"])
    assert main(["unload", str(second.load_id)]) == 0
    assert "Took 2 rows" in capsys.readouterr().out
    assert orders.rows("n", "_load_id") == [("1", first.load_id)]
    orders.load("n\n1\n2\n3\n")
    assert orders.rows("n") == [("1",), ("2",), ("3",)]


DAY, CORRECTED = "r,amount\nR1,10\nR2,900\nR3,30\n", "Amount;R\n30;R3\n90;R2\n10;R1\n"


@pytest.mark.parametrize(
    ("resend", "amounts"), [("replace", [10, 30, 90]), ("append", [10, 10, 30, 30, 90, 900])]
)
def test_a_file_that_repeats_most_rows_is_held_until_resend_says(orders, resend, amounts):
    orders.load("r,amount\nR0,0\n", "other.csv")
    orders.load(DAY)
    assert "`resend: replace`" in orders.load(CORRECTED).reason
    orders.configure(f"resend: {resend}")
    orders.retry()
    assert sorted(int(amount) for (amount,) in orders.rows("amount")) == [0, *amounts]


def test_accepting_it_replaces_from_then_on_and_new_rows_still_append(orders):
    orders.load(DAY)
    orders.accept(orders.load(CORRECTED))
    orders.load(DAY.replace("900", "9"))
    orders.load("r,amount\nR1,10\nR5,50\nR6,60\n")
    assert [amount for (amount,) in orders.rows("amount")] == ["10", "9", "30", "10", "50", "60"]


def test_a_resend_that_was_cut_short_doubles_nothing(orders):
    whole = "n,v\n" + "".join(f"{number},x\n" for number in range(10))
    orders.load(whole)
    assert [orders.send(whole[:end]) for end in (4, 12)] == ["loaded", "quarantined"]
    orders.load(whole + "10,x\n")
    assert (len(orders.rows("n")), in_quarantine(orders)) == (11, [])


def test_replacing_a_resent_file_fires_no_cascade(orders):
    orders.configure("resend: replace")
    orders.load(DAY)
    orders.sql("ALTER TABLE orders ADD UNIQUE (r)")
    orders.sql("CREATE TABLE lines (r text REFERENCES orders (r) ON DELETE CASCADE)")
    assert "`mode: merge`" in orders.load(CORRECTED).reason


@pytest.mark.parametrize("settings", ["", "mode: replace", "mode: merge\nkey: n"])
@pytest.mark.parametrize("statement", ["TRUNCATE orders", "DELETE FROM orders"])
def test_no_file_is_a_duplicate_once_the_table_was_emptied(orders, settings, statement):
    orders.configure(settings)
    orders.load("n\n1\n")
    orders.load("n\n2\n", "b.csv")
    orders.sql(statement)
    assert [orders.send("n\n2\n", "b.csv"), orders.send("n\n1\n"), orders.send("n\n1\n")] == [
        "loaded",
        "loaded",
        "duplicate",
    ]
