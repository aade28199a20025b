"""`lbmsolve models`"""

import json
import sys
from typing import Annotated

import numpy as np
import typer

from lbmsolve.cli import flags
from lbmsolve.cli.answer import WarningPrinter, count_text
from lbmsolve.cli.output import JsonFlag
from lbmsolve.cli.process import STARTED, seconds_since_start, stop_on_signals
from lbmsolve.cli.warm import finish_compiling_in_background
from lbmsolve.formats.json_text import json_object
from lbmsolve.logic.names import literal_text
from lbmsolve.reasoning import models as listing
from lbmsolve.reasoning.models import Models
from lbmsolve.solve.settings import DEFAULT_SEED

app = typer.Typer(add_completion=False)


@app.command(epilog="Example: lbmsolve models xor.lbm --limit 10")
def models(
    file: flags.File,
    given: flags.Assume = None,
    engine: flags.ReasoningEngine = "auto",
    time_limit: flags.ReasoningTimeLimit = None,
    threads: flags.Threads = None,
    seed: flags.Seed = DEFAULT_SEED,
    file_format: flags.Format = None,
    relaxed: flags.Relaxed = False,
    as_json: JsonFlag = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many models.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Count them, and list none.")] = False,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Draw this many at random, with replacement.")
    ] = None,
    project: Annotated[
        list[str] | None,
        typer.Option(
            "--project",
            "--show",
            metavar="VARIABLES",
            help="Tell models apart by these alone. Default: the file's 'c ind' lines, or all.",
        ),
    ] = None,
) -> None:
    """List, count or sample the assignments that satisfy every hard formula."""
    printer = _Printer(as_json)
    found = listing.models(
        file,
        limit=limit,
        count=count,
        sample=sample,
        project=project,
        on_models=None if count else printer.print_batch,
        given=given or (),
        engine=engine,
        time_limit=time_limit,
        threads=threads,
        seed=seed,
        format=file_format,
        relaxed=relaxed,
        stop=stop_on_signals(),
        listener=WarningPrinter(),
        started=STARTED,
    )
    printer.finish(found, is_sample=sample is not None)
    finish_compiling_in_background()


class _Printer:
    """Models go out as they come, in JSON too."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._words: np.ndarray | None = None

    def _word(self, batch: Models, column: int, value: bool) -> str:
        if batch.names is None:
            return str(batch.variables[column] * (1 if value else -1))
        name = batch.names[column]
        return (
            f"{json.dumps(name)}: {json.dumps(value)}"
            if self._as_json
            else literal_text(name, value)
        )

    def print_batch(self, batch: Models) -> None:
        columns, is_first = range(len(batch.variables)), self._words is None
        if self._words is None:
            words = [
                [self._word(batch, each, value) for each in columns] for value in (False, True)
            ]
            self._words = np.array(words, object)
        rows = np.where(batch.values, self._words[1], self._words[0]).tolist()
        if self._as_json:
            opening, closing = "[]" if batch.names is None else "{}"
            text = ", ".join(opening + ", ".join(row) + closing for row in rows)
            sys.stdout.write(('{"models": [' if is_first else ", ") + text)
        else:
            ending = " 0\n" if batch.names is None else "\n"
            sys.stdout.write("".join("v " + " ".join(row) + ending for row in rows))
        sys.stdout.flush()

    def finish(self, found: Models, is_sample: bool) -> None:
        if self._as_json:
            fields = {
                "count": count_text(found.count),
                "complete": found.complete,
                "proven_by": found.proven_by,
                "found_by": found.found_by,
                "stopped": found.stopped,
                "search_seconds": round(found.search_seconds, 6),
                "seconds": round(seconds_since_start(), 6),
            } | ({"uniform": found.complete} if is_sample else {})
            print('{"models": [' * (self._words is None) + "], " + json_object(fields)[1:])
            return
        for name, count in found.found_by.items():
            print(f"c found by {name}: {count}")
        if is_sample and found.count:
            print(f"c the samples are {'exactly' if found.complete else 'only roughly'} uniform")
        total = f"{count_text(found.count)} model{'s' * (found.count != 1)}"
        if found.complete:
            print(f"c proven by {found.proven_by}\ns {total}, complete")
        else:
            print(f"c stopped: {found.stopped}\ns at least {total}")
