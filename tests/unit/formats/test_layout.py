"""Which rows are the table. Each file is read right, or refused with settings that make it so."""

import csv
import io
import random

import pytest

from dropflow.errors import BadFile
from dropflow.formats import text
from tests.unit.formats.reading import cured, notes, read, reason, rows, workbook

HEADER, BODY = "part,pieces,cost\n", "Hinge,4,2.50\nLatch,7,1.25\nScrew,30,0.75\n"
TABLE = HEADER + BODY


def cells(content):
    return [[cell or None for cell in row] for row in csv.reader(io.StringIO(content)) if row]


CLEAN = (["part", "pieces", "cost"], cells(BODY))


@pytest.mark.parametrize(
    "content",
    [
        "company,seat,staff\nAlpha,Oslo,12\nBeta,Rome,30\nTotal,Paris,50\n",
        "company,staff\nAlpha,12\nBeta,30\nTotal,9\n",
        "company,staff\nTotal,90\nAlpha,12\nBeta,30\n",
        "company,staff\nAlpha,12\nTotal Wine,300\nBeta,30\n",
        "sex,year,people\nTotal,2024,9\nMale,2024,4\nFemale,2024,5\nTotal,2025,9\nMale,2025,3\n",
        "sex,year,people\nMale,2024,4\nFemale,2024,5\nTotal,2024,9\nMale,2025,3\nFemale,2025,3\nTotal,2025,6\n",
        "measure,n\nTotal orders,10\nTotal sales,10\n",
        "Fonds,2024\nNord,1.5\nSüd,2.5\n",
        "shop,202601,202602\nEast,1,2\n",
        "who,n,m\nKim,0,0\nLou,0,0\nMax,0,0\n,0,0\n",
        "who,n\nKim,1\nLou,2\n,3\n",
        "player,goals\nKim,2\nLou,3\nMax,5\n",
        "land,1990,2000,2010\nPeru,21,26,29\nChad,6,8,11\n",
        "country,2025\nPeru,34\nChad,18\n",
        "Land,2024,2025\nPeru,1999,2400\nChad,1100,1200\n",
        "2023,2024,2025\n5,6,7\n8,9,10\n",
        "shop,2026-01,2026-02\nEast,5,6\nWest,7,8\n",
        "shop,Jan 2026,Feb 2026\nEast,5,6\nWest,7,8\n",
        "Kunde,01.01.2026,01.02.2026\nOst,5,6\n",
        "gauge,10,20,30\nthin,1.5,2.7,9.1\nthick,3.5,4,4.2\n",
        ",0,1,2\n0,0.5,0.7,0.1\n1,0.2,0.9,0.3\n",
        "0,1\nred,blue\ngreen,grey\n",
        "id,1,2,3\n1001,5,4,4\n1002,3,3,5\n",
        "q1,q2,q3\nq2,q3,q1\n",
        "col1,col2\nval1,val2\nval3,val4\n",
        "x,y\n1,2\n3,4\n",
        "#,who\n1,Kim\n2,Lou\n",
        "# of items,price\n1,2\n3,4\n",
        "colour,hex\n#fff,white\n#000,black\n",
        "Vorname,Abteilung\nKim,Sales Team\nLou,Corner Shop\n",
        "field,kind\nname,text\nage,number\ncity,text\n",
        "item,price\nGift,free\nPen,2\nInk,3\n",
        "item,low,high\nGift,n/a,n/a\nPen,2,3\nInk,3,4\n",
        "item,low,high\nGift,-,-\nPen,2,3\nInk,3,4\n",
        "item,size\nHat,M\nShoe,42\nBoot,44\nCap,S\nSock,39\n",
        "code,label\nA,first\n1,second\n2,third\n",
        "id,qty\n1,5\n2,five\n3,6\n",
        "id,note,more\n1,x,y\n2,x,y\n3,,\n",
        "name,mail,age\nKim,k@example.com,3\nLou,l@example.com,4\nMax van der Berg,,\n",
        "title,year,mark\nUp,2009,8\nJaws,1975,8\nThe Lord of the Rings,,\n",
        "who,what\nKim,tea\n,milk\n",
        "who,what\nKim,tea\n\nLou,milk\nMax,juice\n",
        "who,n\nKim,1\nLou,2\nAnn,2\n\nMax,3\nNed,unknown\n",
        "who,n,m\nKim,1,2\n\nLou,2,3\n\nMax,,\n",
        "name,notes,extra,more\nKim,,,\nLou,,,\nMax,late,yes,no\n",
        "name,,\nKim,,\nLou,,\n",
        "Full name\nKim Lee\nLou Reed\n",
        "Created at\n2026-01-01 10:00\n2026-01-02 11:00\n",
        "Street address\n12 Elm\n9 Oak\n",
        "url\nhttps://example.com/a\nhttps://example.com/b\n",
        "error\ntimeout\n",
        "status,count\nstatus,4\nopen,3\n",
        "Name:,Age:\nKim,3\nLou,4\n",
        "page,views\nPage 1,30\nPage 2,12\n",
        "plan,price\n1 line,30\n2 lines,50\n",
        "hotel,stars\nRitz,*****\nInn,***\n",
        "a,b\n---,1\n---,2\n",
    ],
)
def test_a_clean_file_loses_nothing_and_raises_no_question(content):
    header, *body = cells(content)
    used = [at for at, heading in enumerate(header) if heading or any(row[at] for row in body)]
    assert rows(content) == [[row[at] for at in used] for row in body]
    assert notes(content) == ""


