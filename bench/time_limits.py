"""How late each command and function ends, after its time limit and after a signal.

The tests never assert elapsed time, so this is where those promises are checked. It needs an idle
machine, and exits 1 if any run is too late. See docs/benchmarks.md.
"""

import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import lbmsolve
from bench.qbbn_models import findings_only, latent_classes, smokers
from bench.speed import generate
from bench.suites import LBMSOLVE

_ALLOWED = 0.5
# After a signal, a query that has no estimate yet takes up to 3 s more to draw one.
_ALLOWED_A_STOPPED_QUERY = 3 + _ALLOWED
# A run that is this late is taken to hang.
_HUNG = 60

# A command's arguments, and the same job as a function of `time_limit` or `stop`.
Job = tuple[list[object], Callable[..., object]]


def endless_jobs(folder: Path) -> dict[str, Job]:
    """Each goes on for longer than any moment at which it is stopped here."""
    unsatisfiable = generate(folder / "a.cnf", "ksat -n 5000 --ratio 4.5")
    satisfiable = generate(folder / "b.cnf", "ksat -n 300 --ratio 3")
    weighted = generate(folder / "c.wcnf", "ksat -n 2000 --ratio 8 --max-weight 9")
    graph = generate(folder / "d.edges", "maxcut -n 5000")
    (friends := folder / "e.qbbn").write_text(smokers(300, 2))
    true, unknown = latent_classes(8, 20, seed=0)
    (rules := folder / "f.qbbn").write_text(unknown)
    drawn = lbmsolve.Network.parse(true).simulate(20_000)
    (worlds := folder / "g.csv").write_bytes(findings_only(drawn).csv())

    def query(**options: object) -> object:
        return lbmsolve.Network.read(friends).query(method="sample", tolerance=1e-9, **options)

    def fit(**options: object) -> object:
        return lbmsolve.Network.read(rules).fit(worlds, **options)

    def on_file(name: str, path: Path) -> Job:
        return [name, path], lambda **options: getattr(lbmsolve, name)(path, **options)

    return {
        "sat": on_file("sat", unsatisfiable),
        "maxsat": on_file("maxsat", weighted),
        "maxcut": on_file("maxcut", graph),
        "models": on_file("models", satisfiable),
        "reason": on_file("reason", weighted),
        "query": (["query", friends, "--method", "sample", "--tolerance", 1e-9], query),
        "fit": (["fit", rules, worlds], fit),
    }


def command_lateness(words: list[object], moment: float, number: signal.Signals | None) -> float:
    """Seconds from the time limit, or from the signal, to the end of the process."""
    limit = ["--time-limit", moment + (2 * _HUNG if number else 0)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    due = time.monotonic() + moment
    with subprocess.Popen([*LBMSOLVE, *map(str, words + limit)], **quiet) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(moment)
        if number:
            process.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_HUNG)
        process.kill()
    return time.monotonic() - due


def call_lateness(call: Callable[..., object], moment: float, by_event: bool) -> float:
    """Seconds from the time limit, or from setting `stop`, to the return."""
    due = time.monotonic() + moment
    # Having no answer yet is an error, and must be on time too.
    with suppress(lbmsolve.LbmError):
        if by_event:
            threading.Timer(moment, (stop := threading.Event()).set).start()
            call(time_limit=moment + _HUNG, stop=stop)
        else:
            call(time_limit=moment)
    return time.monotonic() - due


def measure(job: Job, moments: list[float]) -> Iterator[tuple[str, bool, list[float]]]:
    """Each way to end a run, whether it is an interruption, and the lateness at each moment."""
    words, call = job
    for number in (None, signal.SIGTERM, signal.SIGINT):
        name = number.name if number else "--time-limit"
        yield name, bool(number), [command_lateness(words, each, number) for each in moments]
    for name, by_event in (("time_limit=", False), ("stop=", True)):
        yield name, by_event, [call_lateness(call, each, by_event) for each in moments]


def main(
    commands: Annotated[list[str] | None, typer.Argument(help="Default: all seven.")] = None,
    at: Annotated[
        list[float] | None, typer.Option(help="Seconds until a run is stopped. Repeatable.")
    ] = None,
) -> None:
    """Print the worst lateness of each command and function, for each way to end it."""
    subprocess.run([*LBMSOLVE, "warm"], check=True, stdout=subprocess.DEVNULL)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        jobs = endless_jobs(Path(folder))
        for command in commands or jobs:
            for way, interrupts, lateness in measure(jobs[command], at or [0.5, 2]):
                allowed = (
                    _ALLOWED_A_STOPPED_QUERY if command == "query" and interrupts else _ALLOWED
                )
                verdict = "ok" if max(lateness) <= allowed else "LATE"
                # `query` and `fit` plan to end a little before their limit.
                if max(lateness) < (0 if interrupts else -_ALLOWED):
                    verdict = "ENDED BEFORE IT WAS STOPPED"
                failures += verdict != "ok"
                late = f"{max(lateness):5.2f} s late (target {allowed})"
                print(f"{command:7} {way:13} {late}  {verdict}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    typer.run(main)
