"""`name_columns`: a pattern such as sales_{shop}_{day}.csv, and the ways that a file's name fits it."""

import re
from functools import cache

from dropflow.settings.names import column_name

MAX_PARTS = 12
_MAX_SPLITS = 50
_TOKEN = re.compile(r"(\{[^{}]*\}|\*)")


def columns_of(pattern: str) -> list[str]:
    """Raises ValueError for a pattern that no name could be split by."""
    tokens = _TOKEN.split(pattern)
    texts, holes = tokens[::2], tokens[1::2]
    names = [column_name(hole[1:-1]) for hole in holes if hole != "*"]
    if not names or "" in names or any("{" in text or "}" in text for text in texts):
        raise ValueError('expected a name with each column in braces, such as "sales_{shop}_{day}.csv"')
    if len(set(names)) < len(names) or len(holes) > MAX_PARTS:
        raise ValueError(f"name each column once, and at most {MAX_PARTS} in all")
    if "" in texts[1:-1]:
        raise ValueError("put some text, such as _, between two parts")
    return names


def splits(pattern: str, path: str) -> list[dict[str, str]]:
    """Each way to read the path, up to a limit. A pattern with no / is for the last part of the path."""
    name = "/".join(path.split("/")[-1 - pattern.count("/") :])
    tokens = _TOKEN.split(pattern)

    @cache
    def from_text(index: int, at: int) -> list[dict[str, str]]:
        end = at + len(tokens[index])
        if name[at:end].lower() != tokens[index].lower():
            return []
        if index == len(tokens) - 1:
            return [{}] if end == len(name) else []
        hole, found = tokens[index + 1], []
        for stop in range(end + (hole != "*"), (name + "/").index("/", end) + 1):
            own = {} if hole == "*" else {column_name(hole[1:-1]): name[end:stop]}
            found += [own | rest for rest in from_text(index + 2, stop) if own | rest not in found]
            if len(found) >= _MAX_SPLITS:
                break
        return found

    return from_text(0, 0)