@pytest.mark.parametrize(
    ("content", "noted"),
    [
        ("Workshop stock\n" + TABLE, "line 1"),
        ("Workshop stock,,\nWeek 12,,\n,,\n" + TABLE, "lines 1 to 2"),
        ("Site:,East\nDay:,2026-03-04\n\n" + TABLE, "lines 1 to 2"),
        ("Account,004512\nHolder,Kim\n\n" + TABLE, "lines 1 to 2"),
        ("# made by a script, on Monday, at noon\n# do not edit\n" + TABLE, "lines 1 to 2"),
        (TABLE + "Total,41,4.50\n", "totals: line 5"),
        (TABLE + "\nGrand Total:,41,\n", "totals: line 6"),
        (TABLE + "Overall,41,4.5\n", "totals"),
        (TABLE + "SUMME,41,4.5\n", "totals"),
        (TABLE + "Total,41,1.50\n", "totals"),
        (TABLE + ",41,4.50\n", "totals"),
        (TABLE + "Total,41\n", "totals"),
        (TABLE.replace("Screw", "Subtotal,11,3.75\nScrew") + "Subtotal,30,0.75\nTotal,41,4.5\n", "line 4"),
        (TABLE.replace("Latch", HEADER + "Latch"), "a repeated header: line 3"),
        (TABLE.replace("Latch", "\n\ufeffPART,Pieces,Cost\nLatch"), "a repeated header: line 4"),
        (HEADER + HEADER + BODY, "a repeated header: line 2"),
        (HEADER + "----,------,----\n" + BODY, "dashes: line 2"),
    ],
)
def test_what_is_plainly_not_data_is_left_out_with_a_note(content, noted):
    assert read(content) == CLEAN
    assert noted in notes(content)


def test_totals_in_other_spellings():
    assert len(rows("Art;Betrag\nA;1.000,50 €\nB;999,50 €\nC;-5,00 €\nGesamt;1.995,00 €\n")) == 3
    assert len(rows('day,text,sum\n2026-01-01,a,"$1,000"\n2026-01-02,b,($200)\n,Total,$800\n')) == 2
    assert len(rows("id,unit,n\n1,EUR,5\n2,EUR,6\nTotal,EUR,11\n")) == 2
    assert len(rows("k,n\n" + "a,0.1\n" * 5000 + "Total,500\n")) == 5000
    assert rows(TABLE + "Total,41,4.50\n", footer_rows=0)[-1][0] == "Total"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BODY, "looks like data"),
        ("Workshop stock\n\n" + BODY, "looks like data"),
        ("Workshop stock\n" + BODY, "looks like data"),
        (HEADER + ",pcs,EUR\n" + BODY, "units"),
        (HEADER + "(name),(count),(each)\n" + BODY, "units"),
        (",Stock,\npart,now,now\n" + BODY, "header_rows: 2"),
        ("Item,Stock,\n,pieces,cost\n" + BODY, "header_rows: 2"),
        ("Item,Stock,\n,pieces,cost\n,pcs,EUR\n" + BODY, "header_rows: 3"),
        ("Stock,March,2026\n" + TABLE, "header_row: 2"),
        ("Stock, East, March\n" + TABLE, "header_row: 2"),
        ("Site,East\nHolder,Kim\n\n" + TABLE, "header_row"),
        (TABLE + "Source: our own count,,\n", "footer"),
        (TABLE + "\n3 rows selected.\n", "footer"),
        (TABLE + "Printed on 2026-03-04 by Kim\nPage 1 of 3\n", "footer"),
        (TABLE + "\nPrices may change,,\nAsk us,,\n", "footer"),
        (TABLE + ",,All prices are given without tax\n", "footer"),
        (TABLE + "TRAILER,3,\n", "footer"),
        (TABLE + "Record count:,3,\n", "footer"),
        (TABLE + "Total,,\n", "footer"),
        (TABLE + "Grand total,99,9.99\n", "totals"),
        (TABLE + "Total,99,\n", "totals"),
        (TABLE.replace("Latch", "# counted twice\nLatch"), "comment"),
        (TABLE.replace("Latch", "#counted twice\nLatch"), "comment"),
        (HEADER + "# new, old, all\n" + BODY, "comment"),
    ],
)
def test_a_doubt_is_asked_and_the_proposal_answers_it(content, cause):
    assert cause in reason(content)
    assert cured(content)[1] == CLEAN[1]


