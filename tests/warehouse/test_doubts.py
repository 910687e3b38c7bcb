"""What a feed knows of its columns, the files it holds, and `dropflow accept`."""

import pytest

from dropflow.cli import main

SALES = "id,shop,amount\n1,North,10\n"


@pytest.mark.parametrize(
    "header", ["ID , SHOP,Unit-Price %", "id,shop,unit_price (%)", "Shop,Id,% unit.price"]
)
def test_case_spacing_and_punctuation_do_not_matter(orders, header):
    orders.load("id,shop,Unit Price %\nx,x,x\n")
    assert orders.send(f"{header}\ny,y,y\n", "b.csv") == "loaded"
    assert set(orders.columns()) == {"id", "shop", "unit_price"}


@pytest.mark.parametrize("marked", ["Growth %", "Growth #", "Growth (€)", "Growth ％"])
def test_a_heading_with_a_symbol_finds_its_column_when_it_comes_alone(orders, marked):
    orders.load(f"region,Growth,{marked}\nNorth,500,5\n")
    orders.load(f"region,{marked.upper()}\nSouth,7\n", "b.csv")
    [other] = set(orders.columns()) - {"region", "growth"}
    assert orders.rows("growth", other) == [("500", "5"), (None, "7")]


def test_a_plain_heading_that_comes_later_does_not_take_the_symbols_column(orders):
    orders.load("region,Growth %\nNorth,5\n")
    orders.load("region,Growth,Growth %\nSouth,700,7\n", "b.csv")
    assert orders.rows("growth") == [("5",), ("7",)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.csv", "sku,title,id\nA1,Kettle,5\n", "knows 1 of its 3 columns"),
        ("b.csv", "Closed today\nCome back soon\n", "error page"),
        ("b.jsonl", '{"door": "closed"}\n', "knows 0 of its 1 columns"),
        ("b.csv", "id,shop,net_amount\n2,North,20\n", "'net_amount' and lacks 'amount'"),
        ("b.csv", "id,shop,amount $\n2,North,20\n", "'amount $' and lacks 'amount'"),
    ],
)
def test_a_file_is_held_with_its_cause_and_changes_nothing(orders, name, text, cause):
    orders.load(SALES)
    held = orders.load(text, name)
    assert cause in held.reason and held.reason.endswith(f"make accept ID={held.load_id}")
    assert (set(orders.columns()), orders.rows("id")) == ({"id", "shop", "amount"}, [("1",)])


def test_a_new_or_a_missing_column_loads_and_so_do_both_in_json_or_after_a_file_without(orders):
    files = [SALES, '{"id": 2, "shop": "x", "note": "y"}\n', "id,shop,more\n3,x,y\n", "id\n4\n"]
    names = ["a.csv", "b.jsonl", "c.csv", "d.csv"]
    assert list(map(orders.send, files, names)) == ["loaded"] * 4


def test_the_users_own_columns_and_dropped_ones_are_not_missed(orders):
    orders.load(SALES)
    orders.sql("ALTER TABLE orders ADD tier text, DROP amount")
    assert orders.send("id,shop,note\n2,North,x\n", "b.csv") == "loaded"
    assert orders.send("id,shop,Tier\n3,North,gold\n", "c.csv") == "loaded"
    assert orders.rows("tier") == [(None,), (None,), ("gold",)]


def test_a_new_table_starts_with_no_memory(orders):
    orders.load(SALES)
    orders.sql("DROP TABLE orders")
    assert orders.send("sku,title\nA1,Kettle\n", "b.csv") == "loaded"


def test_an_accepted_rename_is_not_asked_about_again(orders):
    orders.load(SALES)
    assert orders.accept(orders.load("id,shop,net\n2,North,20\n", "b.csv")).state == "loaded"
    assert orders.send("id,shop,net\n3,North,30\n", "c.csv") == "loaded"
    assert orders.rows("amount", "net") == [("10", None), (None, "20"), (None, "30")]
    assert orders.files_in("quarantine") == []


@pytest.mark.parametrize("settings", ["mode: replace", "mode: replace\nkey: id"])
@pytest.mark.parametrize(("name", "empty"), [("b.csv", "id,shop,amount\n"), ("b.json", "[]")])
def test_no_rows_empty_a_table_only_once_that_is_accepted(orders, settings, name, empty):
    orders.configure(settings)
    assert orders.send(empty, name) == "loaded"
    orders.load(SALES)
    held = orders.load(empty, name)
    assert ("no rows" in held.reason, orders.rows("id")) == (True, [("1",)])
    orders.accept(held)
    assert orders.rows("id") == []
    orders.load(SALES)
    assert (orders.send(empty, name), orders.rows("id")) == ("loaded", [])


def test_a_missing_line_end_is_held_only_once_three_files_had_one(orders, dsn):
    for number in range(3):
        orders.load(f"id,amount\n{number},1.50\n", f"{number}.csv")
    held = orders.load("id,amount\n4,48", "cut.csv")
    assert "no line end" in held.reason
    assert orders.send('[{"id": 5, "amount": 1}]', "whole.json") == "loaded"
    orders.accept(held)
    assert orders.send("id,amount\n6,48", "next.csv") == "loaded"

    young = type(orders)("young", dsn)
    texts = ["a\n1\n", "a\n2\n", "a\n3", "a\n4\n", "a\n5"]
    assert [young.send(text, f"{number}.csv") for number, text in enumerate(texts)] == ["loaded"] * 5


def test_a_second_question_does_not_bring_the_first_back(orders):
    orders.load("id,a,b\n1,x,x\n2,x,x\n")
    second = orders.accept(orders.load("id,a,c\n1,x,y\n2,x,y\n"))
    assert "repeats 2 of the 2 rows" in second.reason
    assert orders.accept(second).state == "loaded"
    assert orders.rows("c") == [("y",), ("y",)]


def test_an_accepted_duplicate_loads_again_and_the_next_is_still_a_duplicate(orders):
    orders.load(SALES)
    assert orders.accept(orders.load(SALES)).state == "loaded"
    assert (orders.send(SALES), orders.rows("id")) == ("duplicate", [("1",), ("1",)])


def test_accept_refuses_what_is_no_doubt(orders, capsys):
    loaded, faulty = orders.load(SALES), orders.load("id,shop,amount\n1,2,3\n1,2,3,4\n", "b.csv")
    held, deleted = (orders.load(f"sku\n{name}\n", name) for name in ("c.csv", "d.csv"))
    orders.store.quarantined(deleted.claim_key).path.unlink()
    orders.accept(held)
    refusals = {
        loaded.load_id: "it is loaded",
        faulty.load_id: "not held on a doubt",
        held.load_id: "tried again since",
        deleted.load_id: "not in quarantine",
        99: "no load 99",
    }
    for load_id, message in refusals.items():
        assert main(["accept", str(load_id)]) == 1
        assert message in capsys.readouterr().err
    assert orders.store.claimed_keys() == []
