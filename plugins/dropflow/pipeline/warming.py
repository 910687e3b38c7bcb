"""What a load sets up on first use, done once in a worker so that each of its forks has it."""

import io

from dropflow.formats.shaping import shaped_parts
from dropflow.settings import parse_settings

_SAMPLE = "id,city,amount,day\n" + "".join(f"{n},Kraków,{n}.50,2026-01-0{n}\n" for n in range(1, 9))


def warm_up() -> None:
    """Starts no thread and opens no connection, since a fork could use neither."""
    settings = parse_settings("mode: append", "")
    for part in shaped_parts(io.BytesIO(_SAMPLE.encode()), "sample.csv", settings):
        list(part.batches)
