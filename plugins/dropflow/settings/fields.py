"""Kinds of value that settings take. Each accepts a settings file's text, or the value that it becomes."""

from collections import Counter
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, WithJsonSchema

from dropflow.settings.names import ColumnRef, as_written, column_name, short_hash, with_suffix

# An editor reads `2026` or `yes` as a number or a boolean. We read every scalar as text.
SCALAR_SCHEMA: dict[str, Any] = {"type": ["string", "number", "boolean"]}
ONE_OR_MORE_SCHEMA = WithJsonSchema({"anyOf": [SCALAR_SCHEMA, {"type": "array", "items": SCALAR_SCHEMA}]})


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("expected one value, not a list or a mapping")
    return value


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def one_of(value: object, choices: tuple[str, ...]) -> str:
    if text(value).lower() not in choices:
        raise ValueError(f"{text(value)[:80]!r} is not one of {', '.join(map(repr, choices))}")
    return text(value).lower()


def choice(*choices: str) -> BeforeValidator:
    """Lets a `Literal` take any letter case."""
    return BeforeValidator(lambda value: one_of(value, choices))


def columns(value: object) -> tuple[str, ...]:
    written = [as_written(each).strip() for each in texts(value)]
    names = [column_name(each) for each in written]
    if "" in names or len({"_".join(each.lower().split()) for each in written}) < len(written):
        raise ValueError("name each column once")
    uses = Counter(names)
    # Of `Growth` and `Growth %`, the plainer keeps the name, as in a table.
    return tuple(
        ColumnRef(name, each)
        if uses[name] == 1 or "_".join(each.lower().split()) == name
        else ColumnRef(with_suffix(name, short_hash(each.lower())), each)
        for name, each in zip(names, written, strict=True)
    )


def whole_number(least: int, most: int = 10**9) -> BeforeValidator:
    def parse(value: object) -> int:
        digits = str(value) if isinstance(value, int) else text(value)
        if not digits.isdecimal() or int(digits[:20]) < least:
            raise ValueError(f"expected a whole number, {least} or more")
        if int(digits[:20]) > most:
            raise ValueError(f"expected a whole number, at most {most}")
        return int(digits)

    return BeforeValidator(parse)


def seconds(value: object) -> float:
    digits = f"{value:f}" if isinstance(value, int | float) else text(value)
    if not digits.replace(".", "", 1).isdecimal():
        raise ValueError("expected a number of seconds, 0 or more")
    return float(digits)


def _flag(value: object) -> bool:
    if isinstance(value, bool):
        return value
    return one_of(value, ("true", "false", "yes", "no")) in ("true", "yes")


Text = Annotated[str, BeforeValidator(text), WithJsonSchema(SCALAR_SCHEMA)]
Texts = Annotated[tuple[str, ...], BeforeValidator(texts), ONE_OR_MORE_SCHEMA]
Columns = Annotated[tuple[str, ...], PlainValidator(columns), ONE_OR_MORE_SCHEMA]
Count = Annotated[int, whole_number(1), WithJsonSchema({"type": "integer", "minimum": 1})]
Seconds = Annotated[float, BeforeValidator(seconds), WithJsonSchema({"type": "number", "minimum": 0})]
Flag = Annotated[bool, BeforeValidator(_flag), WithJsonSchema({"enum": [True, False, "yes", "no"]})]
