"""The rows of the report: what is compared with what, and what it must reach."""

from dataclasses import dataclass
from statistics import median, quantiles

from benchmarks.results import Results

_UNITS = {"seconds": " s", "mib": " MiB", "percent": "%"}


@dataclass(frozen=True)
class Metric:
    scenario: str
    name: str = "seconds"
    side: str = "dropflow"
    statistic: str = "median"

    @property
    def unit(self) -> str:
        return _UNITS.get(self.name.rpartition("_")[2], "")

    def failed(self, results: Results) -> bool:
        entry = results.get(self.scenario, {}).get(self.side)
        return bool(entry and entry["error"])

    def samples(self, results: Results) -> list[float]:
        entry = results.get(self.scenario, {}).get(self.side)
        return entry["samples"].get(self.name, []) if entry and not entry["error"] else []

    def value(self, results: Results) -> float | None:
        if not (samples := self.samples(results)):
            return None
        if self.statistic == "p95" and len(samples) > 1:
            return quantiles(samples, n=20, method="inclusive")[-1]
        return max(samples) if self.statistic == "max" else median(samples)


@dataclass(frozen=True)
class Row:
    """With no `other`, `at_most` bounds the figure itself. `completes` names what the scenario checks."""

    title: str
    ours: Metric
    against: str = ""
    other: Metric | None = None
    faster: float | None = None
    at_most: float | None = None
    completes: str | None = None
    charted: bool = False


def _versus(
    title: str,
    scenario: str,
    name: str = "seconds",
    *,
    statistic: str = "median",
    faster: float | None = None,
    at_most: float | None = None,
) -> Row:
    ours, baseline = (Metric(scenario, name, side, statistic) for side in ("dropflow", "baseline"))
    return Row(title, ours, "baseline", baseline, faster, at_most, charted=bool(faster or at_most))


_THOUSAND, _ONE = Metric("files-1000"), Metric("one-file")
_MILLION = Metric("rows-1m", "task_seconds")
_AT_1S = "baseline at 1 s"

ROWS = (
    _versus("1,000 files, drop to last commit", "files-1000", faster=15),
    Row("1,000 files, drop to last commit", _THOUSAND, _AT_1S, Metric("files-1000-1s", side="baseline")),
    Row("1,000 files, drop to last commit", _THOUSAND, "dlt", Metric("dlt"), faster=1),
    Row("10,000 files, all loaded", Metric("files-10000"), "1,000 files", _THOUSAND, at_most=11),
    Row(
        "A file in another feed meanwhile",
        Metric("files-10000", "bystander_seconds"),
        "usual",
        _ONE,
        at_most=3,
    ),
    Row("Share of that file's delay inside the flood", Metric("files-10000", "overlap_percent")),
    _versus("One file, drop to rows", "one-file", faster=5),
    Row("One file, drop to rows", _ONE, _AT_1S, Metric("one-file-1s", side="baseline")),
    _versus("One file, 95th percentile", "one-file", statistic="p95"),
    Row("1M rows, load task", _MILLION, "raw COPY", Metric("rows-1m", "raw_copy_seconds"), at_most=2.5),
    Row("10M rows, load task", Metric("rows-10m", "task_seconds"), "1M rows", _MILLION, at_most=11),
    Row(
        "10M rows, peak memory",
        Metric("rows-10m", "peak_mib"),
        "1M rows",
        Metric("rows-1m", "peak_mib"),
        at_most=1.25,
    ),
    _versus("Chain of 3 tasks", "chain", faster=3),
    _versus("1,000 mapped tasks", "map-1000", faster=1.3),
    Row("5,000 mapped tasks", Metric("map-5000"), completes="all succeed"),
    Row(
        "1,000 sensors, until all are deferred",
        Metric("sensors", "deferring_seconds"),
        completes="all succeed",
    ),
    Row("1,000 sensors, slots held", Metric("sensors", "slots_held", statistic="max"), at_most=0),
    Row(
        "1,000 sensors, blocked-loop warnings",
        Metric("sensors", "blocked_warnings", statistic="max"),
        at_most=0,
    ),
    _versus("Idle with 3 feeds, CPU of one core", "idle", "cpu_percent", at_most=0.5),
    _versus("Idle with 3 feeds, memory", "idle", "memory_mib", at_most=0.9),
    _versus("Idle with 50 feeds, CPU of one core", "idle-50", "cpu_percent"),
    _versus("Idle with 50 feeds, memory", "idle-50", "memory_mib"),
    Row("A new DAG file shows, slowest", Metric("changes", "new_dag_seconds", statistic="max"), at_most=15),
    Row("An edit shows, slowest", Metric("changes", "edited_dag_seconds", statistic="max"), at_most=15),
    Row("A new feed is waiting, slowest", Metric("changes", "new_feed_seconds", statistic="max"), at_most=30),
    Row("Slot held over a 60 s wait: poke", Metric("sensor-modes", "poke_seconds")),
    Row("Slot held over a 60 s wait: reschedule", Metric("sensor-modes", "reschedule_seconds")),
    Row("Slot held over a 60 s wait: deferrable", Metric("sensor-modes", "deferrable_seconds")),
    Row("First `make up`, images built", Metric("up", "first_seconds")),
    Row("`make up` on a running stack", Metric("up", "repeated_seconds")),
    Row("`make up` after `make down`", Metric("up", "after_down_seconds")),
)
