"""What a scenario is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass

# A metric's name and one sample of it, as they are measured.
Measurements = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Plan:
    runs: int
    scale: float

    def sized(self, full: int, at_least: int = 2) -> int:
        return max(at_least, round(full * self.scale))
