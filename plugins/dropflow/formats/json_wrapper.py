"""Where the rows are in a JSON file that is a single object."""

import re
from collections.abc import Iterator

from dropflow.errors import BadFile
from dropflow.formats.faults import Refusal
from dropflow.formats.json_scanner import Listed, Outline, Scanner
from dropflow.formats.raw import shown
from dropflow.formats.text import TextFile
from dropflow.settings import FeedSettings
from dropflow.settings.reading import WHOLE_OBJECT

_ROW_KEYS = re.compile(r"(?i)data|items|results?|rows|records|values?|entries|features|hits")
_ERROR_KEYS = {"error", "errors", "error_description", "errormessage", "errorcode", "fault"}
_STATUS_KEYS = {"message", "detail", "status", "statuscode", "code", "success", "ok", "path", "timestamp"}
_AS_ONE_ROW = f'If the object is one row, set `rows_at: "{WHOLE_OBJECT}"`.'


def find_rows(text: TextFile, settings: FeedSettings, *, is_lines: bool) -> list[str]:
    """The keys that lead to the array of rows, none if the outermost objects are the rows.

    :param is_lines: whether the file's name says JSON Lines, where one object alone is usually one row.
    """
    if settings.rows_at:
        return [] if settings.rows_at == WHOLE_OBJECT else settings.rows_at.split(".")
    scanner = Scanner(text)
    outline = scanner.outline()
    if not outline:
        return []
    is_alone = scanner.is_at_end()
    if is_alone:
        _refuse_error(outline)
    arrays = dict(_arrays_of_rows(outline, ()))
    if not is_alone or (is_lines and len(outline) > 1):
        # A row may well hold a list of objects, such as an order's lines. A page of results has no id.
        is_page = not any(re.search(r"(?i)(?:^|_)id$", key) for key in outline) and len(arrays) == 1
        if not (
            is_page and all(found.length and _ROW_KEYS.fullmatch(path[-1]) for path, found in arrays.items())
        ):
            return []
    if not arrays:
        _refuse_columns(outline)
        return []
    path = max(arrays, key=lambda each: (bool(_ROW_KEYS.fullmatch(each[-1])), arrays[each].length))
    if is_alone and not is_lines and _holds_only(outline, path):
        return list(path)
    where = ".".join(path)
    raise Refusal(
        f"The rows seem to be under the key {shown(where)}, beside other values, which would be left out. "
        f"Set `rows_at: {where}` for the feed if they are. {_AS_ONE_ROW}",
        {"rows_at": where},
    )


def _arrays_of_rows(outline: Outline, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Listed]]:
    for key, value in outline.items():
        if isinstance(value, dict):
            yield from _arrays_of_rows(value, (*above, key))
        elif isinstance(value, Listed):
            may_be_empty = len(outline) == 1 or _ROW_KEYS.fullmatch(key)
            if value.kinds == {dict} or (not value.length and may_be_empty):
                yield (*above, key), value


def _holds_only(outline: Outline, path: tuple[str, ...]) -> bool:
    return len(outline) == 1 and (len(path) == 1 or _holds_only(outline[path[0]], path[1:]))


def _refuse_error(outline: Outline) -> None:
    keys = {key.lower() for key in outline}
    errors = [value for key, value in outline.items() if key.lower() in _ERROR_KEYS]
    has_error = any(value.length if isinstance(value, Listed) else value for value in errors)
    is_message = keys & {"message", "detail"} and keys <= {"message", "detail", "documentation_url"}
    has_status = any(re.fullmatch(r"[45]\d\d|error|fail(?:ed)?", str(value)) for value in outline.values())
    if is_message or (
        keys <= _ERROR_KEYS | _STATUS_KEYS and (has_error or (has_status and "message" in keys))
    ):
        raise BadFile(
            "The file looks like a server's error, not like rows: its keys are "
            f"{', '.join(map(shown, outline))}. Fetch it again. {_AS_ONE_ROW}"
        )


def _refuse_columns(outline: Outline) -> None:
    """Tables in other shapes, as pandas writes them: by column, by index, or as arrays of cells."""
    values = list(outline.values())
    by_key = all(isinstance(each, dict) and each and each.keys() == values[0].keys() for each in values)
    by_column = all(isinstance(each, Listed) and each.length == values[0].length for each in values)
    is_numbered = by_key and all(map(str.isdigit, values[0]))
    has_grid = any(
        isinstance(value, Listed) and value.kinds == {list} and _ROW_KEYS.fullmatch(key)
        for key, value in outline.items()
    )
    if has_grid or is_numbered or (len(values) > 1 and (by_key or by_column)):
        raise BadFile(
            "The file is one object that seems to hold a table by column, by key or as arrays. Send an array "
            f'with one object for each row; in pandas, that is `orient="records"`. {_AS_ONE_ROW}'
        )
