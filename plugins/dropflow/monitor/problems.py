"""What needs someone's attention, in words that hold no cell's value."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from dropflow.ledger import entries
from dropflow.monitor.snapshot import FeedState
from dropflow.postgres import Connection

_FULL_SHARE = 0.9


@dataclass(frozen=True)
class Problem:
    """:param key: the same for as long as it lasts.
    :param topic: the same for those that are counted together in a flood.
    :param link: a path in Airflow's UI.
    """

    key: str
    topic: str
    text: str
    link: str


def of_feed(state: FeedState, ledger: Connection | None, *, is_paused: bool) -> Iterator[Problem]:
    """:param ledger: None if it does not answer."""
    name = state.feed.name
    page = f"/drops/?{urlencode({'feed': name})}"
    files = {file.key: file for file in state.in_quarantine or ()}
    recorded = entries.by_keys(ledger, list(files)) if ledger and files else {}
    for key, file in files.items():
        link = f"/drops/files/{recorded[key].load_id}" if key in recorded else page
        text = f"Feed {name}: the file {file.name} is in quarantine."
        yield Problem(f"quarantine {key}", f"files in the quarantine of feed {name}", text, link)
    if state.problem or (state.stall and not is_paused):
        yield Problem(f"stall {name}", "feeds that are not moving", f"Feed {name} is not moving.", page)
    if state.late:
        for missing in state.late.missing or [""]:
            text = f"Feed {name} is late: no file came{f' for {missing}' if missing else ''} by its deadline."
            yield Problem(f"late {name}/{missing}", f"files that feed {name} is waiting for", text, page)


def of_dags(dag_ids: Iterable[str]) -> Iterator[Problem]:
    for dag_id in dag_ids:
        yield Problem(
            f"dag {dag_id}", "DAGs whose run failed", f"A run of DAG {dag_id} failed.", f"/dags/{dag_id}"
        )


def of_disk(name: str, path: Path) -> Iterator[Problem]:
    if (share := disk_share(path)) >= _FULL_SHARE:
        yield Problem(f"disk {name}", "disks", f"The disk that holds {name} is {share:.0%} full.", "/drops/")


def disk_share(path: Path) -> float:
    """As df counts it: what is kept for root is no room for us."""
    usage = shutil.disk_usage(path)
    return usage.used / max(1, usage.used + usage.free)
