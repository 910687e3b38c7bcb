"""Sharing claimed files out among tasks."""

from collections import Counter
from collections.abc import Sequence

from dropflow.store import StoredFile

# Up to here a task for each file, labelled with its name, is worth what a task costs to start.
_FEW_FILES = 8
# A file's own commit and renames take about as long as loading this many bytes.
_BYTES_PER_FILE = 100_000


def pack(files: Sequence[StoredFile], *, slots: int, in_order: bool) -> list[list[StoredFile]]:
    """Batches of about equal work, each in the feed's order. `in_order` keeps all in one batch."""
    ordered = sorted(files, key=lambda file: file.key)
    if in_order:
        return [ordered] if files else []
    # Files of one name stay together, because each may continue or correct the one before.
    work_of: Counter[str] = Counter()
    for file in ordered:
        work_of[file.relative] += file.size + _BYTES_PER_FILE

    work = [0] * (len(work_of) if len(work_of) <= _FEW_FILES else max(1, slots))
    slot_of = {}
    for name, amount in work_of.most_common():
        slot_of[name] = lightest = work.index(min(work))
        work[lightest] += amount
    batches: dict[int, list[StoredFile]] = {}
    for file in ordered:
        batches.setdefault(slot_of[file.relative], []).append(file)
    return list(batches.values())
