"""From a file's columns to the table's: rename, drop, add those of the name, and transform."""

import pkgutil
import traceback
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from dropflow.errors import BadFile, SettingsError
from dropflow.formats import read_parts
from dropflow.formats.file_names import name_values
from dropflow.formats.known import KnownColumns, meaning
from dropflow.formats.table import Part
from dropflow.formats.values import convert_text
from dropflow.settings import FeedSettings, as_written, column_name

Transform = Callable[[pa.RecordBatch], pa.RecordBatch]


@dataclass(frozen=True)
class ShapedPart(Part):
    """The first two describe the rows set aside, which are as the file has them.

    :param lacks_a_dropped_column: it may be there under another heading.
    """

    file_headings: Sequence[str] = ()
    dropped_positions: Sequence[int] = ()
    lacks_a_dropped_column: bool = False

    @classmethod
    def of(cls, part: Part) -> "ShapedPart":
        return cls(
            **vars(part), file_headings=[a or b for a, b in zip(part.headings, part.columns, strict=True)]
        )


def shaped_parts(
    file: BinaryIO,
    name: str,
    settings: FeedSettings,
    known: Callable[[str], KnownColumns] = lambda _: KnownColumns(),
) -> Generator[ShapedPart, None, None]:
    """As `read_parts`. In a part's settings, `replace_by` and `delete_when` are in its column names too."""
    if not settings.shapes_rows:
        yield from map(ShapedPart.of, read_parts(file, name, settings, known))
        return
    of_name = name_values(name, settings, {**known("").types, **settings.types})
    transform = _imported(settings.transform) if settings.transform else None

    def of_file(columns: Sequence[str]) -> tuple[str, ...]:
        # A transform may make any column, so under one these are checked afterwards.
        return () if transform else tuple(each for each in columns if each not in of_name)

    reading = settings.but(
        key=of_file(settings.key),
        required=of_file((*settings.required, *settings.replace_by)),
        types={column: kind for column, kind in settings.types.items() if column not in of_name},
    )
    with closing(
        read_parts(file, name, reading, lambda suffix: known(suffix).renamed(settings.rename))
    ) as parts:
        for part in map(ShapedPart.of, parts):
            part = _with_name_values(_without_dropped(part, settings), of_name)
            if transform:
                part = _transformed(part, transform, str(settings.transform))
            part = _resolved(part, settings, known(part.table_suffix))
            yield _checked(part) if transform else part


def _without_dropped(part: ShapedPart, settings: FeedSettings) -> ShapedPart:
    """`drop: [card]` takes `Card #` as well, since storing too much is the worse mistake."""
    targets = set(settings.rename.values())
    named = {
        column: {column, column_name(heading)}
        for column, heading in zip(part.columns, part.headings, strict=True)
    }
    kept = [
        position for position, column in enumerate(part.columns) if named[column].isdisjoint(settings.drop)
    ]
    columns = [part.columns[position] for position in kept]
    return replace(
        part,
        columns=columns,
        headings=[part.columns[at] if part.columns[at] in targets else part.headings[at] for at in kept],
        dropped_positions=[at for at in range(len(part.columns)) if at not in kept],
        batches=(batch.select(kept) for batch in part.batches),
        lacks_a_dropped_column=bool(set(settings.drop).difference(*named.values())),
    )


def _with_name_values(part: ShapedPart, values: Mapping[str, str]) -> ShapedPart:
    for column, heading in zip(part.columns, part.headings, strict=True):
        if column in values or (meaning(heading)[0] in values and not meaning(heading)[1]):
            raise BadFile(
                f"The file has a column {heading or column!r}, and so has the feed's `name_columns`. "
                "Use `drop` or `rename` for the file's one."
            )
    columns = [*part.columns, *values]

    def extended(batch: pa.RecordBatch) -> pa.RecordBatch:
        added = (pa.repeat(pa.scalar(value), batch.num_rows) for value in values.values())
        return pa.record_batch([*batch.columns, *added], columns)

    return replace(
        part, columns=columns, headings=[*part.headings, *values], batches=map(extended, part.batches)
    )


