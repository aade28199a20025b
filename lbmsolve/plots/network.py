"""A picture of a machine: its two layers if it is small, else its matrix."""

from typing import TYPE_CHECKING

import numpy as np

from lbmsolve.plots.canvas import canvas
from lbmsolve.rbm.translation import Translation
from lbmsolve.rbm.wording import conjunction_texts, number_text, visible_labels
from lbmsolve.support.files import FilePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_UNITS_DRAWN = 60
_PIXELS = 400
_POSITIVE, _NEGATIVE = "#2166ac", "#b2182b"


def plot_network(machine: Translation, path: FilePath, title: str = "") -> None:
    tallest = max(machine.visible_count, machine.hidden_count)
    is_small = tallest <= _MOST_UNITS_DRAWN
    with canvas(path, 9, max(3.5, 1.2 + 0.32 * tallest) if is_small else 7) as figure:
        axes = figure.add_subplot()
        sizes = f"{machine.visible_count:,} visible and {machine.hidden_count:,} hidden units"
        figure.suptitle(f"{title}: {sizes}" if title else sizes)
        (_draw_layers if is_small else _draw_matrix)(axes, machine)


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _draw_layers(axes: "Axes", machine: Translation) -> None:
    left = -(np.arange(machine.visible_count) + 0.5) / max(machine.visible_count, 1)
    right = -(np.arange(machine.hidden_count) + 0.5) / max(machine.hidden_count, 1)
    units, labels = list(machine.units()), visible_labels(machine)
    heaviest = max((unit.weight for unit in units), default=1)

    def label(text: str, side: int, height: float) -> None:
        shift, align = ((-12, 0), "right") if side == 0 else ((12, 0), "left")
        axes.annotate(
            text, (side, height), shift, textcoords="offset points", ha=align, va="center"
        )

    for height, name, bias in zip(left, labels, machine.visible_bias, strict=True):
        label(_shortened(name, 24) + f"  (bias {number_text(bias)})" * bool(bias), 0, height)
    for height, unit, text in zip(right, units, conjunction_texts(machine, labels), strict=True):
        numbers = f"weight {float(unit.weight):g}, bias {float(unit.bias):g}"
        label(f"{_shortened(text, 36)}  ({numbers})", 1, height)
        for literal in unit.literals:
            axes.plot(
                [0, 1],
                [left[abs(literal) - 1], height],
                color=_POSITIVE if literal > 0 else _NEGATIVE,
                linestyle="-" if literal > 0 else "--",
                linewidth=0.7 + 1.8 * float(unit.weight / heaviest) ** 0.5,
            )
    for side, heights, face in ((0, left, "white"), (1, right, "0.7")):
        axes.scatter([side] * len(heights), heights, 220, face, edgecolors="black", zorder=3)
    axes.plot([], [], color=_POSITIVE, label="positive weight")
    axes.plot([], [], "--", color=_NEGATIVE, label="negative weight")
    axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    axes.set_axis_off()


def _draw_matrix(axes: "Axes", machine: Translation) -> None:
    rows = machine.conjunctions
    shape = max(machine.hidden_count, 1), machine.visible_count
    height, width = (min(size, _PIXELS) for size in shape)
    down = np.repeat(np.arange(len(rows)) * height // shape[0], rows.lengths)
    across = (np.abs(rows.literals).astype(np.int64) - 1) * width // shape[1]
    signs, counts = (
        np.bincount(down * width + across, weights, height * width).reshape(height, width)
        for weights in (np.sign(rows.literals), None)
    )
    image = axes.imshow(
        np.ma.masked_where(counts == 0, signs / np.maximum(counts, 1)),
        "coolwarm_r",
        vmin=-1,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(0.5, shape[1] + 0.5, shape[0] + 0.5, 0.5),
    )
    axes.set(xlabel="visible unit", ylabel="hidden unit")
    axes.figure.colorbar(image, ax=axes, label="mean sign of the weights", ticks=[-1, 0, 1])
