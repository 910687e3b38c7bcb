"""`name_columns`, `order_by`, `replace_by`, `delete_when`, `rename`, `drop` and `transform`."""

import logging
import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.errors import SettingsError
from dropflow.settings import parse_settings
from dropflow.settings.name_pattern import splits
from tests.support.stack import CHECKOUT

SHOPS = "name_columns: 'sales_{shop}_{day}.csv'\ntypes: {day: date}\n"
CARD = "4929123456781234"


def test_parts_of_the_name_are_typed_columns_and_count_in_duplicates(orders):
    orders.configure(SHOPS)
    names = ["sales_north_2026-03-04.csv", "SALES_new_york_2026-03-04.CSV", "Sales_north_2026-03-04.csv"]
    claims = [orders.claim("sku\nA1\n", name) for name in names]
    assert [entry.state for entry in orders.run(*claims)] == ["loaded", "loaded", "duplicate"]
    assert orders.rows("shop", "day") == [("north", date(2026, 3, 4)), ("new_york", date(2026, 3, 4))]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("sales.csv", "sku\nA1\n", "does not fit"),
        ("sales_north_monday_x.csv", "sku\nA1\n", "as its day"),
        ("sales_north_2026-03-04.csv", "sku,Shop\nA1,x\n", "has a column 'Shop'"),
    ],
)
def test_a_name_that_does_not_fit_is_held_with_its_reason(orders, name, text, cause):
    orders.configure(SHOPS)
    assert cause in orders.load(text, name).reason


def test_a_name_that_fits_in_two_ways_is_not_guessed_at(orders):
    orders.configure("name_columns: '{shop}_{till}.csv'")
    assert "'new', 'york_2' or as 'new_york', '2'" in orders.load("sku\nA1\n", "new_york_2.csv").reason


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab_-.", min_size=1, max_size=4), min_size=3, max_size=3))
def test_every_split_gives_the_name_back_and_the_true_one_is_among_them(parts):
    name = "x_{}_{}-{}.csv".format(*parts)
    found = splits("x_{a}_{b}-{c}.csv", f"folder/{name}")
    assert dict(zip("abc", parts, strict=True)) in found
    assert {"x_{a}_{b}-{c}.csv".format(**each) for each in found} == {name}


@pytest.mark.parametrize("mode", ["mode: replace", "mode: merge\nkey: sku", "replace_by: sku"])
@pytest.mark.parametrize(
    ("kind", "newer", "older"),
    [("text", "w10", "w9"), ("integer", "1", "-2"), ("date", "01.04.2026", "31.03.2026")],
)
def test_order_by_goes_by_the_name_and_not_by_arrival(orders, mode, kind, newer, older):
    named = f"name_columns: 'stock_{{at}}.csv'\norder_by: at\ntypes: {{at: {kind}}}\ndate_format: '%d.%m.%Y'"
    orders.configure(f"{mode}\n{named}")
    orders.load("sku,qty\nA1,5\n", f"stock_{newer}.csv")
    orders.load("sku,qty\nA1,4\n", f"stock_{older}.csv")
    assert orders.rows("qty") == [("5",)]
    orders.load("sku,qty\nA1,6\n", f"stock_{newer}.csv")
    assert orders.rows("qty") == [("6",)]


def test_order_by_does_not_guess_at_a_day_or_a_month(orders):
    orders.configure("mode: replace\nname_columns: 'stock_{day}.csv'\norder_by: day")
    assert "no plain order" in orders.load("sku\nA1\n", "stock_04-03-2026.csv").reason


def test_a_correction_replaces_its_shops_day_and_no_other(orders):
    orders.configure(SHOPS + "replace_by: [shop, day]")
    for shop, day, amounts in [("n", 4, "12"), ("n", 5, "3"), ("s", 4, "12"), ("n", 4, "7"), ("n", 4, "12")]:
        assert (
            orders.send("amount\n" + "\n".join(amounts) + "\n", f"sales_{shop}_2026-03-0{day}.csv")
            == "loaded"
        )
    orders.load("8\n", "sales_n_2026-03-04.csv")  # its sender resumed
    stored = [(shop, day.day, amount) for shop, day, amount in orders.rows("shop", "day", "amount")]
    assert stored == [
        ("n", 5, "3"),
        ("s", 4, "1"),
        ("s", 4, "2"),
        ("n", 4, "1"),
        ("n", 4, "2"),
        ("n", 4, "8"),
    ]


def test_a_late_file_replaces_only_the_groups_that_no_newer_file_has(orders):
    orders.configure("replace_by: Day\nrequired: missing")
    orders.load("Day,v\nmon,old\ntue,old\n", "old.csv")
    orders.configure("replace_by: Day")
    orders.load("Day,v\nmon,new\n", "new.csv")
    orders.retry()
    assert orders.rows("day", "v") == [("mon", "new"), ("tue", "old")]
    assert "empty" in orders.load("Day,v\n,x\n", "blank.csv").reason