def _imported(path: str) -> Transform:
    try:
        function: Transform = pkgutil.resolve_name(":".join(path.rsplit(".", 1)))
    except Exception as error:
        raise SettingsError(
            f"`transform: {path}` cannot be imported: {type(error).__name__}: {error}. "
            "Put its module in plugins/."
        ) from error
    return function


def _transformed(part: ShapedPart, transform: Transform, path: str) -> ShapedPart:
    def apply(batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            result = transform(batch)
            names = list(map(column_name, result.schema.names))
            return pa.record_batch([values.cast(pa.string()) for values in result.columns], names)
        except Exception as error:
            # Its message may quote a value that is never to be stored.
            frames = traceback.extract_tb(error.__traceback__)
            place = (
                f" in line {frames[1].lineno} of {frames[1].name}"
                if frames[1:]
                else ", and must return an Arrow batch"
            )
            raise BadFile(
                f"The feed's `transform`, {path}, failed with {type(error).__name__}{place}."
            ) from None

    empty = pa.RecordBatch.from_pylist([], pa.schema(dict.fromkeys(part.columns, pa.string())))
    first = apply(next(part.batches, empty))
    columns = first.schema.names
    if "" in columns or len(set(columns)) < len(columns):
        raise BadFile(f"The feed's `transform`, {path}, must give each column a name of its own.")

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in chain([first], map(apply, part.batches)):
            if batch.schema.names != columns:
                raise BadFile(f"The feed's `transform`, {path}, must give every batch the same columns.")
            if batch.num_rows:
                yield batch

    headings = dict(zip(part.columns, part.headings, strict=True))
    return replace(
        part, columns=columns, headings=[headings.get(each, each) for each in columns], batches=batches()
    )


def _resolved(part: ShapedPart, settings: FeedSettings, known: KnownColumns) -> ShapedPart:
    def column(name: str) -> str | None:
        by_heading = zip(part.columns, part.headings, strict=True)
        alike = [each for each, heading in by_heading if meaning(heading) == meaning(as_written(name))]
        return alike[0] if len(alike) == 1 else str(name) if name in part.columns else None

    def needed(setting: str, names: Sequence[str]) -> tuple[str, ...]:
        if missing := [name for name in names if not column(name)]:
            raise BadFile(
                f"The file has no column {missing[0]}, which the feed's `{setting}` setting asks for. "
                "Add the column, or change the setting."
            )
        return tuple(filter(None, map(column, names)))

    # A file of only some columns need not have these, and then deletes nothing.
    needed("delete_when", [name for name in settings.delete_when if name not in known.headings])
    deleting = {column(name): value for name, value in settings.delete_when.items()}
    declared = {column(name) or str(name): kind for name, kind in settings.types.items()}
    return replace(
        part,
        settings=part.settings.but(
            key=needed("key", settings.key),
            required=needed("required", settings.required),
            replace_by=needed("replace_by", settings.replace_by),
            delete_when={} if None in deleting else deleting,
            types={**part.settings.types, **declared},
        ),
    )


def _checked(part: ShapedPart) -> ShapedPart:
    """What a transform gives is checked as a file is, but in Postgres's own spelling."""
    settings, plain = part.settings, FeedSettings(timezone=part.settings.timezone)
    needed = {*settings.key, *settings.required, *settings.replace_by}

    def check(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = []
        for name, values in zip(part.columns, batch.columns, strict=True):
            try:
                columns.append(convert_text(values, settings.types.get(name, "text"), plain))
            except BadFile as error:
                raise BadFile(f"After the feed's `transform`, in column {name}: {error}") from None
            if name in needed and columns[-1].null_count:
                raise BadFile(
                    f"After the feed's `transform`, column {name} has an empty cell, and needs a value."
                )
        return pa.record_batch(columns, part.columns)

    return replace(part, batches=map(check, part.batches))
