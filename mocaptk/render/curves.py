"""Learning curves."""

from collections.abc import Mapping, Sequence

from mocaptk.render.charts import chart, png

_PANELS = {
    "Reward a step": ["reward", "style_reward"],
    "Return": ["return"],
    "Loss": ["cloning_loss"],
    "Share of episodes": ["survival", "completed", "pushed_survival", "lifted"],
    "Success": ["success", "plain_success", "safe_success"],
    "Style recognised": ["controllability", "least_controllability", "recognised"],
    "Error (mm)": ["pose_error_mm", "coverage_error_mm"],
    "Torque (N m)": ["torque_error"],
    "Speed (m/s)": ["speed", "reference_speed", "commanded_speed", "velocity_error"],
}


def plot_curves(rows: Sequence[Mapping[str, float]]) -> bytes:
    """A PNG of a run's metrics against its samples. A row may lack any key but `samples`."""
    figure = chart(9, 6, layout=None)  # one would take longer than all the rest
    figure.subplots_adjust(left=0.07, right=0.98, top=0.94, bottom=0.09, hspace=0.4)
    present = {key for row in rows for key in row}
    panels = {title: [key for key in keys if key in present] for title, keys in _PANELS.items()}
    panels = {title: keys for title, keys in panels.items() if keys}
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
        if len(_PANELS[title]) > 1:
            axes.legend(frameon=False)
    return png(figure)