@pytest.mark.parametrize(
    "content",
    [
        "7001,Paper\n",
        "1\n2\n3\n",
        "1,2,3\n4,5,6\n",
        "Kim,k@example.com\nLou,l@example.com\n",
        "Kim,red,open\nLou,blue,open\nMax,red,shut\n",
        "INV-0077,Paper\nINV-0078,Ink\n",
        "4 Mar 2026,Paper\n5 Mar 2026,Ink\n",
        "Paper,$4.20\nInk,$11.00\n",
        "Paper,2019,2021\nInk,2020,2024\n",
        "Rent,2000\nFood,300\n",
        "1,Paper,n/a\n2,Ink,4\n3,Pen,5\n",
        "1,Paper,free\n2,Ink,4\n3,Pen,5\n",
        "1,Paper,\n2,Ink,4\n3,Pen,5\n",
        "2026-03-04,name,city\n2026-03-05,Kim,Oslo\n",
        "Paper,true\nInk,false\n",
    ],
)
def test_no_row_of_data_becomes_the_header(content):
    assert "header" in reason(content)
    assert cured(content)[1] == cells(content)


@pytest.mark.parametrize(
    "content",
    [
        "Guest,,\nKim,fish,yes\nLou,soup,no\n",
        "Guests of the day\nKim,fish,yes\nLou,soup,no\n",
        "guest,dish\n\nKim,fish,yes\nLou,soup,no\n",
        "Name\n\nKim,fish,yes\nLou,soup,no\n",
        "Chore,,\nSweep,,\nCook,soon,Kim\nWash,,\n",
    ],
)
def test_no_row_is_passed_over_as_a_title_without_evidence(content):
    assert "header" in reason(content)


@pytest.mark.parametrize(
    "more",
    [
        "\nTool,Weight,Length\nSaw,1,2\n",
        ",,\nTools,,\nTool,Weight,Length\nSaw,1,2\n",
        "Item,Weight,Size\nSaw,1,2\n",
        "\nTool,Weight\nSaw,1\n",
    ],
)
def test_a_second_table_is_refused(more):
    assert "second table" in reason(TABLE + more)


def test_a_second_header_over_a_column_of_ids():
    assert cured("Id,Name\nKennung,Bezeichnung\n1,Kim\n2,Lou\n")[1] == [["1", "Kim"], ["2", "Lou"]]


def test_a_second_table_of_words_is_refused():
    assert "Line 5" in reason("name,city\nKim,Oslo\nLou,Rome\n\nproduct,colour\nHat,red\n")


def test_what_the_feed_knows_settles_a_doubt():
    words = "Guests of the day\nguest,dish\nKim,fish\n"
    assert "header_row" in reason(words)
    assert read(words, known=["guest", "dish"]) == (["guest", "dish"], [["Kim", "fish"]])
    assert "looks like data" in reason("band,15,40\nlow,1,2\n")
    assert rows("band,15,40\nlow,1,2\n", known=["band", "15", "40"]) == [["low", "1", "2"]]
    assert "looks like data" in reason(BODY, known=CLEAN[0])


