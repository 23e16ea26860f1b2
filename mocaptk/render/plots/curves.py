"""Learning curves."""

from collections.abc import Mapping, Sequence

from mocaptk.names import printable
from mocaptk.render.plots.charts import chart, png


def plot_curves(rows: Sequence[Mapping[str, float]], units: Mapping[str, str]) -> bytes:
    """A PNG of the metrics in `units` against samples, with a panel for each unit."""
    figure = chart(9, 6, layout=None)  # automatic layout would take longer than the drawing
    figure.subplots_adjust(left=0.07, right=0.98, top=0.94, bottom=0.09, hspace=0.4)
    present = {key for row in rows for key in row}
    panels: dict[str, list[str]] = {}
    for name in filter(present.__contains__, units):
        panels.setdefault(units[name], []).append(name)
    for number, (title, keys) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(
            2, max((len(panels) + 1) // 2, 2), number, title=title, xlabel="million samples"
        )
        for key in keys:
            known = [row for row in rows if key in row]
            style = "-" if len(known) == len(rows) else ".-"
            axes.plot(
                [r["samples"] / 1e6 for r in known], [r[key] for r in known], style, label=key
            )
        axes.set_ylim(bottom=min(axes.dataLim.ymin, 0) * 1.05)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    return png(figure)


def plot_comparison(
    runs: Mapping[str, Sequence[Mapping[str, float]]], names: Sequence[str]
) -> bytes:
    """A PNG with a panel for each metric in `names`, and in it a line for each run."""
    columns = min(max(len(names), 1), 4)
    lines = max(-(-len(names) // columns), 1)
    figure = chart(max(3.2 * columns, 6), 2.4 * lines + 0.25 * len(runs))
    drawn = []
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(lines, columns, number, title=name, xlabel="million samples")
        axes.grid(alpha=0.3)
        for rows in runs.values():
            points = [(row["samples"] / 1e6, row[name]) for row in rows if name in row]
            drawn += axes.plot([x for x, _ in points], [y for _, y in points], ".-")
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
    labels = [printable(run) for run in runs] if drawn else []
    legend = figure.legend(drawn[: len(runs)], labels, loc="outside upper left", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return png(figure)
