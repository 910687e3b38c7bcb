import gzip

import pytest

from dropflow.formats import limits, read_parts, text
from dropflow.settings import FeedSettings
from tests.unit.formats.reading import cured, opened, read, reason, rows

CLEAN = (["sku", "qty", "site"], [["007", "4", "Köln"], ["B2", None, "NA"]])
BODY = "sku,qty,site\n007,4,Köln\nB2,,NA\n"


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        BODY.rstrip(),
        BODY.replace("\n", "\r\n"),
        BODY.replace("\n", "\r"),
        BODY.replace("\n", "\r\r\n"),
        BODY.replace("\n", "\n,,\n \n"),
        BODY.replace("\n", ",\n"),
        "sku,qty,site\n007,4,Köln,\nB2,,NA,\n",
        BODY.replace("site", "site,"),
        BODY.replace(",", ", "),
        '"sku", "qty", "site"\n"007", "4", "Köln"\n"B2", "", "NA"\n',
        BODY.replace(",", ";"),
        BODY.replace(",", "\t"),
        BODY.replace(",", "|"),
        "sep=:\r\n" + BODY.replace(",", ":"),
        "\n\n" + BODY,
        "Stock\n\n" + BODY,
        "Stock report\n" + BODY,
        "Stock,,\n" + BODY,
        "Stock,,\nMay 2026,,\n,,\n" + BODY,
        "Stock, May\n\n" + BODY,
        "Stock\nPrinted,3 May\n\n" + BODY,
        "Stock, May\n" + BODY.replace(",", ";"),
        BODY.encode("utf-8-sig"),
        BODY.encode("utf-16"),
        ("\ufeff" + BODY).encode("utf-16-be"),
        gzip.compress(BODY.encode(), mtime=0),
    ],
)
def test_untidy_files_give_the_clean_result(content):
    assert read(content) == CLEAN


@pytest.mark.parametrize("name", ["A.CSV", "a.Csv.GZ", "a.txt", "a", "a.csv.1", "a.20260131", "{{ 1 }}.csv"])
def test_names_that_mean_delimited_text(name):
    assert read(BODY, name) == CLEAN


def test_other_kinds_of_file_are_named_as_such():
    assert "'.xml' is not read" in reason("<a/>", "a.xml")
    assert "old Excel workbook" in reason(b"\xd0\xcf\x11\xe0\0", "a.csv")
    assert "zip archive" in reason(b"PK\x03\x04", "a.csv")
    assert read(BODY, "a.export", separator=",") == CLEAN


def test_cells_are_kept_as_written():
    content = 'a,b\n x ,5" nail\n\\N,NULL\n"1\r\n2","say ""hi"""\n'
    assert rows(content) == [[" x ", '5" nail'], ["\\N", "NULL"], ["1\r\n2", 'say "hi"']]


def test_a_header_alone_is_a_table_of_no_rows():
    assert read("a,b") == read("a,b\n") == read("Stock\n\na,b\n") == (["a", "b"], [])


