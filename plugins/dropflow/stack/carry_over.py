"""Brings a settings file that the user may have edited up to date, one setting at a time."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

AIRFLOW_CFG = "config/airflow.cfg"
FILES = (".env", AIRFLOW_CFG)

_SECTION = re.compile(r"\[.+\]")
_SETTING = re.compile(r"(?:export\s+)?([\w.-]+)\s*[=:]\s*(.*)")
# With these values from Dropflow 0.1.0, tasks that wait or sleep are failed.
_RETIRED = ("[scheduler] task_queued_timeout", "[scheduler] task_instance_heartbeat_timeout")


@cache
def first_release() -> dict[str, Any]:
    """The record that `dropflow init` would have written in Dropflow 0.1.0, which wrote none."""
    return dict(json.loads(Path(__file__).with_name("first-release.json").read_text()))


@dataclass(frozen=True)
class _Setting:
    """:param lines: the comment above it, and its own."""

    section: str
    value: str
    lines: range


def merge(mine: str, *, shipped: str, new: str) -> str:
    """The user's text, with each change from `shipped` to `new` made where the user has made none."""
    if mine == shipped:
        return new
    own, before, after = _settings(mine), _settings(shipped), _settings(new)
    # Each of the user's lines, as a list that can lose it or gain others behind it.
    places = [[line] for line in mine.splitlines()] or [[]]
    shipped_lines, new_lines = set(shipped.splitlines()), new.splitlines()

    def new_text(name: str) -> list[str]:
        return [new_lines[number] for number in after[name].lines] if name in after else []

    for name, setting in own.items():
        if _value(before, name) == setting.value != _value(after, name):
            for number in setting.lines:  # a comment of the user's own stays
                places[number] = [
                    line for line in places[number] if line.startswith("#") and line not in shipped_lines
                ]
            places[setting.lines[-1]] += new_text(name)

    ends = {line.strip(): places[n] for n, line in enumerate(mine.splitlines()) if _SECTION.match(line)}
    ends |= {setting.section: places[setting.lines[-1]] for setting in own.values() if setting.section}
    for name, setting in after.items():
        if name not in before and name not in own:
            if setting.section not in ends:
                places.append(["", setting.section] if setting.section else [""])
                ends[setting.section] = places[-1]
            ends[setting.section] += new_text(name)
    return "".join(f"{line}\n" for lines in places for line in lines)


def overruled(mine: str, *, shipped: str, new: str) -> dict[str, str]:
    """The new value of each setting that has changed, and that `merge` leaves as the user set it."""
    own, before, after = _settings(mine), _settings(shipped), _settings(new)
    return {
        name: setting.value
        for name, setting in after.items()
        if name in before and len({_value(own, name), before[name].value, setting.value}) == 3
    }


def renew_airflow_cfg(restored: str, present: str) -> str:
    """A backup's airflow.cfg, made fit for this Dropflow if it is from the first release."""
    shipped = first_release()["settings"][AIRFLOW_CFG]
    theirs, before = _settings(restored), _settings(shipped)
    is_old = any(_value(theirs, name) == before[name].value for name in _RETIRED)
    return merge(restored, shipped=shipped, new=present) if is_old else restored


def _value(settings: dict[str, _Setting], name: str) -> str | None:
    return settings[name].value if name in settings else None


def _settings(text: str) -> dict[str, _Setting]:
    found: dict[str, _Setting] = {}
    section, name, start = "", "", 0
    for number, line in enumerate(text.splitlines()):
        if line.startswith("#"):
            continue
        if header := _SECTION.match(line):
            section, name = header[0], ""
        elif setting := _SETTING.fullmatch(line.rstrip()):
            name = f"{section} {setting[1]}".strip()
            found[name] = _Setting(section, setting[2], range(start, number + 1))
        elif section and name and line.strip():  # a value that goes on in an indented line
            above = found[name]
            found[name] = _Setting(section, above.value + line, range(above.lines.start, number + 1))
        start = number + 1
    return found
