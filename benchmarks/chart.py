"""The bar chart of docs/reference/performance.md."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.measure import Run


def draw(title: str, runs: dict[str, Run], path: Path) -> None:
    """The first bar is ours."""
    figure = Figure(figsize=(9, 0.5 + 0.45 * len(runs)), layout="constrained")
    colors = ["#d9480f"] + ["#adb5bd"] * (len(runs) - 1)
    measures = {
        "seconds": [run.seconds for run in runs.values()],
        "peak MB": [run.megabytes for run in runs.values()],
    }
    for axes, (unit, values) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        axes.bar_label(axes.barh(list(runs), values, color=colors), fmt="{:,.0f}", padding=3)
        axes.set_title(f"{title}: {unit}", loc="left", fontsize=10)
        axes.set(xticks=[], xlim=(0, 1.15 * max(values)))
        axes.tick_params(left=False, labelleft=unit == "seconds")
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
    figure.savefig(path, dpi=100)
