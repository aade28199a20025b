"""Loss and accuracy against the epoch."""

from lbmsolve.learn.model import Curve
from lbmsolve.plots.canvas import canvas
from lbmsolve.support.files import FilePath


def plot_curve(curve: Curve, path: FilePath, title: str = "") -> None:
    panels = [("reconstruction loss", curve.loss, curve.held_out_loss)]
    if curve.accuracy:
        panels = [
            ("loss, -log p(y|x)", curve.loss, curve.held_out_loss),
            ("accuracy", curve.accuracy, curve.held_out_accuracy),
        ]
    with canvas(path, width=2 + 4.5 * len(panels), height=4.5) as figure:
        figure.suptitle(title)
        for place, (quantity, *lines) in enumerate(panels, 1):
            axes = figure.add_subplot(1, len(panels), place)
            for rows, values in zip(("training rows", "held-out rows"), lines, strict=True):
                if values:
                    marker = "o" if len(values) < 30 else ""
                    label = f"{rows}: {values[-1]:.3f}"
                    axes.plot(range(1, len(values) + 1), values, marker=marker, label=label)
            axes.set(xlabel="epoch", ylabel=quantity)
            axes.locator_params(axis="x", integer=True)
            axes.grid(alpha=0.3)
            axes.legend()
