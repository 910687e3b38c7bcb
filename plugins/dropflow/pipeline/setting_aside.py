"""The faulty rows that `max_bad_rows` lets a file load without, as the ledger keeps them."""

import csv
import io
from collections.abc import Iterable

from dropflow.formats.shaping import ShapedPart
from dropflow.ledger.bad_rows import BadRow
from dropflow.ledger.rows import storable
from dropflow.pipeline.blame import discreetly


def bad_rows_of(part: ShapedPart, load_id: int) -> list[BadRow]:
    """Call it once the part's batches are read."""
    settings, headings = part.settings, part.file_headings
    hidden = set(part.dropped_positions)
    return [
        BadRow(
            load_id,
            row.line,
            storable(discreetly(row.reason, settings, part.columns)),
            # Which cell is which is unknown in a row of the wrong width, and after a transform.
            None
            if settings.transform or (settings.is_private and not row.fits)
            else _line(None if at in hidden else cell for at, cell in enumerate(row.cells)),
            _line(headings),
        )
        for row in part.set_aside
    ]


def _line(cells: Iterable[str | None]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return storable(text.getvalue().removesuffix("\r\n"))
