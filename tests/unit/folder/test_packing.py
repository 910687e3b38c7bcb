from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.pipeline.packing import pack
from dropflow.store import DiskFile


def claims_of(sizes, names=1000):
    return [
        DiskFile(Path(f"{number:04}"), f"{number % names}.csv", size) for number, size in enumerate(sizes)
    ]


def test_a_few_files_get_a_task_each():
    claims = claims_of([5, 1, 9])
    assert pack(claims, slots=2, in_order=False) == [[claim] for claim in claims]


def test_ordered_files_stay_together():
    claims = claims_of([5, 1, 9])
    assert pack(claims[::-1], slots=4, in_order=True) == [claims]
    assert pack([], slots=4, in_order=True) == []


def test_files_of_one_name_share_a_task():
    for count, names in ((6, 3), (60, 20)):
        batches = pack(claims_of(range(count), names), slots=3, in_order=False)
        assert len(batches) == 3
        assert sum(len({file.name for file in batch}) for batch in batches) == names


def test_a_huge_file_gets_a_slot_to_itself():
    batches = pack(claims_of([10**10] + [100] * 90), slots=4, in_order=False)
    assert sorted(map(len, batches)) == [1, 30, 30, 30]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10**9), min_size=9, max_size=60), st.integers(1, 20))
def test_many_files_fill_the_slots_once_each_in_order(sizes, slots):
    claims = claims_of(sizes)
    batches = [[claim.key for claim in batch] for batch in pack(claims, slots=slots, in_order=False)]
    assert len(batches) == min(slots, len(claims))
    assert sorted(key for batch in batches for key in batch) == [claim.key for claim in claims]
    assert all(batch == sorted(batch) for batch in batches)
