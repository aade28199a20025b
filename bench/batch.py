"""A batch beside a shell loop, two jobs beside one, and memory over many files.

See docs/batch.md.
"""

import random
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Annotated

import psutil
import typer

from bench.speed import generate, wall_seconds
from bench.suites import LBMSOLVE
from lbmsolve import read_results


def _clauses(rng: random.Random, variables: int, count: int) -> list[list[int]]:
    numbers = range(1, variables + 1)
    return [[rng.choice((-v, v)) for v in rng.sample(numbers, 3)] for _ in range(count)]


def _row(*words: object) -> str:
    return " ".join(map(str, words))


def _small_file(rng: random.Random, kind: str) -> list[str]:
    size = rng.randint(8, 14)
    if kind == "cnf":
        rows = _clauses(rng, 6 * size, 25 * size)
        return [f"p cnf {6 * size} {len(rows)}", *(_row(*row, 0) for row in rows)]
    if kind == "wcnf":
        return [_row(rng.randint(1, 9), *row, 0) for row in _clauses(rng, 2 * size, 10 * size)]
    if kind == "txt":
        edges = [_row(*rng.sample(range(1, size + 1), 2), 1) for _ in range(2 * size)]
        return [_row(size, len(edges)), *edges]
    if kind == "lbm":
        rows = [[f"{'~' * (x < 0)}v{abs(x)}" for x in row] for row in _clauses(rng, size, 4 * size)]
        return [f"{rng.randint(1, 9)}: {a} & {b} -> {c}" for a, b, c in rows]
    rules = [
        f"{rng.uniform(0.1, 0.9):.2f}: p{rng.randrange(n)} -> p{n}" for n in [*range(1, size)] * 2
    ]
    return ["0.4: p0", *rules, f"observe p{size - 1}", "query p1"]


def write_small_files(folder: Path, count: int) -> Path:
    rng = random.Random(0)
    folder.mkdir()
    for number in range(count):
        kind = ("cnf", "wcnf", "txt", "lbm", "qbbn")[number % 5]
        (folder / f"{number:05}.{kind}").write_text("\n".join(_small_file(rng, kind)) + "\n")
    return folder


def timed_batch(files: Path, scratch: Path, *flags: object) -> tuple[float, list[dict]]:
    (output := scratch / "results.jsonl").unlink(missing_ok=True)
    seconds = wall_seconds(*LBMSOLVE, "batch", files, "-o", output, *flags)
    lines = sorted(read_results(output), key=lambda line: line["file"])
    assert not [line for line in lines if "error" in line]
    return seconds, lines


def loop(scratch: Path, data: Path | None, sample: int) -> Iterator[str]:
    files = data or write_small_files(scratch / "small", 1000)
    one, lines = timed_batch(files, scratch, "--jobs", 1)
    two, _ = timed_batch(files, scratch, "--jobs", 2)
    chosen = random.Random(0).sample(lines, min(sample, len(lines)))
    script = "\n".join(shlex.join([*LBMSOLVE, line["command"], line["file"]]) for line in chosen)
    (scratch / "loop.sh").write_text(script)
    shell = wall_seconds("sh", scratch / "loop.sh") * len(lines) / len(chosen)
    yield (
        f"{len(lines)} files: a shell loop {shell:.0f} s (from {len(chosen)} of them); "
        f"one job {one:.1f} s, {shell / one:.1f} times as fast; "
        f"two jobs {two:.1f} s, {shell / two:.1f} times (target 10)"
    )


def jobs(scratch: Path, **_) -> Iterator[str]:
    """Each file gets a fixed amount of work. Under a time limit, even one core would scale."""
    (folder := scratch / "slow").mkdir()
    first = generate(folder / "0.txt", "maxcut -n 2000 -m 20000")
    flags = ["--engine", "gibbs", "--steps"]
    _, (line,) = timed_batch(first, scratch, "--engine", "gibbs", "--time-limit", 1)
    for number in range(1, 30):
        generate(folder / f"{number}.txt", f"maxcut -n 2000 -m 20000 --seed {number}")
    one, lines = timed_batch(folder, scratch, *flags, line["steps"], "--jobs", 1)
    two, _ = timed_batch(folder, scratch, *flags, line["steps"], "--jobs", 2)
    yield (
        f"{len(lines)} files of {median(line['seconds'] for line in lines):.2f} s: "
        f"one job {one:.1f} s, two jobs {two:.1f} s: {one / two:.2f} times (target 1.8)"
    )


def memory(scratch: Path, **_) -> Iterator[str]:
    files, output = write_small_files(scratch / "many", 10_000), scratch / "many.jsonl"
    output.touch()
    words = [*LBMSOLVE, "batch", files, "-o", output, "--jobs", "2"]
    run, done, marks = psutil.Popen(words, stdout=subprocess.DEVNULL), 0, [1000, 5000, 9900]
    with output.open("rb") as stream:
        while marks and run.poll() is None:
            time.sleep(0.1)
            done += stream.read().count(b"\n")
            with suppress(psutil.Error):
                if done >= marks[0]:
                    ours, *rest = (p.memory_info().rss / 2**20 for p in [run, *run.children()])
                    workers = " and ".join(f"{each:.0f}" for each in rest)
                    yield f"after {marks.pop(0)} files: batch {ours:.0f} MB, workers {workers} MB"
    assert run.wait() == 0


PARTS = {"loop": loop, "jobs": jobs, "memory": memory}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None,
    data: Annotated[Path | None, typer.Option(help="For loop: a folder of your own files.")] = None,
    sample: Annotated[int, typer.Option(help="How many files the shell loop is timed on.")] = 1000,
) -> None:
    subprocess.run([*LBMSOLVE, "warm"], check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as scratch:
        for name in parts or PARTS:
            for line in PARTS[name](scratch=Path(scratch), data=data, sample=sample):
                print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
