"""What holds for every format: cells come back equal, damage is a bad file, a failing disk is not."""

import csv
import errno
import gzip
import io
import json
import random
import re
from collections import ChainMap
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.formats import files
from dropflow.errors import BadFile
from dropflow.formats import read_parts, text
from dropflow.formats.proposal import propose_settings
from dropflow.settings import FeedSettings
from tests.unit.formats.reading import parquet, parts, read, rows, unzipped, workbook, zipped

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=12, phases=[Phase.generate])
ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
AWKWARD_TEXT = st.text(',;\t|"\r\n \\.N0é\ufeff', max_size=6)
XML_TEXT = st.text("ab 0.,<&\"'\né長😀", max_size=6).map(lambda cell: cell if cell.strip() else "")


def tables(cells=ANY_TEXT | AWKWARD_TEXT, min_width=1):
    def of_width(width):
        header = st.just([f"c{position}" for position in range(width)])
        return st.tuples(header, st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1))

    return st.integers(min_width, 4).flatmap(of_width)


def loaded(header, body, has_lines=True):
    """In text and sheets, a row of nothing but spaces is blank."""
    kept = [row for row in body if ("".join(row).strip() if has_lines else any(row))]
    return header, [[cell or None for cell in row] for row in kept]


def delimited(header, body, separator=",", line_end="\n", quote_all=False):
    def written(cell):
        needs_quotes = quote_all or cell.startswith('"') or set(cell) & {separator, "\r", "\n"}
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    return "".join(separator.join(map(written, row)) + line_end for row in [header, *body])


def objects(header, body):
    return [dict(zip(header, row, strict=True)) for row in body]


WRITERS = {
    "a.csv.gz": lambda *table: gzip.compress(delimited(*table, quote_all=True).encode(), mtime=0),
    "a.json": lambda *table: json.dumps(objects(*table), indent=1, ensure_ascii=False).encode(),
    "a.jsonl": lambda *table: "\n".join(map(json.dumps, objects(*table))).encode(),
    "a.parquet": lambda *table: parquet(pa.Table.from_pylist(objects(*table)), row_group_size=2),
    "a.xlsx": lambda header, body: workbook(Data=[header, *body]),
}
# Random cells may look like anything, so these settings leave no doubt.
AS_WRITTEN = {"header_row": 1, "header_rows": 1, "footer_rows": 0, "quote": "double"}
SMALL = (["id", "note"], [["1", "x"], ["2", "y"]])


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@seeded
@given(
    table=tables(min_width=2),
    quote_all=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block_bytes=st.integers(48, 200),
)
def test_every_dialect_reads_back(separator, line_end, table, quote_all, encoding, block_bytes):
    content = delimited(*table, separator, line_end, quote_all).encode(encoding)
    with mock.patch.object(text, "BLOCK_BYTES", block_bytes):
        assert read(content, **AS_WRITTEN) == loaded(*table)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(data=st.data())
def test_every_format_reads_back(name, data):
    table = data.draw(tables(XML_TEXT) if name == "a.xlsx" else tables())
    with mock.patch.object(text, "BLOCK_BYTES", 32):
        assert read(WRITERS[name](*table), name, **AS_WRITTEN) == loaded(
            *table, name in ("a.csv.gz", "a.xlsx")
        )


def test_the_fast_parser_accepts_only_what_the_strict_one_does():
    chance = random.Random(1)
    for _ in range(1500):
        body = "".join(chance.choices(["x", ",", '"', '"', "\n", "\r", "x,x\n"], k=chance.randrange(12)))
        try:
            strict = [row for row in csv.reader(io.StringIO(body, newline=""), strict=True) if any(row)]
        except csv.Error:
            strict = None
        content = "a,b\n1,2\n" + body
        if strict and any(len(row) > 2 and not "".join(row[2:]).strip() for row in strict):
            continue  # a separator at the end of a row has a test of its own
        if strict is None or any(len(row) != 2 and "".join(row).strip() for row in strict):
            with pytest.raises(BadFile):
                read(content, **AS_WRITTEN)
        else:
            assert rows(content, **AS_WRITTEN)[1:] == loaded([], [row for row in strict if len(row) == 2])[1]


