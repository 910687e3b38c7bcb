"""The feeds and services in Prometheus's text format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from dropflow.feeds import Feed, data_dir
from dropflow.ledger import reports
from dropflow.ledger.warehouses import Warehouses
from dropflow.monitor.problems import disk_share
from dropflow.monitor.snapshot import by_database, snapshot

_GAUGES = {
    "feed_waiting_files": "Files in the feed's folder.",
    "feed_loading_files": "Files that are claimed.",
    "feed_quarantined_files": "Files in quarantine now.",
    "feed_late": "1 if a file that `expect` asks for has not come.",
    "feed_stalled": "1 if the feed is not moving, or its settings or folder need fixing.",
    "feed_delay_seconds": "From the arrival of the latest loaded file to its commit.",
    "feed_last_load_timestamp_seconds": "When the latest loaded file committed.",
}


@dataclass(frozen=True)
class _Collected:
    metrics: Sequence[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.metrics)


def metrics_text(warehouses: Warehouses, feeds: Sequence[Feed], services: Mapping[str, bool]) -> bytes:
    gauges = {
        name: GaugeMetricFamily(f"dropflow_{name}", said, labels=["feed"]) for name, said in _GAUGES.items()
    }
    files = CounterMetricFamily("dropflow_files", "Files by how they first ended.", labels=["feed", "state"])
    rows = CounterMetricFamily("dropflow_rows", "Rows that files have brought.", labels=["feed"])
    for state in snapshot(warehouses, feeds):
        is_stalled = bool(state.problem or state.stall)
        values = (state.waiting, state.loading, state.quarantined, bool(state.late), is_stalled)
        for gauge, value in zip(gauges.values(), values, strict=False):
            gauge.add_metric([state.feed.name], value)
    for connection, group in by_database(warehouses, feeds):
        if isinstance(connection, str):
            continue
        totals = reports.totals(connection)
        for name in (feed.name for feed in group):
            for ending in ("loaded", "duplicate", "quarantined"):
                files.add_metric([name, ending], totals.get((name, ending), (0, 0))[0])
            rows.add_metric([name], totals.get((name, "loaded"), (0, 0))[1])
            if (latest := reports.latest_load(connection, name)) and latest.finished_at:
                delay = (latest.finished_at - latest.arrived_at).total_seconds()
                gauges["feed_delay_seconds"].add_metric([name], delay)
                gauges["feed_last_load_timestamp_seconds"].add_metric([name], latest.finished_at.timestamp())
    up = GaugeMetricFamily(
        "dropflow_service_up", "1 if the service answers or has a heartbeat.", labels=["service"]
    )
    for service, is_up in services.items():
        up.add_metric([service], is_up)
    disk = GaugeMetricFamily(
        "dropflow_data_disk_used_ratio", "Of the disk that holds data/.", disk_share(data_dir())
    )
    return generate_latest(_Collected([*gauges.values(), files, rows, up, disk]))
