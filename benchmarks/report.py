"""The results as a Markdown table."""

from benchmarks.comparisons import ROWS, Metric, Row
from benchmarks.results import Results


def report(results: Results) -> str:
    lines = ["| Scenario | Dropflow | Compared with | Ratio |", "|---|---|---|---|"]
    for row in (row for row in ROWS if row.ours.scenario in results):
        other = f"{row.against}: {_figure(row.other, results)}" if row.other else ""
        cells = _figure(row.ours, results), other, _ratio(row, results)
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
    if row.other and row.other.side == "baseline" and row.ours.name == "seconds":
        return f"{number(other / ours)}× as fast"
    return f"{number(ours / other)}×"
