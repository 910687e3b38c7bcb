"""Zips and workbooks of several parts load whole or not at all."""

import io
import zipfile

import pytest

from dropflow.cli import main
from tests.unit.formats.reading import workbook


def zipped(*texts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for number, text in enumerate(texts):
            archive.writestr(zipfile.ZipInfo(f"{number}.csv"), text)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("settings", "ids"),
    [
        ("", "0123"),
        ("mode: replace", "123"),
        ("mode: replace\nkey: id", "123"),
        ("mode: merge\nkey: id", "0123"),
    ],
)
def test_the_members_of_a_zip_are_one_file(orders, settings, ids):
    orders.configure(settings)
    orders.load("id,v\n0,a\n")
    assert orders.send(zipped("id,v\n1,a\n", "id,v\n2,a\n2,a,a\n2,a\n"), "faulty.zip") == "quarantined"
    assert "wrong folder" in orders.load(zipped("id,v\n1,a\n", "id,sku,title\n9,x,y\n"), "mixed.zip").reason
    assert (
        orders.load(zipped("id,v\n1,a\n", "id,v\n", "v,id,w\na,2,b\n", "id,v\n3,a\n"), "week.zip").rows == 3
    )
    assert orders.rows("id") == [(each,) for each in ids]


def test_each_sheet_has_a_table_of_its_own_and_they_are_unloaded_and_reloaded_together(orders):
    def tables():
        return [orders.sql(f"SELECT * FROM orders_{sheet} ORDER BY 1") for sheet in ("costs", "q1_sales")]

    def book(n):
        return workbook(
            **{"Costs": [["item", "cost"], ["rent", n]], "Q1 Sales": [["shop", "sold"], ["north", n]]}
        )

    orders.configure("sheets: '*'")
    first, second = orders.load(book(1), "jan.xlsx"), orders.load(book(2), "feb.xlsx")
    assert (first.rows, [len(rows) for rows in tables()]) == (2, [2, 2])
    assert main(["unload", str(first.load_id)]) == 0
    orders.configure("sheets: '*'\ntypes: {cost: integer}")
    assert main(["reload", "orders", "--confirm", "yes"]) == 0
    assert tables() == [[("rent", 2, second.load_id, 1)], [("north", "2", second.load_id, 1)]]
