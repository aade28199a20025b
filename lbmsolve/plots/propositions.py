"""The proposition graph, with causes on the left and each probability in its box."""

import textwrap

from lbmsolve.plots.canvas import canvas
from lbmsolve.qbbn.gates import Gate, Rule, ancestry
from lbmsolve.qbbn.results import Belief, PropositionGraph
from lbmsolve.support.files import FilePath
from lbmsolve.support.interval_text import range_text

_COLUMN_INCHES, _ROW_INCHES = 2.3, 0.85


def _positions(graph: PropositionGraph) -> dict[int, tuple[int, float]]:
    """Each box is to the right of its premises, or, on a cycle, of those that come first."""
    premises: list[list[int]] = [[] for _ in graph.beliefs]
    for premise, conclusion, _ in graph.links:
        premises[conclusion].append(premise)
    order = ancestry([Gate([Rule(tuple(some))]) for some in premises], range(len(premises)))
    depth: dict[int, int] = {}
    for node in order.sequence:
        cycle = order.cycles.get(node, [node])
        outside = [depth[p] for member in cycle for p in premises[member] if p not in cycle]
        depth[node] = max(outside, default=-1) + 1 + cycle.index(node) % round(len(cycle) ** 0.5)
    for node in depth:
        if not premises[node]:
            depth[node] = min((depth[c] for p, c, _ in graph.links if p == node), default=1) - 1
    positions: dict[int, tuple[int, float]] = {}

    def height(node: int) -> float:
        placed = [positions[premise][1] for premise in premises[node] if premise in positions]
        return sum(placed) / len(placed) if placed else 0.0

    for column in sorted(set(depth.values())):
        members = sorted((node for node in depth if depth[node] == column), key=height)
        positions |= {node: (column, i - (len(members) - 1) / 2) for i, node in enumerate(members)}
    return positions


def _label(belief: Belief) -> str:
    name = textwrap.fill(belief.name, 22, max_lines=3, placeholder="…")
    if belief.observed:
        return f"{name}\nobserved {'true' if belief.probability else 'false'}"
    number = f"{belief.probability:.3g}" if belief.exact else range_text(belief.low, belief.high)
    return f"{name}\n{number}"


def plot_propositions(graph: PropositionGraph, path: FilePath) -> None:
    positions = _positions(graph)
    columns = max((x for x, _ in positions.values()), default=0) + 1
    rows = 2 * max((y for _, y in positions.values()), default=0) + 1
    with canvas(path, max(7, columns * _COLUMN_INCHES), 1 + rows * _ROW_INCHES) as figure:
        from matplotlib import colormaps

        axes = figure.add_subplot(xlim=(-0.5, columns - 0.5), ylim=(rows / 2, -rows / 2))
        axes.set_axis_off()
        boxes = []
        for node, belief in enumerate(graph.beliefs):
            box = {
                "boxstyle": "square,pad=0.4" if belief.observed else "round,pad=0.4",
                "facecolor": colormaps["Blues"](0.55 * belief.probability),
                "edgecolor": "darkorange" if belief.observed else "black",
                "linewidth": 2.2 if belief.observed or node in graph.asked else 0.6,
                "alpha": 0.85,
            }
            text = axes.text(
                *positions[node], _label(belief), ha="center", va="center", size=8, bbox=box
            )
            boxes.append(text.get_bbox_patch())
        # Arrows pass under the boxes, and need to know their outlines first.
        figure.draw_without_rendering()
        for premise, conclusion, against in graph.links:
            arrow = {
                "arrowstyle": "-|>",
                "color": "firebrick" if against else "dimgray",
                "linestyle": "--" if against else "-",
                "connectionstyle": "arc3,rad=0.12",
                "patchA": boxes[premise],
                "patchB": boxes[conclusion],
            }
            axes.annotate("", positions[conclusion], positions[premise], arrowprops=arrow, zorder=1)
        more = f"; {graph.omitted:,} more not shown" if graph.omitted else ""
        key = "Darker is likelier. Bold: queried. Orange: observed. Dashed: counts against"
        axes.set_title(key + more, size=8)
