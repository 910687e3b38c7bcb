"""Sharing claimed files out among tasks."""

from collections.abc import Sequence

from dropflow.folder.claim import Claim

# Up to here a task for each file, labelled with its name, is worth what a task costs to start.
_FEW_FILES = 8
# A file's own commit and renames take about as long as loading this many bytes.
_BYTES_PER_FILE = 100_000


def pack(claims: Sequence[Claim], *, slots: int, in_order: bool) -> list[list[Claim]]:
    """Batches of about equal work, each in order of arrival. `in_order` keeps all in one batch."""
    by_arrival = sorted(claims, key=lambda claim: claim.key)
    if in_order:
        return [by_arrival] if claims else []
    if len(claims) <= _FEW_FILES:
        return [[claim] for claim in by_arrival]

    work = [0] * max(1, slots)
    slot_of = {}
    for claim in sorted(by_arrival, key=lambda claim: -claim.size):
        slot_of[claim.key] = lightest = work.index(min(work))
        work[lightest] += claim.size + _BYTES_PER_FILE
    batches: dict[int, list[Claim]] = {}
    for claim in by_arrival:
        batches.setdefault(slot_of[claim.key], []).append(claim)
    return list(batches.values())
