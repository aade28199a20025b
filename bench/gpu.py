"""`gibbs` on a GPU beside one CPU core: updates a second, and MaxCut gaps. See docs/gpu.md."""

import json
import os
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import typer

import lbmsolve
from bench.suites import LBMSOLVE, from_disk, known_number
from lbmsolve.engines.gibbs.cuda.engine import GpuPopulation
from lbmsolve.engines.gibbs.population import LanePopulation

POPULATIONS = {"cpu": LanePopulation, "cuda": GpuPopulation}
Paths = Annotated[list[Path], typer.Argument(help="Instances, or folders of them.")]

app = typer.Typer(add_completion=False)


def update_rates(path: Path, device: str, seconds: float) -> tuple[int, float, float]:
    """The chains, and their updates a second: within sweeps, and over the whole run."""
    problem, tally = lbmsolve.load_problem(path), Counter()
    solve = lbmsolve.maxcut if type(problem).__name__ == "Graph" else lbmsolve.maxsat
    solve(problem, engine="gibbs", device=device, threads=1, steps=1)
    sweep = POPULATIONS[device].sweep

    # `Result.steps` would not do: it also counts the work of recombining.
    def counted(chains, temperatures, rng) -> None:
        began = time.perf_counter()
        sweep(chains, temperatures, rng)
        tally["seconds"] += time.perf_counter() - began
        tally["sweeps"] += len(temperatures)
        if not tally["chains"]:
            tally["chains"], tally["variables"] = chains.count, len(chains.values(0))

    with patch.object(POPULATIONS[device], "sweep", counted):
        result = solve(problem, engine="gibbs", device=device, threads=1, time_limit=seconds)
    updates = tally["sweeps"] * tally["variables"] * tally["chains"]
    return tally["chains"], updates / tally["seconds"], updates / result.seconds


@app.command()
def updates(paths: Paths, seconds: float = 2) -> None:
    """Billions of updates a second. The target is 30 times one core's."""
    print("| File | GPU chains | Sweeps: CPU | GPU | Ratio | Whole run: CPU | GPU | Ratio |")
    for name, path, _ in (instance for given in paths for instance in from_disk(given)):
        (_, *cpu), (chains, *gpu) = (update_rates(path, device, seconds) for device in POPULATIONS)
        cells = (
            f"{one / 1e9:.1f} | {many / 1e9:.0f} | {many / one:.0f}"
            for one, many in zip(cpu, gpu, strict=True)
        )
        print(f"| {name} | {chains} | {' | '.join(cells)} |", flush=True)


def cut(path: Path, device: str, core: int, seconds: float, seed: int) -> int:
    flags = f"--engine gibbs --device {device} --threads 1 --time-limit {seconds} --seed {seed}"
    words = ["taskset", "-c", str(core), *LBMSOLVE, "maxcut", path, *flags.split()]
    return json.loads(subprocess.check_output([*words, "--json", "--exit-zero"]))["cut"]


@app.command()
def gaps(paths: Paths, seconds: float = 10, seed: int = 0) -> None:
    """Shortfalls from the index's best known cuts. The two commands run at once, a core each."""
    subprocess.run([*LBMSOLVE, "warm", "--device", "cuda"], check=True)
    cores, totals = sorted(os.sched_getaffinity(0)), Counter()
    print("| Graph | Best known | CPU gap | GPU gap |")
    for name, path, known in (instance for given in paths for instance in from_disk(given)):
        with ThreadPoolExecutor() as pool:
            runs = {
                device: pool.submit(cut, path, device, core, seconds, seed)
                for device, core in (("cpu", cores[len(cores) // 3]), ("cuda", cores[-1]))
            }
        cuts = {device: run.result() for device, run in runs.items()}
        best = known_number(known) or max(cuts.values())
        totals.update({device: best - found for device, found in cuts.items()})
        print(f"| {name} | {best} | {best - cuts['cpu']} | {best - cuts['cuda']} |", flush=True)
    print(f"| Total | | {totals['cpu']} | {totals['cuda']} |")


if __name__ == "__main__":
    app()