def test_unnamed_columns_are_kept_if_they_hold_something():
    assert read(",a,\n0,x,\n1,y,\n") == (["column_1", "a"], [["0", "x"], ["1", "y"]])
    assert read(",a\n0,x\n") == (["column_1", "a"], [["0", "x"]])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", ["no header"]),
        ("a,b\n1,2\n3,4,5\n", ["Line 3", "3 fields", "has 2", "'5'"]),
        ("a,b\n1,\n3,4,\n", ["Line 3", "3 fields"]),
        ("a;b\n1\n\nx,y\n", ["Line 2", "1 field"]),
        ("a,b\n1,2,3\n4,5,6\n", ["Line 2", "`header_row`"]),
        ("a,b\n1,2\n\nx,y,z\n3,4,5\n", ["Line 1", "line 4", "`header_row`"]),
        ('a,b\r"1\r2",3\r4\r', ["Line 4", "1 field", "'b'", "allow_short_rows"]),
        ('a,b\n1,2\n3,"cut', ["line 3", "unclosed quote"]),
        ('a,b\n1,"open\n2,x\n3,y\n', ["line 2", "unclosed quote"]),
        ('a,b\n1,"open\n2,"shut"\n', ["Line 3", "after a closing quote", "line 2"]),
        ('a,b\n1,"x"y\n', ["Line 2", "after a closing quote"]),
        ("a,b\n1,x\0y\n", ["Line 2", "NUL"]),
        ("a,b\r\n1,2\r\n3,é\r\n".encode("cp1252"), ["Line 3", "not UTF-8", "0xE9", "`encoding`"]),
        ("a,b\n1,é".encode()[:-1], ["Line 2", "not UTF-8"]),
        ("a,b\n1,2\n".encode("utf-16-le"), ["utf-16-le"]),
        (gzip.compress(BODY.encode(), mtime=0)[:-9], ["gzip", "cut short"]),
        (gzip.compress(BODY.encode(), mtime=0)[:-8] + bytes(8), ["gzip", "damaged"]),
        ("item;price, EUR\nnail;1,50\n", ["comma", "semicolon", "`separator`"]),
        ("name\nHart, Zoe\nLi, Bo\n", ["header_row: 2", "separator: none"]),
        ("amount\n1,50\n2,75\n", ["separator: none"]),
        ("Item,,Place\n" + BODY, ["Line 2", "`header_row: 2`"]),
        ("Stock,\nbolt,red\nnut,blue\n", ["Line 1", "`header_row`"]),
    ],
)
def test_the_reason_says_where_and_what_to_do(content, said):
    message = reason(content)
    assert all(part in message for part in said), message


def test_settings_settle_each_doubt():
    assert rows("item;price, EUR\nnail;1,50\n", separator=";") == [["nail", "1,50"]]
    assert rows("item\tprice, EUR\nnail\t1,50\n", "a.tsv") == [["nail", "1,50"]]
    assert rows("name\nHart, Zoe\n", separator="none") == [["Hart, Zoe"]]
    assert read("Item,,Place\n" + BODY, header_row=2) == CLEAN
    assert read(BODY.encode("cp1252"), encoding="cp1252") == CLEAN
    assert read(BODY.encode("utf-8-sig"), encoding="cp1252") == CLEAN
    assert rows("a,b\n1\n", allow_short_rows=True) == [["1", None]]


def test_one_column_may_hold_separators():
    assert rows('note\nplain\nx, y\na;b\n"q,r"\n\nlast\n') == [
        ["plain"],
        ["x, y"],
        ["a;b"],
        ["q,r"],
        ["last"],
    ]


@pytest.mark.parametrize("fault", ["1,2,3", '1,"x"y', "1,\0", "1,\udcff", "one,2", ",2"])
def test_lines_are_counted_across_blocks(monkeypatch, fault):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    content = "a,b\r\n" + '1,"é\r\né"\r\n\r\n,\r\n' * 50 + fault + "\r\n1,2\r\n"
    message = reason(content.encode(errors="surrogateescape"), types={"a": "integer"}, required=("a",))
    assert message.startswith("Line 202"), message


def test_a_cell_may_span_many_blocks():
    cell = "line, of text\n" * 250_000
    assert rows(f'a,b\n1,"{cell}"\n2,x\n') == [["1", cell], ["2", "x"]]


def test_limits(monkeypatch):
    widest = ",".join(f"c{number}" for number in range(limits.MAX_COLUMNS))
    assert len(read(widest)[0]) == limits.MAX_COLUMNS
    assert "limit is 1,500" in reason(widest + ",more")
    assert "header does not end" in reason("x" * 2 * text.BLOCK_BYTES)
    assert "Line 3, column b" in reason("a,b\n1,2\n3," + "x" * (limits.MAX_CELL_BYTES + 1))
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 2 * limits.MIB)
    assert "line 2 is longer" in reason('a,b\n1,"' + "x" * 5 * limits.MIB)
    monkeypatch.setattr(limits, "UNPACK_ALLOWANCE", limits.MIB)
    assert "unpacks to more" in reason(gzip.compress(b"a,b\n" + b"1,2\n" * limits.MIB))


