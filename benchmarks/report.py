"""The results as a Markdown table."""

from benchmarks.results import Results
from benchmarks.targets import ROWS, Metric, Row


def report(results: Results) -> str:
    lines = ["| Scenario | Dropflow | Compared with | Ratio | Target | Result |", "|---|---|---|---|---|---|"]
    for row in ROWS:
        other = f"{row.against}: {_figure(row.other, results)}" if row.other else ""
        cells = _figure(row.ours, results), other, _ratio(row, results), _target(row), _verdict(row, results)
        lines.append(f"| {row.title} | {' | '.join(cells)} |")
    entries = {f"{name} on {side}": entry for name, sides in results.items() for side, entry in sides.items()}
    lines += ["", "Medians unless the row says otherwise, with the range and the number of samples."]
    lines += sorted({f"Measured on {entry['machine']}." for entry in entries.values()})
    lines += [f"{name} failed: {entry['error']}" for name, entry in entries.items() if entry["error"]]
    return "\n".join(lines)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _figure(metric: Metric, results: Results) -> str:
    value, samples = metric.value(results), metric.samples(results)
    if value is None:
        return "failed" if metric.failed(results) else "not measured"
    spread = f"{number(min(samples))} to {number(max(samples))}, " if len(samples) > 1 else ""
    return f"{number(value)}{metric.unit} ({spread}n={len(samples)})"


def _ratio(row: Row, results: Results) -> str:
    ours, other = row.ours.value(results), row.other and row.other.value(results)
    if not ours or not other:
        return ""
    if row.ours.name == "seconds" and row.at_most is None:
        return f"{number(other / ours)}× as fast"
    return f"{number(ours / other)}×"


def _target(row: Row) -> str:
    if row.faster is not None:
        return f"{row.faster:g}× as fast"
    if row.at_most is not None:
        return f"at most {row.at_most:g}×" if row.other else f"{row.at_most:g}"
    return row.completes or ""


def _verdict(row: Row, results: Results) -> str:
    if not _target(row):
        return ""
    if row.ours.failed(results):
        return "**missed**"
    ours, other = row.ours.value(results), row.other.value(results) if row.other else 1
    if ours is None or other is None:
        return "not measured"
    too_slow = row.faster is not None and ours * row.faster > other
    too_much = row.at_most is not None and ours > other * row.at_most
    return "**missed**" if too_slow or too_much else "reached"
