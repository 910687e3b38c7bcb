"""The results file: the latest samples of each scenario on each side."""

import json
import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from tests.support.stack import CHECKOUT, docker


class Entry(TypedDict):
    samples: dict[str, list[float]]
    error: str | None
    measured_at: str
    commit: str
    machine: str


# By scenario, then by side.
Results = dict[str, dict[str, Entry]]


def new_entry() -> Entry:
    describe = ["git", "describe", "--always", "--dirty"]
    return Entry(
        samples={},
        error=None,
        measured_at=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=subprocess.run(describe, cwd=CHECKOUT, capture_output=True, text=True).stdout.strip(),
        machine=_machine(),
    )


def read(path: Path) -> Results:
    results: Results = json.loads(path.read_text()) if path.exists() else {}
    return results


def record(path: Path, scenario: str, side: str, entry: Entry) -> None:
    """Replace that one entry. Samples of older code are not mixed with new ones."""
    results = read(path)
    results.setdefault(scenario, {})[side] = entry
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    draft.replace(path)


def _machine() -> str:
    cores, memory, engine = docker("info", "--format", "{{.NCPU}} {{.MemTotal}} {{.ServerVersion}}").split()
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{cores} cores ({processor}), {int(memory) / 2**30:.0f} GiB, Docker {engine}"
