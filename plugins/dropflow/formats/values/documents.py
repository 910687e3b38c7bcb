"""JSON that Postgres accepts as jsonb."""

import json
from typing import NoReturn

from dropflow.formats.raw import UNSTORABLE
from dropflow.formats.values.numbers import within_numeric


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"is not JSON, which has no {constant}. Write null, or declare the column as text")


def json_value(text: str) -> str:
    try:
        pending = [
            json.loads(
                text,
                parse_int=within_numeric,
                parse_float=within_numeric,
                parse_constant=_not_json,
                object_pairs_hook=list,
            )
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON ({error}). Correct it, or declare the column as text") from None
    except RecursionError:
        raise ValueError("is nested too deeply. Declare the column as text") from None
    while pending and "\\u" in text:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending.extend(item)
        elif isinstance(item, str) and UNSTORABLE.search(item):
            raise ValueError("holds \\u0000 or half a surrogate pair, which jsonb refuses. Remove it")
    return text
