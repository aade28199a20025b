"""`lbmsolve query`"""

import gc
import math
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Annotated

import typer

from lbmsolve.cli.output import JsonFlag, print_json, warn
from lbmsolve.cli.process import STARTED, seconds_since_start, stop_on_signals
from lbmsolve.cli.progress import ProgressLine
from lbmsolve.cli.warm import finish_compiling_in_background
from lbmsolve.qbbn.api import DEFAULT_SECONDS, SECONDS_AFTER_STOP, Network
from lbmsolve.qbbn.fields import query_fields
from lbmsolve.qbbn.inference import DEFAULT_TOLERANCE, Method
from lbmsolve.qbbn.limits import OutOfTimeError
from lbmsolve.qbbn.results import Answer, Belief, Explanation, QueryResult, World
from lbmsolve.solve.result import Snapshot
from lbmsolve.support.loading import LOADING

# How long the work gets, once time is up, to hand in what it has.
_GRACE = 0.35
_POLL = 0.02

# A line of text, and the branches under it.
Branch = tuple[str, list["Branch"]]

app = typer.Typer(add_completion=False)


@app.command(
    epilog="Example: lbmsolve query dating.qbbn --observe '~lonely(subj: jack1)' --explain"
)
def query(
    rules: Annotated[
        str, typer.Argument(metavar="RULES", help="A .qbbn file; - is standard input.")
    ],
    queries: Annotated[
        list[str] | None, typer.Option("--query", metavar="Q", help="Ask this too. Repeatable.")
    ] = None,
    observe: Annotated[
        list[str] | None, typer.Option(metavar="LITERAL", help="Observe this too. Repeatable.")
    ] = None,
    method: Annotated[
        Method, typer.Option(help="auto is exact where that fits, and samples the rest.")
    ] = Method.AUTO,
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Seconds from process start. "
            f"Default: none, but estimates stop improving after {DEFAULT_SECONDS:.0f}.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the sampler.")] = 0,
    tolerance: Annotated[
        float, typer.Option(metavar="T", help="Sample until each 95% half-width is this small.")
    ] = DEFAULT_TOLERANCE,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the rules and observations behind each answer.")
    ] = False,
    mpe: Annotated[bool, typer.Option("--mpe", help="Also find the most probable world.")] = False,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw the proposition graph.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the probabilities of a rule file's queries, given its observations."""
    stop = stop_on_signals()
    # A large network is millions of tuples and no garbage.
    gc.disable()
    if plot is not None:
        from lbmsolve.plots.canvas import picture_format

        picture_format(plot)

    # Kept to the end, because freeing a large one would delay the answer.
    networks: list[Network] = []

    def work() -> QueryResult:
        networks.append(Network.read(rules))
        return networks[0].query(
            queries or (),
            observe or (),
            method=method,
            time_limit=time_limit,
            seed=seed,
            tolerance=tolerance,
            explain=explain,
            mpe=mpe,
            graph=plot is not None,
            stop=stop,
            started=STARTED,
        )

    limit = math.inf if time_limit is None else max(time_limit, 0)
    result = _in_time(work, stop, limit, may_estimate=lambda: bool(networks) and method.may_sample)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        print_json(query_fields(result, seconds_since_start()))
    else:
        sys.stdout.writelines(f"{line}\n" for line in _lines(result))
    sys.stdout.flush()
    if plot is not None and result.graph:
        from lbmsolve.plots.propositions import plot_propositions

        plot_propositions(result.graph, plot)


def _in_time(
    work: Callable[[], QueryResult],
    stop: threading.Event,
    limit: float,
    may_estimate: Callable[[], bool],
) -> QueryResult:
    """Work in another thread, since reading and compiling cannot be interrupted."""
    outcome: Future[QueryResult] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    progress = ProgressLine()
    while worker.is_alive() and not stop.is_set() and seconds_since_start() < limit:
        worker.join(_POLL)
        phase = "loading compiled code" if LOADING.running else "working"
        progress.show(Snapshot(seconds_since_start(), phase, 0, None, None))
    extra = min(SECONDS_AFTER_STOP, limit - seconds_since_start()) if may_estimate() else 0.0
    worker.join(_GRACE + max(extra, 0.0))
    progress.erase()
    if not outcome.done():
        finish_compiling_in_background()
        if LOADING.running:
            warn("this run was spent compiling; 'lbmsolve warm' does that once and for all")
        raise OutOfTimeError
    return outcome.result()


def _number(probability: float, exact: bool) -> str:
    if exact:
        return f"{probability:.6g}" if probability < 0.999999 else f"{probability:.12g}"
    return f"about {probability:.3g}"


def _verdict(answer: Answer) -> str:
    if answer.exact:
        return f"{_number(answer.probability, True):<11} exact"
    if answer.error is None:
        return f"{answer.probability:<11.4g} approximate"
    digits = 1 - math.floor(math.log10(answer.error))
    return f"{answer.probability:<11.{digits}f} ± {answer.error:.{digits}f} (95%)"


def _lines(result: QueryResult) -> Iterator[str]:
    width = min(60, max((len(answer.query) for answer in result.answers), default=0))
    for answer in result.answers:
        yield f"{answer.query:<{width}}  {_verdict(answer)}"
        if answer.explanation:
            yield from _drawn(_branches(answer.explanation))
            yield ""
    if result.log_evidence or not result.answers:
        about = "" if result.log_evidence_exact else "about "
        yield f"log evidence: {about}{result.log_evidence:.6g}"
    if result.world:
        yield from _world_lines(result.world)


def _branches(explanation: Explanation) -> list[Branch]:
    observations: list[Branch] = [
        (f"observed {name}: without it, {_number(without, exact)}", [])
        for name, without, exact in explanation.observations
    ]
    beliefs = list(map(_branch, explanation.beliefs))
    return observations + (beliefs[0][1] if len(beliefs) == 1 else beliefs)


def _branch(belief: Belief) -> Branch:
    below: list[Branch] = [
        (f"line {line}: {text}", list(map(_branch, premises)))
        for line, text, premises in belief.reasons
    ]
    if belief.omitted:
        below.append((f"and {belief.omitted:,} more", []))
    note = " (observed)" if belief.observed else ""
    return f"{belief.name}  {_number(belief.probability, belief.exact)}{note}", below


def _drawn(branches: list[Branch], indent: str = "") -> Iterator[str]:
    for position, (text, below) in enumerate(branches, 1):
        last = position == len(branches)
        yield f"{indent}{'└─' if last else '├─'} {text}"
        yield from _drawn(below, indent + ("   " if last else "│  "))


def _world_lines(world: World) -> Iterator[str]:
    standing = "proven best" if world.proven else "best found, not proven"
    yield f"\nmost probable world ({standing}), log probability {world.log_probability:.6g}"
    causes: list[Branch] = [
        (f"line {n}: {p:g}: {rule}", []) for n, rule, p, holds in world.causes if holds
    ]
    true: list[Branch] = [(name, []) for name, value in world.values.items() if value]
    yield from _drawn([("causes that take effect", causes), ("true; the rest is false", true)])
