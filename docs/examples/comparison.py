"""What the examples share: their flags, and a table of each method's scores over the seeds."""

import argparse
import json
from collections.abc import Callable
from statistics import mean, stdev

import torch

from lbmsolve.learn.torch import LogicLayer

Scores = dict[str, float]


def flags(description: str, steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog="Example: python %(prog)s --seeds 2 --steps 100"
    )
    parser.add_argument("--seeds", type=positive, default=5, help="runs of each method")
    parser.add_argument("--steps", type=positive, default=steps, help="training steps a run")
    parser.add_argument("--validate", action="store_true", help="score on validation data")
    parser.add_argument("--json", action="store_true", help="print every run's scores")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def perceptron(inputs: int, outputs: int) -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Linear(inputs, 64), torch.nn.ReLU(), torch.nn.Linear(64, outputs)
    )


def percent(marks: torch.Tensor) -> float:
    return 100 * marks.double().mean().item()


def violations(layer: LogicLayer, outputs: torch.Tensor, projected: torch.Tensor) -> Scores:
    return {
        "violating": percent(~layer.satisfied(outputs)),
        "after projection": percent(~layer.satisfied(projected)),
    }


def compare(
    methods: list[str], run: Callable[[str, int], Scores], options: argparse.Namespace
) -> None:
    """A seed gives every method the same data, starting weights and batches."""
    torch.set_num_threads(1)  # The networks are too small to gain from more.
    runs = {method: [run(method, seed) for seed in range(options.seeds)] for method in methods}
    if options.json:
        print(json.dumps(runs))
        return
    keys = list(runs[methods[0]][0])
    print(f"Percent, mean ± standard deviation over {options.seeds} seeds")
    print(" " * 18 + "".join(f"{key:>18}" for key in keys))
    for method, scores in runs.items():
        columns = ([each[key] for each in scores] for key in keys)
        cells = (f"{mean(each):.1f} ± {stdev(each) if each[1:] else 0:.1f}" for each in columns)
        print(f"{method:18}" + "".join(f"{cell:>18}" for cell in cells))