@pytest.mark.parametrize("types", ["", "types: {gone: boolean}"])
def test_delete_when_deletes_its_key_and_no_older_file_brings_it_back(orders, types):
    settings = f"mode: merge\nkey: id\ndelete_when: {{Gone: 'yes'}}\n{types}"
    orders.configure(settings)
    orders.load("id,name,Gone\n1,Ann,no\n2,Bo,\n")
    orders.configure(settings + "\nrequired: missing")
    orders.load("id,name,Gone\n1,Anne,no\n4,Di,no\n", "late.csv")
    orders.configure(settings)
    orders.load("id,name,Gone\n1,, YES\n3,Cy,yes\n", "b.csv")
    orders.retry()
    orders.load("id,name\n2,Bob\n", "c.csv")
    assert sorted(orders.rows("id", "name")) == [("2", "Bob"), ("4", "Di")]


def test_rename_sends_a_heading_to_a_column_whichever_came_first(orders):
    orders.configure("rename: {Net Amount: amount}\ntypes: {amount: integer}")
    for number, header in enumerate(["id,net-amount", "id,Amount", "id,NET AMOUNT"]):
        assert orders.send(f"{header}\n{number},{number}\n", f"{number}.csv") == "loaded"
    assert (orders.rows("amount"), set(orders.columns())) == ([(0,), (1,), (2,)], {"id", "amount"})
    assert "both be amount" in orders.load("id,amount,Net Amount\n1,2,3\n", "both.csv").reason


@pytest.fixture
def masks(tmp_path, monkeypatch):
    """The manual's example, and some functions that go wrong."""
    [example] = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/shaping.md").read_text(), re.DOTALL)
    (tmp_path / "masks.py").write_text(
        example
        + "\ndef fail(batch):\n    raise ValueError(batch['card'][0].as_py())\n"
        + "\ndef double(batch):\n"
        + "    return batch.append_column('Twice', pc.multiply(batch['id'].cast('int64'), 2))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_a_transform_masks_a_card_and_may_make_a_typed_key(orders, masks):
    orders.configure("transform: masks.mask_card")
    orders.load(f"id,card\n1,{CARD}\n2,\n")
    assert orders.rows("card") == [("**** 1234",), (None,)]
    orders.sql("DROP TABLE orders")
    orders.configure("transform: masks.double\nmode: merge\nkey: twice\ntypes: {twice: integer}")
    orders.load("id\n4\n", "b.csv")
    assert orders.rows("twice") == [(8,)]
    orders.configure("transform: masks.missing")
    with pytest.raises(SettingsError, match="cannot be imported"):
        orders.load("id\n5\n", "c.csv")


@pytest.mark.parametrize("private", ["drop: card", "transform: masks.mask_card", "transform: masks.fail"])
@pytest.mark.parametrize("max_bad_rows", [0, 5])
def test_no_private_value_reaches_the_warehouse_a_reason_or_a_log(
    orders, masks, caplog, private, max_bad_rows
):
    caplog.set_level(logging.DEBUG, "dropflow")
    orders.configure(f"{private}\nrequired: id\ntypes: {{id: integer}}\nmax_bad_rows: {max_bad_rows}")
    good = f"id,card\n1,{CARD}\n"
    files = [
        f"id,Card No\n1,{CARD}\n",
        good,
        f"Report {CARD}\n\n{good}2,1\n",
        f"{good}x,{CARD}\n",
        f"{good}3,,{CARD}\n",
        f"{good}{CARD}\n4,1\n",
        f'{good}5,"{CARD}"x\n',
        f"{good}6,{CARD}é\n".encode("cp1252"),
        f"x{CARD},other\na,b\n",
        f"7,{CARD}\n8,{CARD}\n",
        f"id,card,card 2\n9,1,{CARD}\n",
    ]
    entries = [orders.load(content, f"{number}.csv") for number, content in enumerate(files)]
    assert entries[0].state == entries[-1].state == "quarantined"
    assert entries[1].state == ("quarantined" if "fail" in private else "loaded")
    tables = orders.sql("SELECT schemaname, tablename FROM pg_tables WHERE tableowner = current_user")
    stored = [row for schema, name in tables for row in orders.sql(f"SELECT t::text FROM {schema}.{name} t")]
    reasons = [path.read_text() for path in orders.feed.folder.places.quarantine.rglob("*reason.txt")]
    assert [text for text in map(str, [*stored, *reasons, caplog.text]) if CARD[2:10] in text] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name_columns: sales.csv", "in braces"),
        ("name_columns: '{a}{b}.csv'", "between two parts"),
        ("order_by: day\nmode: replace", "name_columns"),
        ("order_by: day\nname_columns: '{day}.csv'", "needs `mode"),
        ("delete_when: {gone: 'yes'}", "mode: merge"),
        ("replace_by: a\nmode: merge\nkey: b", "Keep one"),
        ("drop: a\nrequired: A", "another setting needs"),
        ("transform: masks", "masks.mask_card"),
        ("table: dropflow.files", "not for feeds"),
        ("table: a.b.c", "retail.sales"),
    ],
)
def test_settings_that_cannot_work_say_why(text, said):
    with pytest.raises(SettingsError, match=said):
        parse_settings(text, "orders.yaml")
