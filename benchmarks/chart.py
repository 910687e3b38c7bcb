"""Dropflow beside the others, a panel for each charted row."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.comparisons import ROWS, Row
from benchmarks.report import number
from benchmarks.results import Results

_OURS, _OTHERS = "#0b6bcb", "#a3abb5"


def draw(results: Results, path: Path) -> bool:
    """Write the chart, unless nothing has been measured on both sides."""
    panels = [
        (row, _bars(row, results))
        for row in ROWS
        if row.charted and row.other and row.ours.samples(results) and row.other.samples(results)
    ]
    if not panels:
        return False
    heights = [len(bars) for _, bars in panels]
    figure = Figure(figsize=(8, 0.28 * sum(heights) + 0.45 * len(panels) + 0.3), layout="constrained")
    figure.supxlabel("Medians; shorter is better. Each panel has its own scale.", fontsize=9)
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (row, bars) in zip(grid[:, 0], panels, strict=True):
        drawn = axes.barh(list(bars), list(bars.values()), color=[_OURS] + [_OTHERS] * (len(bars) - 1))
        axes.bar_label(drawn, [f"{number(value)}{row.ours.unit}" for value in bars.values()], padding=4)
        axes.set_title(row.title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xticks=[], xlim=(0, 1.15 * max(bars.values())), frame_on=False)
        axes.tick_params(left=False)
        axes.invert_yaxis()
    # The same results give the same bytes.
    with rc_context({"svg.hashsalt": "dropflow"}):
        figure.savefig(path, metadata={"Date": None})
    return True


def _bars(row: Row, results: Results) -> dict[str, float]:
    metrics = {"Dropflow": row.ours} | {r.against: r.other for r in ROWS if r.ours == row.ours and r.other}
    return {name: value for name, metric in metrics.items() if (value := metric.value(results)) is not None}
