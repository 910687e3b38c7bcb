import json
from pathlib import Path

import pytest

from dropflow.cli import main
from dropflow.formats import text
from dropflow.settings import FeedSettings, load_settings


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options):
        Path("in.csv").write_text(content, encoding="utf-8")
        return main(["check", "in.csv", *options]), *capsys.readouterr()

    return run


@pytest.fixture
def propose(check):
    def run(content, *options):
        status, proposal, _ = check(content, "--propose", *options)
        Path("proposed.yaml").write_text(proposal, encoding="utf-8")
        assert status == check(content, "--settings", "proposed.yaml")[0] == 0
        return load_settings(Path("proposed.yaml")), proposal

    return run


def test_rows_are_json_lines(check):
    assert check("Zip,City\n007,Köln\n8,\n") == (
        0,
        '{"zip": "007", "city": "Köln"}\n{"zip": "8", "city": null}\n',
        "",
    )


def test_a_late_fault_prints_no_rows(check, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 32)
    status, out, err = check("a,b\n" + "1,2\n" * 50 + "1,2,3\n")
    assert (status, out) == (1, "")
    assert "Line 52" in err


def test_a_feed_s_settings_apply(check):
    assert "defaults apply" in check("n;m\n1,5;x\n", "--feed", "orders")[2]
    Path("config/feeds").mkdir(parents=True)
    Path("config/feeds/orders.yaml").write_text('types: {n: numeric}\ndecimal_mark: ","')
    assert json.loads(check("n;m\n1,5;x\n", "--feed", "orders")[1]) == {"n": "1.5", "m": "x"}


def test_rows_are_shown_as_the_settings_shape_them(check):
    Path("given.yaml").write_text("name_columns: '{part}.csv'\ndrop: card\nrename: {N: number}")
    assert check("N,card\n1,4929\n", "--settings", "given.yaml")[1] == '{"number": "1", "part": "in"}\n'
    assert "card:" not in check("N,card\n1,4929\n", "--settings", "given.yaml", "--propose")[1]


def test_missing_files_are_named(check, capsys):
    assert check("a\n1\n", "--settings", "nowhere.yaml") == (
        1,
        "",
        "There is no settings file nowhere.yaml.\n",
    )
    assert main(["check", "nowhere.csv"]) == 1
    assert "nowhere.csv" in capsys.readouterr().err


def test_a_proposal_types_only_what_loses_nothing(propose):
    settings, _ = propose(
        "zip;n;price;ok;day;at;doc;none\n"
        "00501;1;1,50;yes;31.01.2026;2026-01-31 10:00;[1];\n"
        "10001;2;2;no;01.02.2026;2026-02-01;{};\n"
    )
    types = {"n": "integer", "price": "numeric", "ok": "boolean", "day": "date", "at": "timestamp"}
    assert settings == FeedSettings(types=types | {"doc": "json"}, decimal_mark=",", date_format="%d.%m.%Y")


def test_a_proposal_leaves_doubts_to_the_user(propose):
    settings, proposal = propose("day;n\n03/04/2026;1,234\n")
    assert settings == FeedSettings()
    assert '"%d/%m/%Y" or "%m/%d/%Y"' in proposal
    assert '"." or ","' in proposal


def test_a_proposal_has_one_decimal_mark(propose):
    assert propose("a;b\n1.5;1,5\n")[0] == FeedSettings(types={"b": "numeric"}, decimal_mark=",")


def test_a_proposal_keeps_the_settings_given(propose):
    Path("given.yaml").write_text("mode: merge\nkey: id\nseparator: tab\ntypes: {id: text}")
    settings, _ = propose("id\tn\n1\t2.5\n", "--settings", "given.yaml")
    assert settings == FeedSettings(
        mode="merge", key=("id",), types={"id": "text", "n": "numeric"}, separator="\t"
    )


def test_what_was_left_out_is_said(check):
    status, out, err = check("item,n\na,1\nb,2\nTotal,3\n")
    assert (status, out.count("\n"), err) == (0, 2, "Left out totals: line 4, 'Total, 3'.\n")


def test_a_repeated_key_is_refused_as_loading_would(check):
    Path("given.yaml").write_text("mode: merge\nkey: id\ntypes: {id: numeric}")
    status, out, err = check("id,v\n1.0,a\n\n2,b\n1.00,c\n2,d\n", "--settings", "given.yaml")
    assert (status, out) == (1, "")
    assert err.startswith("Line 5: data rows 1 and 3 have the same key (id = '1.00')")
    assert "Likewise line 6" in err


def test_a_proposal_for_a_refused_file_adds_each_cure_and_says_why(propose):
    Path("given.yaml").write_text('mode: replace\ntypes: {"Sum %": numeric}')
    settings, proposal = propose("id~Sum %\n1~NA\n2~1,5\n", "--settings", "given.yaml")
    types = {"sum": "numeric", "id": "integer"}
    assert settings == FeedSettings(
        mode="replace", separator="~", null_values="NA", decimal_mark=",", types=types
    )
    assert "# null_values: Line 2" in proposal
    assert "Sum %: numeric" in proposal


def test_a_proposal_never_guesses_and_says_what_is_left(check):
    Path("given.yaml").write_text("types: {day: date}")
    status, out, err = check("id,day\n1,03/04/2026\n", "--settings", "given.yaml", "--propose")
    assert status == 1
    assert '"%d/%m/%Y" or' in out
    assert "\ndate_format" not in out
    assert "Line 2, column day" in err
