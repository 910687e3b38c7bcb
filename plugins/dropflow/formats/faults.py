"""A file's faults: gathered in one pass, and with the settings that would cure them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dropflow.errors import BadFile
from dropflow.settings import FeedSettings

MAX_FAULTS = 1_000  # reading stops here, so that a hopeless file is refused quickly
MAX_KINDS = 10
MAX_PLACES = 5  # named for one kind of fault

Cure = Mapping[str, Any]


def fault_cap(settings: FeedSettings) -> int:
    """How many faults of one column are looked for. A list that is cut there always refuses the file."""
    return max(MAX_FAULTS, settings.max_bad_rows + 1)


class Refusal(BadFile):
    """A fault that settings may cure. `cure` holds the likeliest ones; it is proposed and never applied."""

    def __init__(self, message: str, cure: Cure | None = None) -> None:
        super().__init__(message)
        self.cure = cure or {}


def cure_of(error: BadFile) -> Cure:
    return error.cure if isinstance(error, Refusal) else {}


@dataclass
class _Kind:
    order: int
    first: BadFile
    count: int = 1
    other_places: list[str] = field(default_factory=list)


class Faults:
    """The faults of one table, grouped by kind."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, _Kind] = {}
        self._count = 0

    def __bool__(self) -> bool:
        return bool(self._count)

    @property
    def is_full(self) -> bool:
        return self._count >= MAX_FAULTS

    def add(self, kind: Hashable, order: int, place: Callable[[], str], said: str, cure: Cure | None) -> None:
        """`said` follows the place in a sentence. Finding a place is slow, so few are asked for."""
        self._count += 1
        if known := self._kinds.get(kind):
            known.count += 1
            if known.count <= MAX_PLACES:
                known.other_places.append(place())
        else:
            self._kinds[kind] = _Kind(order, Refusal(place() + said, cure))

    def refusal(self, last: BadFile | None = None) -> Refusal:
        """All in one error, in the file's order. `last` is a fault that reading could not pass."""
        kinds = sorted(self._kinds.values(), key=lambda kind: kind.order)
        lines = [f"{kind.first}{_others(kind)}" for kind in kinds[:MAX_KINDS]]
        if len(kinds) > MAX_KINDS:
            lines.append(f"There are {len(kinds) - MAX_KINDS:,} more kinds of fault.")
        if last:
            lines.append(str(last))
        elif self.is_full:
            lines.append(f"Reading stopped after {MAX_FAULTS:,} faults or more.")
        errors = [kind.first for kind in kinds] + ([last] if last else [])
        return Refusal("\n".join(lines), next(filter(None, map(cure_of, errors)), None))


def _others(kind: _Kind) -> str:
    if kind.count == 1:
        return ""
    places = ", ".join(place[0].lower() + place[1:] for place in kind.other_places)
    unnamed = kind.count - 1 - len(kind.other_places)
    return f" Likewise {places}" + (f" and {unnamed:,} more." if unnamed else ".")
