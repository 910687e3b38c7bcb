"""Tells each receiver of each problem once, and once more when it clears.

Alerts wait in dropflow.alerts until every receiver has taken them, so one that is down loses none.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dropflow.ledger import rows
from dropflow.monitor.problems import Problem
from dropflow.postgres import Connection

# More than this many of one topic at once are one message.
FLOOD = 3
_LINES_IN_A_FLOOD = 20

Send = Callable[[str, str], bool]  # takes a title and a body, and says whether they arrived


@dataclass(frozen=True)
class _Alert:
    id: int
    topic: str
    text: str
    link: str
    is_cleared: bool
    told: list[str]
    told_cleared: list[str]


def note(connection: Connection, problems: Sequence[Problem], unknown: Sequence[str] = ()) -> None:
    """:param unknown: how the keys start of problems that could not be looked at, and so have not cleared."""
    clear = """
        UPDATE dropflow.alerts SET is_cleared = true
        WHERE NOT is_cleared AND key <> ALL (%(keys)s::text[]) AND NOT key ^@ ANY (%(unknown)s::text[])
    """
    rows.run(connection, clear, keys=[problem.key for problem in problems], unknown=list(unknown))
    is_new = "WHERE NOT EXISTS (SELECT FROM dropflow.alerts WHERE key = new.key AND NOT is_cleared)"
    rows.insert(connection, "dropflow.alerts", list(map(vars, problems)), is_new)


def deliver(connection: Connection, receivers: Mapping[str, Send], base_url: str) -> None:
    """:param receivers: by a name that holds no secret."""
    for name, send in receivers.items():
        untold = "NOT %(name)s = ANY (CASE WHEN is_cleared THEN told_cleared ELSE told END) ORDER BY id"
        waiting = rows.select(connection, _Alert, "dropflow.alerts", untold, name=name)
        for column, alerts in _messages(waiting, name):
            if not send(*_written(alerts, base_url, is_cleared=column == "told_cleared")):
                break  # the rest wait, so that no "cleared" overtakes its problem
            told = (
                f"UPDATE dropflow.alerts SET {column} = {column} || %(name)s::text WHERE id = ANY (%(ids)s)"
            )
            rows.run(connection, told, name=name, ids=[alert.id for alert in alerts])
    done = "DELETE FROM dropflow.alerts WHERE is_cleared AND told_cleared @> %(names)s::text[]"
    rows.run(connection, done, names=list(receivers))


def _messages(waiting: Sequence[_Alert], receiver: str) -> Iterator[tuple[str, list[_Alert]]]:
    """What has cleared goes before what is open, so that the last word on a problem is its present state."""
    cleared = [alert for alert in waiting if alert.is_cleared]
    for column, alerts in (
        ("told", [alert for alert in cleared if receiver not in alert.told]),
        ("told_cleared", cleared),
        ("told", [alert for alert in waiting if not alert.is_cleared]),
    ):
        by_topic = defaultdict(list)
        for alert in alerts:
            by_topic[alert.topic].append(alert)
        for alike in by_topic.values():
            yield from ((column, each) for each in ([alike] if alike[FLOOD:] else [[one] for one in alike]))


def _written(alerts: Sequence[_Alert], base_url: str, *, is_cleared: bool) -> tuple[str, str]:
    first, prefix = alerts[0], "Dropflow, cleared" if is_cleared else "Dropflow"
    title = f"{len(alerts):,} {first.topic}" if alerts[1:] else first.text
    lines = [_inert(alert.text) for alert in alerts[:_LINES_IN_A_FLOOD]]
    if more := len(alerts) - len(lines):
        lines.append(f"And {more:,} more.")
    link = first.link if len({alert.link for alert in alerts}) == 1 else "/drops/"
    heading = ["This has cleared:"] if is_cleared else []
    return f"{prefix}: {_inert(title)}", "\n".join([*heading, *lines, base_url + link])


def _inert(text: str) -> str:
    """A file's name must not start a line, call people or make a link in a chat."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    return printable.translate(str.maketrans("@<>[]`", "＠‹›［］'")).replace("://", ":⁄⁄")
