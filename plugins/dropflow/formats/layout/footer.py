"""Whether one of a table's last rows looks like a footer."""

import re
from collections.abc import Sequence

from dropflow.formats.layout.cells import is_figure, is_word
from dropflow.formats.layout.rows import Profile, lead_of

# No row of data starts like this.
_is_closing = re.compile(
    r"(?i)\W*(?:page \d+(?: of |/|\W*$)|end of (?:file|report|data|list|export|statement)|eof\W*$|trailer\W*$"
    r"|\d+ (?:rows?|records?|lines?)\b|(?:rows?|records?|lines?)(?: count)?\s*[:=])|\W*©|[*=-]{3}"
).match
# A row of data may start like this, but hardly with its other cells empty.
_is_remark = re.compile(
    r"(?i)\W*(?:sources?|notes?|quelle|fuente|total\w*|grand total|count|stand)\s*:|(?:#+|//)\s|\*+\s?\w"
    r"|\W*(?:(?:report |file |data |last )?"
    r"(?:generated|printed|exported|created|downloaded|extracted|updated)"
    r"(?: (?:on|at|by|from)\b|\s*:|\s+\d)|copyright\b|(?:confidential|(?:foot)?notes|end|totals?)\W*$)"
).match


def is_footer(cells: Sequence[str], body: Profile, *, is_apart: bool) -> bool:
    """`Cy,,` at the end of a list of people is a person. `is_apart` says that a blank row is above."""
    filled = [at for at, cell in enumerate(cells) if cell.strip()]
    lead, position = lead_of(cells), filled[0]
    others = [cell for cell in body.column(position) if cell != lead]
    if len(cells) == 1:
        return bool(_is_closing(lead) and others and not any(map(_is_closing, others[:3])))
    if len(filled) > 2 or not others:
        return False
    if _is_closing(lead) and not _is_closing(others[0]):
        return True
    if len(filled) == 2 and (len(cells) < 4 or not (is_apart or lead.endswith(":"))):
        return False
    usual = sorted(row.filled for row in body.rows)[len(body.rows) // 2]
    if _is_remark(lead) and not _is_remark(others[0]):
        return True
    if usual <= len(filled):
        return False
    words = len(lead.split())
    typical = sorted(len(cell.split()) for cell in others)[len(others) // 2]
    is_among_figures = position in body.figures and is_word(lead) and not re.search(r"\S\d|\d\S", lead[:4])
    # Names and titles are long too, but their words mostly start with a capital.
    is_prose = sum(word.islower() for word in lead.split()) * 2 > words or lead.endswith(".")
    is_sentence = words >= max(4, 3 * typical) and is_prose
    return is_among_figures or is_sentence or (is_apart and not is_figure(lead))
