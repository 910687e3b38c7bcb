"""The rows of the report: what is compared with what."""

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
    title: str
    ours: Metric
    against: str = ""
    other: Metric | None = None
    charted: bool = False


def _versus(title: str, scenario: str, name: str = "seconds", *, charted: bool = True) -> Row:
    return Row(title, Metric(scenario, name), "stock", Metric(scenario, name, "baseline"), charted)


def _most(title: str, scenario: str, name: str) -> Row:
    return Row(title, Metric(scenario, name, statistic="max"))


def _beside(title: str, scenario: str, name: str, against: str) -> Row:
    return Row(title, Metric(scenario, name), against, Metric(scenario, f"reference_{name}"))


_ONE, _THOUSAND = Metric("one-file"), Metric("files-1000")
_MILLION = Metric("rows-1m", "task_seconds")
_ONE_TITLE, _THOUSAND_TITLE = "One finished file, drop to rows", "1,000 files, drop to last commit"
_TUNED = "tuned stock"

ROWS = (
    Row(_ONE_TITLE, _ONE, _TUNED, Metric("one-file-tuned", side="baseline"), charted=True),
    Row(_ONE_TITLE, _ONE, "stock at 1 s", Metric("one-file-1s", side="baseline")),
    _versus(_ONE_TITLE, "one-file", charted=False),
    Row("One finished file, 95th percentile", Metric("one-file", statistic="p95")),
    Row("One file written in place", Metric("one-file-in-place")),
    _beside("One finished file among 200 feeds", "feeds-200", "seconds", "among 3"),
    Row(_THOUSAND_TITLE, _THOUSAND, _TUNED, Metric("files-1000", side="baseline"), charted=True),
    Row(_THOUSAND_TITLE, _THOUSAND, "dlt", Metric("dlt")),
    Row("10,000 files, all loaded", Metric("files-10000"), "1,000 files", _THOUSAND),
    Row("A file in another feed meanwhile", Metric("files-10000", "bystander_seconds"), "usual", _ONE),
    Row("Share of that file's delay inside the flood", Metric("files-10000", "overlap_percent")),
    Row("1M rows, load task", _MILLION, "raw COPY", Metric("rows-1m", "raw_copy_seconds")),
    Row("10M rows, load task", Metric("rows-10m", "task_seconds"), "1M rows", _MILLION),
    Row("10M rows, peak memory", Metric("rows-10m", "peak_mib"), "1M rows", Metric("rows-1m", "peak_mib")),
    Row("Table after 30 replacements", Metric("replace", "last_mib"), "one", Metric("replace", "first_mib")),
    Row("A killed worker, until its load runs again", Metric("killed-worker")),
    _versus("Chain of 3 tasks", "chain"),
    _versus("1,000 mapped tasks", "map-1000"),
    Row("5,000 mapped tasks", Metric("map-5000")),
    Row("1,000 sensors, until all are deferred", Metric("sensors", "deferring_seconds")),
    _most("1,000 sensors, slots held", "sensors", "slots_held"),
    _most("1,000 sensors, blocked-loop warnings", "sensors", "blocked_warnings"),
    _versus("Idle with 3 feeds, CPU of one core", "idle", "cpu_percent"),
    _versus("Idle with 3 feeds, memory", "idle", "memory_mib"),
    _beside("Idle with 200 feeds, CPU", "feeds-200", "cpu_percent", "3 feeds"),
    Row("Idle with 200 feeds, memory", Metric("feeds-200", "memory_mib")),
    _beside("Idle with 100,000 unwanted files, CPU", "unwanted", "cpu_percent", "none"),
    Row("Memory at its peak, 1,000 files", Metric("footprint", "peak_mib")),
    Row("Disk: images and volumes of a new stack", Metric("footprint", "disk_mib")),
    _most("A new DAG file shows, slowest", "changes", "new_dag_seconds"),
    _most("An edit shows, slowest", "changes", "edited_dag_seconds"),
    _most("A new feed is waiting, slowest", "changes", "new_feed_seconds"),
    Row("Slot held over a 60 s wait: poke", Metric("sensor-modes", "poke_seconds")),
    Row("Slot held over a 60 s wait: reschedule", Metric("sensor-modes", "reschedule_seconds")),
    Row("Slot held over a 60 s wait: deferrable", Metric("sensor-modes", "deferrable_seconds")),
    Row("First `make up`, images built", Metric("up", "first_seconds")),
    Row("`make up` on a running stack", Metric("up", "repeated_seconds")),
    Row("`make up` after `make down`", Metric("up", "after_down_seconds")),
)
