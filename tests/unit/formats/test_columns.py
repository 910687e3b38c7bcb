import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.formats.columns import column_names
from dropflow.settings import column_name

headings = st.text() | st.text("aA _%2é", max_size=4) | st.text("ab", max_size=2).map(("長" * 21).__add__)


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        (" Unit Price (€) ", "unit_price"),
        ("OrderID", "orderid"),
        ("Gro\u0308ße", "größe"),
        ("नाम", "नाम"),
        ("#", "number_sign"),
        ("_load_id", "load_id"),
        ("_row", "row"),
        ("XMIN", "xmin_"),
        ("", "column_1"),
    ],
)
def test_names(heading, name):
    assert column_names([heading]) == [name]


def test_the_plainest_spelling_keeps_a_contested_name():
    marked, plain = column_names(["Growth %", "Growth"])
    assert plain == "growth"
    assert column_names(["GROWTH", "GROWTH %"]) == [plain, marked]


def test_repeats_are_numbered_around_names_in_the_file():
    assert column_names(["a", "a", "a_2", "", "column_4"]) == ["a", "a_3", "a_2", "column_4_2", "column_4"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(headings, max_size=8))
def test_names_are_distinct_fit_postgres_and_can_be_written_in_settings(header):
    names = column_names(header)
    assert len(set(names)) == len(header)
    for name in names:
        assert 0 < len(name.encode()) <= 63
        assert not name.startswith("_")
        assert column_name(name) == name


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(headings.filter(column_name), max_size=8, unique_by=str.strip))
def test_names_do_not_depend_on_order(header):
    assert column_names(header[::-1]) == column_names(header)[::-1]
