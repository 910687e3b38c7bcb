"""What a file would give under some settings. It runs in a process of its own, for the Drops page.

`python -m dropflow.pipeline.preview` reads the file from standard input, and prints a `Preview` as JSON.
"""

import contextlib
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, BinaryIO, Literal

from dropflow.errors import DropflowError
from dropflow.settings import FeedSettings, parse_settings

ROWS = 20
SECONDS = 30
_MEMORY_BYTES = 2 << 30
_CELL_CHARACTERS = 200
_FAULTY_LINES = 8

# What to work out first: nothing, the settings that make the file load, or those and its columns' types.
Help = Literal["none", "cures", "types"]


@dataclass
class Preview:
    """:param settings: the text that the rows were read with.
    :param cures: what had to be added to the settings that were given.
    :param lines: those that the first fault names and their neighbours, as number, text and whether named.
    """

    settings: str
    fault: str | None = None
    cures: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    rows: list[list[str | None]] = field(default_factory=list)
    count: int = 0
    notes: list[str] = field(default_factory=list)
    lines: list[tuple[int, str, bool]] = field(default_factory=list)


def preview(file: BinaryIO, name: str, settings: str, wanted: Help = "none") -> Preview:
    """The process gets no secret, and too few capabilities to read this one's: a file may be hostile."""
    command = [sys.executable, "-m", __name__, name, settings, wanted]
    if shutil.which("setpriv"):
        command[:0] = ["setpriv", "--ambient-caps=-chown,-lease"]
    environment = {"PATH": os.defpath, "LANG": "C.UTF-8", "PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        done = subprocess.run(
            command, stdin=file, env=environment, capture_output=True, timeout=SECONDS, check=True
        )
    except (subprocess.SubprocessError, OSError):
        return Preview(settings, f"The file could not be previewed within {SECONDS} s and 2 GiB of memory.")
    return Preview(**json.loads(done.stdout))


def _work_out(file: BinaryIO, name: str, text: str, wanted: str) -> Preview:
    from dropflow.formats.proposal import propose_settings
    from dropflow.pipeline.blame import discreetly
    from dropflow.settings.editing import with_changes

    settings = parse_settings(text, "The settings")
    result = _read(file, name, text, settings)
    lines = [] if settings.is_private or not result.fault else _lines_named(file, result.fault)
    if wanted == "types" or (wanted == "cures" and result.fault):
        proposal = propose_settings(file, name, settings, with_types=wanted == "types")
        if wanted == "types":
            text = proposal.text.partition("\n")[2]  # the first line says how to save it
        elif proposal.cures:
            if isinstance(encoding := proposal.cures.get("encoding"), str) and not encoding.startswith("utf"):
                proposal.cures["encoding"] = ["utf-8", encoding]  # the feed's other files must go on loading
            text = with_changes(text, proposal.cures)
        result = _read(file, name, text, parse_settings(text, "The settings"))
        result.cures = proposal.cures
    result.lines = lines
    result.fault = result.fault and discreetly(result.fault, settings)
    result.notes = [discreetly(note, settings) for note in result.notes]
    return result


def _read(file: BinaryIO, name: str, text: str, settings: FeedSettings) -> Preview:
    from dropflow.formats.shaping import shaped_parts
    from dropflow.formats.whole_check import checked_parts

    result = Preview(text)
    try:
        for checked, rows in checked_parts(file, name, settings):
            result.count += rows
            result.notes += [
                *checked.notes,
                *(f"Set aside: {row.reason}" for row in checked.set_aside[:ROWS]),
            ]
        for part in islice(shaped_parts(file, name, settings), 1):
            result.columns, result.headings = part.columns, part.headings
            result.types = [part.settings.types.get(column, "text") for column in part.columns]
            for batch in islice(part.batches, 1):
                cells = (row.values() for row in batch.slice(0, ROWS).to_pylist())
                result.rows = [[cell and cell[:_CELL_CHARACTERS] for cell in row] for row in cells]
    except DropflowError as error:
        return Preview(text, str(error))
    return result


def _lines_named(file: BinaryIO, fault: str) -> list[tuple[int, str, bool]]:
    named = sorted({int(number) for number in re.findall(r"\b[Ll]ine (\d+)", fault)})[:_FAULTY_LINES]
    shown = {number + step for number in named for step in (-1, 0, 1)}
    file.seek(0)
    if not named or b"\0" in file.read(4096):  # it is packed, or not 8-bit text
        return []
    file.seek(0)
    with open(file.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as text:
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        numbered = enumerate(islice(text, max(shown)), 1)
        return [
            (at, line.rstrip("\n")[:_CELL_CHARACTERS], at in named) for at, line in numbered if at in shown
        ]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    os.nice(5)
    with open(0, "rb", buffering=0) as given, contextlib.redirect_stdout(sys.stderr):
        answer = _work_out(given, *sys.argv[1:])
    json.dump(asdict(answer), sys.stdout)