@pytest.mark.parametrize(
    ("content", "name", "cell"),
    [
        ('n\tsize\n1\t"\n2\t"\n', "a.tsv", '"'),
        ('n|size\n1|"\n2|"\n', "a.txt", '"'),
        ('n\tsize\n1\t"Big" one\n2\t"Big" one\n', "a.tsv", '"Big" one'),
        ('n,size\n1,"5\\" nail"\n2,"5\\" nail"\n', "a.csv", '5" nail'),
        ("n,size\n1,big\\, red\n2,big\\, red\n", "a.csv", "big, red"),
        ("'n','size'\n1,'it''s, big'\n2,'it''s, big'\n", "a.csv", "it's, big"),
    ],
)
def test_other_quoting_is_asked_about_and_can_be_set(content, name, cell):
    assert cured(content, name) == (["n", "size"], [["1", cell], ["2", cell]])


def test_a_quote_swallows_no_rows_far_down_a_tsv():
    content = "n\tsize\n" + "1\tbig\n" * 9000 + '2\t"tall\n3\t5"\n'
    assert "Line 9002 opens a quote" in reason(content, "a.tsv")
    assert rows(content, "a.tsv", quote="double")[-1] == ["2", "tall\n3\t5"]


def test_backslash_escapes():
    content = "n\tv\n1\ta\\tb\\nc\\\\d\\\te\n2\t\\N\n3\tx\\ny"
    found = rows(content, "a.tsv", escape="backslash", null_values="\\N")
    assert found == [["1", "a\tb\nc\\d\te"], ["2", None], ["3", "x\ny"]]


def test_what_programs_add_is_taken_off():
    assert rows('n,zip\n1,="007"\n2,"=""008"""\n3,=""\n4,=A1\n') == [
        ["1", "007"],
        ["2", "008"],
        ["3", None],
        ["4", "=A1"],
    ]
    assert rows("a,b\n1,2,\n3,4\n5,6,,\n \t, \n\x1a") == [["1", "2"], ["3", "4"], ["5", "6"]]
    assert rows('n,v\n1,="=1+""1"""\n2,="a"&"b"\n') == [["1", '=1+"1"'], ["2", '="a"&"b"']]
    assert rows("note\na\x1fb\n") == [["a\x1fb"]]


def test_a_legacy_encoding_does_not_garble_utf8():
    assert "is UTF-8" in reason(BODY, encoding="cp1252")
    assert "is UTF-8" in reason("a,b\n1,2\n", encoding="utf-16-le")
    assert cured(BODY, encoding="cp1252") == CLEAN
    for encoding in ("utf-8", "cp1252"):
        assert read(BODY.encode(encoding), encoding=["cp1252", "utf-8"]) == CLEAN


def test_a_list_of_encodings_goes_by_the_whole_file(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    content = ("a,b\n" + "1,x\n" * 100 + "2,é\n").encode("cp1252")
    assert rows(content, encoding=["utf-8", "cp1252"])[-1] == ["2", "é"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Müller à Genève"),
        ("cp1251", "Сегодня на склад привезли новые товары из другого города"),
        ("shift_jis", "本日は新しい商品が倉庫に届きました。ご確認ください。"),
        ("utf-16-le", "plain words"),
    ],
)
def test_an_encoding_is_proposed_but_never_applied_unasked(encoding, words):
    assert cured(f"id,note\n1,{words}\n2,{words}\n".encode(encoding))[1] == [["1", words], ["2", words]]


def test_all_faults_come_in_one_reason_in_line_order(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 32)
    content = "id,qty,day\n1,2,never\n2,x,\n3,4,,5\n" + "4,y,\n" * 10 + ',1,\n5,1,"open'
    lines = reason(content, types={"qty": "integer", "day": "date"}, required="id").splitlines()
    assert [line[:7] for line in lines] == ["Line 2,", "Line 3,", "Line 4 ", "Line 15", "The row"]
    assert lines[1].endswith("Likewise line 5, line 6, line 7, line 8 and 6 more.")


def test_the_faults_of_a_hopeless_file_are_capped():
    message = reason("id,qty\n" + "1,2\n" * 50 + "1,x\n" * 50_000, types={"qty": "integer"})
    assert "Reading stopped after 1,000 faults" in message
    assert len(message) < 500


def test_the_first_part_needs_only_the_start():
    file = opened("id,qty\n" + "1,2\n" * 2_000_000)
    next(read_parts(file, "a.csv", FeedSettings()))
    assert file.tell() <= 2 * text.BLOCK_BYTES
