"""The order of files that are first seen in one look."""

from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from dropflow.sources import Arrival, places_in_order

DAY = 86400
NOW = 1000 * DAY


def file(name, *, created=0, dated=None, changed=None, is_ready=True):
    """Times are seconds from NOW."""
    dated = created if dated is None else dated
    changed = max(created, dated) if changed is None else changed
    return Arrival(name, name, NOW + created, NOW + dated, NOW + changed, is_ready)


def order(*files, last_look=-10 * DAY):
    after = datetime.fromtimestamp(NOW + last_look, UTC)
    return "".join(each.relative for each, _ in places_in_order(files[::-1], after=after, settle_seconds=2))


def test_a_slow_transfer_counts_from_its_start():
    assert order(file("a", dated=60), file("b", created=10)) == "ab"
    assert order(file("a", dated=DAY, is_ready=False), file("b", created=10)) == "ab"


def test_a_file_that_is_overwritten_much_later_counts_from_then():
    assert order(file("a", created=10), file("b", dated=DAY)) == "ab"


def test_a_chmod_does_not_count():
    assert order(file("a", changed=100), file("b", created=10)) == "ab"


def test_own_dates_count_only_within_the_settle_time():
    assert order(file("a", created=1, dated=-2 * DAY), file("b", dated=-DAY)) == "ab"
    assert order(file("a", dated=-DAY), file("b", created=3, dated=-2 * DAY)) == "ab"


def test_files_that_are_moved_in_together_go_by_their_own_dates():
    assert (
        order(
            file("a", created=-50, dated=-2 * DAY, changed=0), file("b", created=-90, dated=-DAY, changed=0)
        )
        == "ab"
    )


def test_an_old_file_that_is_moved_in_later_comes_later():
    assert order(file("a"), file("b", created=-20 * DAY, changed=60)) == "ab"


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.integers(-5000, 5000)] * 3, st.booleans()), max_size=8), st.integers(-5000, 5000)
)
def test_every_file_gets_a_place_of_its_own_past_the_last_look(times, last_look):
    files = [
        file(str(number), created=created, dated=dated, changed=changed, is_ready=is_ready)
        for number, (created, dated, changed, is_ready) in enumerate(times)
    ]
    after = datetime.fromtimestamp(NOW + last_look, UTC)
    placed = list(places_in_order(files, after=after, settle_seconds=2))
    places = [after, *(place for _, place in placed)]
    assert ({each for each, _ in placed}, places) == (set(files), sorted(set(places)))
    assert list(places_in_order(files[::-1], after=after, settle_seconds=2)) == placed
