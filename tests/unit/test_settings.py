from dataclasses import fields

import pytest

from dropflow.errors import SettingsError
from dropflow.settings import FeedSettings, load_settings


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
    assert all(field.name in str(refusal.value) for field in fields(FeedSettings))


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
