"""The quick ways to split a piece give what the strict parser gives, or leave the piece to it."""

import random

import pytest

from dropflow.formats.dialect import Dialect, lines_of
from dropflow.formats.well_formed import _split_small


@pytest.mark.parametrize("seed", range(3))
def test_a_small_piece_is_split_exactly_when_all_its_lines_are_as_wide(seed):
    chooser, split = random.Random(seed), 0
    for _ in range(2_000):
        separator, width = chooser.choice(",\t|"), chooser.randint(1, 3)
        lines = [
            separator.join(chooser.choices(["", "a", "é ", "\x0b", "\u2028;"], k=each))
            + chooser.choice(["\n", "\n", "\r\n", "\r"])
            for each in chooser.choices([width, width - 1, width + 1], [8, 1, 1], k=chooser.randint(1, 5))
        ]
        if not (piece := "".join(lines).encode()[: chooser.choice([None, -1])]):
            continue
        rows = [row or [""] for row in Dialect(separator).parse(lines_of(piece))]
        columns = _split_small(piece, separator, width)
        if {len(row) for row in rows} == {width}:
            split += 1
            wanted = [[cell or None for cell in column] for column in zip(*rows, strict=True)]
            assert [column.to_pylist() for column in columns] == wanted, piece
        else:
            assert columns is None, piece
    assert split > 500