@pytest.mark.parametrize("name", WRITERS)
def test_damage_never_escapes_as_another_error(name):
    whole, chance, refused = WRITERS[name](*SMALL), random.Random(2), 0
    for _ in range(60):
        place = chance.randrange(len(whole))
        rest = chance.choice([b"", chance.randbytes(2) + whole[place + 2 :]])
        try:
            read(whole[:place] + rest, name)
        except BadFile:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("name", WRITERS)
def test_a_failing_disk_is_not_a_bad_file(name):
    class Failing(io.BytesIO):
        reads = 0

        def read(self, size=-1):
            self.reads += 1
            if self.reads > 1:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    file = Failing(WRITERS[name](*SMALL))
    with pytest.raises(OSError, match="Input/output"):
        list(next(read_parts(file, name, FeedSettings())).batches)


def mutated(chance, content):
    """With a slip such as an editor, a transfer or a careless program makes."""
    at, other = sorted(chance.randrange(len(content) + 1) for _ in range(2))
    slips = [
        b"",
        b'"',
        b"\n",
        b",",
        b"-",
        b"0",
        b"99999999999",
        b"e",
        b" ",
        b"\\",
        b"\xff",
        b"[",
        b"<",
        b"Total",
    ]
    return chance.choice(
        [
            content[:at] + chance.choice(slips) + content[at + chance.randrange(3) :],
            content[:at] + chance.randbytes(1) + content[at + 1 :],
            content[:at] + content[other:],
            content[:other] + content[at:],
        ]
    )


@pytest.mark.parametrize("name", files.WRITERS)
def test_a_mutated_ordinary_file_raises_nothing_but_bad_file(tmp_path, name, tries=100, seed=6):
    files.WRITERS[name](tmp_path / name, 4)
    whole, chance, refused = (tmp_path / name).read_bytes(), random.Random(seed), 0
    types = {"id": "integer", "amount": "numeric", "ordered_on": "date", "at": "timestamp"}
    typed = {"types": types, "decimal_mark": ".", "date_format": "%d/%m/%Y"}
    for _ in range(tries):
        if whole.startswith(b"PK") and chance.random() < 0.8:  # within a part, so that the checksums hold
            members = unzipped(whole)
            member = chance.choice([*members, max(members, key=lambda each: len(members[each]))])
            content = zipped(members | {member: mutated(chance, members[member])})
        else:
            content = mutated(chance, whole)
        try:
            parts(content, name, **chance.choice([{}, typed]))
        except BadFile:
            refused += 1
    assert refused > tries // 10


UNTIDY = [
    'Stock\n\n"id","name",sum\n1,"a, ""b""",2.5\n# x\n2,="007",(3)\nTotal,,-0.5\nPage 1 of 1\n',
    'id\tIn\t\n\tam\tpm\r\n1\t"\t\\N\r\n\r\nid\tname\n',
    "ID   SUM\n--   ---\n1    $10\n2    5%\n",
    "'id';'day'\n1;'4 Sept 26'\n2;31.12.99\n",
]
SOME_SETTINGS = [
    *({"separator": each} for each in ("space", "none", "tab", "'")),
    *({"header_rows": count} for count in (0, 2)),
    *(
        {"header_row": 2},
        {"footer_rows": 2},
        {"columns": ["id", "b"]},
        {"skip_rows": "#*"},
        {"quote": "none"},
    ),
    *({"quote": "single"}, {"escape": "backslash"}, {"allow_short_rows": True}, {"max_bad_rows": 2}),
    *({"types": {"sum": "numeric", "day": "date"}}, {"decimal_mark": ","}, {"key": "id"}),
]


def test_a_mutated_untidy_file_raises_nothing_but_bad_file_under_any_settings(tries=1000, seed=7):
    chance, loaded = random.Random(seed), 0
    for _ in range(tries):
        content = mutated(chance, mutated(chance, chance.choice(UNTIDY).encode()))
        stated = dict(ChainMap(*chance.sample(SOME_SETTINGS, chance.randrange(4))))
        name = "a.csv"
        if chance.random() < 0.05:
            lines = re.sub(r"[^ -~\n]", ",", content.decode("latin-1")).splitlines()
            content, name = workbook(Data=[line.split(",") for line in lines]), "a.xlsx"
        loaded += not propose_settings(io.BytesIO(content), name, FeedSettings(**stated)).fault
    assert loaded > tries // 10
