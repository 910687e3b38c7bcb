import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from dropflow.errors import SettingsError
from dropflow.settings import FeedSettings, as_written, load_settings
from dropflow.settings.schema import schema_text


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "orders.yaml").write_text(text, encoding="utf-8")
        return load_settings(tmp_path / "orders.yaml")

    return write_and_load


def test_no_file_or_an_empty_one_gives_the_defaults(tmp_path, load):
    assert load_settings(tmp_path / "orders.yaml") == load("# nothing\n") == load("sheet:") == FeedSettings()


def test_values_are_parsed_and_column_names_normalised(load):
    text = """
        mode: Merge
        key: Order No
        required: [No, "010"]
        types: {Unit Price: Numeric}
        separator: tab
        sheet: 2026
        allow_short_rows: yes
        settle_seconds: 0.5
        keep_archive_days: 30
        done_marker: .done
        timezone: Europe/Paris
    """
    assert load(text) == FeedSettings(
        mode="merge",
        key=("order_no",),
        required=("no", "010"),
        types={"unit_price": "numeric"},
        separator="\t",
        sheet="2026",
        allow_short_rows=True,
        settle_seconds=0.5,
        keep_archive_days=30,
        done_marker=".done",
        timezone="Europe/Paris",
    )


def test_a_typo_names_every_valid_key(load):
    with pytest.raises(SettingsError, match=r"orders\.yaml: `mdoe`") as refusal:
        load("mdoe: merge")
    assert all(key in str(refusal.value) for key in FeedSettings.model_fields)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- mode", "key: value"),
        ("pattern: *.csv", "needs quotes"),
        ("mode: append\nmode: replace", "twice"),
        ("mode: upsert", "'append', 'replace', 'merge'"),
        ("mode: merge", "needs `key`"),
        ("key: id", "mode: merge"),
        ("types: {a: int}", "'integer'"),
        ("types: [a]", "column: type"),
        ("types: {a: date, A: text}", "once"),
        ("date_format: DD/MM/YYYY", "%d/%m/%Y"),
        ('date_format: "%d/%d/%Y"', "%d/%m/%Y"),
        ("timezone: Paris", "Europe/Paris"),
        ("encoding: ansi-ish", "windows-1252"),
        ("separator: '::'", "one punctuation"),
        ("header_row: 0", "1 or more"),
        ("settle_seconds: -1", "0 or more"),
        ("sheet: [a, b]", "one value"),
        ("pattern: in/a.csv", "no /"),
        ("done_marker: true", ".done"),
        ("encoding: []", "windows-1252"),
        ("quote: curly", "'single'"),
        ("sheet: a\nsheets: [b]", "Keep one"),
        ("columns: [a]\nheader_rows: 1", "no header"),
        ("header_row: 0\ntimezone: Paris", "1 or more"),
        pytest.param("key: " + "[" * 50_000, "nested deeper", id="deep"),
        pytest.param("# x\n" * 100_000, "longer than", id="long"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)),
            "aliases",
            id="aliases",
        ),
    ],
)
def test_a_wrong_value_says_what_is_expected(load, text, said):
    with pytest.raises(SettingsError) as refusal:
        load(text)
    assert said in str(refusal.value)


def test_a_yml_file_is_not_ignored(tmp_path):
    (tmp_path / "orders.yml").write_text("mode: replace")
    with pytest.raises(SettingsError, match=r"Rename it to orders\.yaml"):
        load_settings(tmp_path / "orders.yaml")


def test_an_unreadable_file_is_a_settings_error(tmp_path):
    (tmp_path / "orders.yaml").mkdir()
    with pytest.raises(SettingsError, match="cannot be read"):
        load_settings(tmp_path / "orders.yaml")


def test_a_column_keeps_its_spelling(load):
    settings = load('mode: merge\nkey: "Order #"\ntypes: {Growth: integer, "Growth %": numeric}')
    assert settings.key == ("order",)
    assert [as_written(name) for name in (*settings.key, *settings.types)] == [
        "Order #",
        "Growth",
        "Growth %",
    ]


def test_what_the_ledger_stores_is_only_what_was_stated(load):
    settings = load("mode: merge\nkey: ID\nencoding: [cp1252]\ntimezone: UTC\npattern: a*")
    assert settings.for_reading() == {"key": ["id"], "encoding": "cp1252"}


def test_the_schema_file_is_the_model_s():
    path = Path(__file__).parents[2] / "config/feed-settings.schema.json"
    assert path.read_text() == schema_text(), f"Run: python -m dropflow.settings.schema > {path}"


def test_the_schema_tells_right_from_wrong():
    editor = jsonschema.Draft202012Validator(json.loads(schema_text()))
    assert editor.is_valid(yaml.safe_load("{mode: merge, key: id, sheet: 2026, encoding: [utf-8, cp1252]}"))
    for wrong in ("mdoe: merge", "mode: upsert", "types: {a: int}", "header_row: 0"):
        assert not editor.is_valid(yaml.safe_load(wrong))