def test_the_settings_of_layout():
    assert read(BODY, header_rows=0) == (["column_1", "column_2", "column_3"], CLEAN[1])
    assert read(BODY, columns=["Part", "Pieces", "Cost"]) == read(TABLE, columns=CLEAN[0]) == CLEAN
    assert "3 fields, but the table has 2" in reason(BODY, columns=["a", "b"])
    two_rows = "Shop,In,,Out,\n,am,pm,am,pm\nEast,1,2,3,4\n"
    assert read(two_rows, header_rows=2)[0] == ["shop", "in_am", "in_pm", "out_am", "out_pm"]
    assert read(TABLE + "x\n\ny,z\n", footer_rows=2) == CLEAN
    assert "by `footer_rows`: line" in notes(TABLE + "x\n", footer_rows=1)
    assert read("; top\n" + TABLE + "** 3 **,,\n", skip_rows=[";*", r"\*\* * \*\*"]) == CLEAN
    assert read("; top\n" + BODY, skip_rows=";*", columns=CLEAN[0]) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<html><body>Sign in, please</body></html>\n", "HTML"),
        ('<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "XML"),
        ('{"error": "no", "code": 403}', "JSON"),
        ("502 Bad Gateway\n", "error"),
        ("Service Unavailable\nTry later\n", "error"),
        ("Error: the report timed out, try again\n", "error"),
        ("PART       PIECES\nBig hinge       4\nLatch           7\n", "fixed width"),
        ("Stock\n\nPART   PIECES\n-----  ------\nHinge       4\nLatch       7\n", "fixed width"),
        ('"part;pieces"\n"Hinge;4"\n', "in quotes as a whole"),
        ("part¦pieces\nHinge¦4\n", "separator"),
    ],
)
def test_other_text_is_no_table_of_one_column(content, cause):
    assert cause in reason(content)


@pytest.mark.parametrize("separator", ["~", "^", ":", "\x01", "\x1f", " ", "   "])
def test_an_unknown_separator_is_proposed(separator):
    assert cured(TABLE.replace(",", separator)) == CLEAN


WORDS = ["Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Yew"]
HEADINGS = ["Kind", "Lot", "Stems", "Girth", "Felled", "Plot", "Grade", "Mass"]


def random_table(chance):
    """A column of words, one of whole numbers, and some others."""
    makers = [
        lambda: chance.choice(WORDS),
        lambda: f"{chance.randrange(9999) / 100:.2f}",
        lambda: f"2026-0{chance.randint(1, 9)}-1{chance.randrange(9)}",
        lambda: chance.choice(["", "", "wet", "dry, split"]),
    ]
    columns = [
        makers[0],
        lambda: str(chance.randint(1, 900)),
        *chance.choices(makers, k=chance.randint(0, 4)),
    ]
    body = [[make() for make in columns] for _ in range(chance.choice([2, 3, 8, 60]))]
    return chance.sample(HEADINGS, len(columns)), body


def dressed(chance, header, body):
    """The table with some of what people put around one."""
    lines = [header] if chance.random() < 0.8 else []
    if lines and chance.random() < 0.15:
        lines.append(["(name)", *["(unit)"] * (len(header) - 1)])
    if chance.random() < 0.4:
        lines = [["Timber report for March"], *[[]] * chance.randrange(3), *lines]
    for row in body:
        if header in lines and len(lines) > 5 and chance.random() < 0.03:
            lines.append(header)
        lines.append(row)
    if chance.random() < 0.3:
        lines.append(["Total", str(sum(int(row[1]) for row in body)), *[""] * (len(header) - 2)])
    if chance.random() < 0.3:
        lines += [*[[]] * chance.randrange(2), [chance.choice(["Page 1 of 2", "Source: the yard's book"])]]
    return lines


def written(chance, lines, width):
    if chance.random() < 0.1:
        return workbook(Data=[[cell or None for cell in row] for row in lines]), "a.xlsx"
    out, pad = io.StringIO(), chance.random() < 0.5
    writer = csv.writer(out, delimiter=chance.choice(",;\t|"), lineterminator=chance.choice(["\n", "\r\n"]))
    writer.writerows(row + [""] * (width - len(row)) * pad for row in lines)
    return out.getvalue(), "a.csv"


@pytest.mark.parametrize("seed", range(4))
def test_any_layout_gives_the_rows_at_once_or_with_the_proposal(monkeypatch, seed):
    chance = random.Random(seed)
    for _ in range(100):
        monkeypatch.setattr(text, "BLOCK_BYTES", chance.choice([200, 1 << 20]))
        header, body = random_table(chance)
        lines = dressed(chance, header, body)
        content, name = written(chance, lines, len(header))
        try:
            found = rows(content, name)
        except BadFile:
            assert lines != [header, *body], "a clean file was refused"
            found = cured(content, name)[1]
        assert [list(filter(None, row)) for row in found] == [list(filter(None, row)) for row in body], lines


def test_a_longer_file_starts_with_the_same_rows():
    chance = random.Random(5)
    for _ in range(40):
        header, body = random_table(chance)
        lines = [";".join(row) + "\n" for row in [header, *body]]
        cut = chance.randint(1, len(lines))
        assert rows("".join(lines[:cut])) == rows("".join(lines))[: cut - 1]


def test_nothing_but_headers_is_refused_early():
    assert "again and again" in reason(HEADER * 20_000)
