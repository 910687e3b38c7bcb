"""The trickle's rule for memory, on made-up hours."""

import random

import pytest

from tests.faults.climbing import trend_of

SAMPLES = 720


def hours(level, noise):
    """`level` gives the MiB at each time from 0 to 1. Now and then a large task runs as well."""
    for chance in map(random.Random, range(50)):
        yield [
            level(number / SAMPLES) + chance.gauss(0, noise) + (80 if chance.random() < 0.01 else 0)
            for number in range(SAMPLES)
        ]


@pytest.mark.parametrize(
    ("level", "noise"),
    [
        pytest.param(lambda time: 300 + 15 * time, 1, id="slowly"),
        pytest.param(lambda time: 300 + 80 * time, 30, id="under noise"),
        pytest.param(lambda time: 300 + 8 * int(5 * time), 1, id="in steps"),
        pytest.param(lambda time: 300 + 100 * max(0, time - 0.7), 1, id="late"),
    ],
)
def test_memory_that_climbs_fails(level, noise):
    assert all(trend_of(samples).climbs for samples in hours(level, noise))


@pytest.mark.parametrize(
    ("level", "noise"),
    [
        pytest.param(lambda time: 300, 30, id="flat and noisy"),
        pytest.param(lambda time: 100 + min(200, 900 * time), 5, id="warming up"),
        pytest.param(lambda time: 300 + 40 * (20 * time % 1), 1, id="given back again and again"),
        pytest.param(lambda time: 300 - 50 * time, 1, id="falling"),
    ],
)
def test_memory_that_does_not_climb_passes(level, noise):
    assert not any(trend_of(samples).climbs for samples in hours(level, noise))
