import pytest

from dropflow.errors import SettingsError
from dropflow.settings import parse_settings
from dropflow.settings.editing import checked_edit, with_changes

KEPT = '# The shops\nrequired: [No, "010"]  # both\ntypes:\n  no: text  # not a boolean\n'


@pytest.mark.parametrize("text", ["", "# only a comment", KEPT])
def test_a_change_keeps_every_comment_and_value(text):
    changed = with_changes(
        text, {"encoding": "windows-1252", "skip_rows": ["Page * of *"], "null_values": ["null"]}
    )
    assert changed.startswith(text)
    added = {"encoding": "windows-1252", "skip_rows": ("Page * of *",), "null_values": ("null",)}
    assert parse_settings(changed, "x") == parse_settings(text, "x").but(**added)


def test_a_key_that_is_the_files_alone_may_stay_and_may_not_go():
    old = "after_load: SELECT 1\n"
    assert checked_edit(old, old + "mode: replace").mode == "replace"
    for before in (old, old + "mdoe: broken"):
        with pytest.raises(SettingsError):
            checked_edit(before, "mode: replace")
    assert checked_edit("mdoe: broken", "mode: replace").mode == "replace"
