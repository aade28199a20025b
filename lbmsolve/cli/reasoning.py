"""What `models` and `reason` have in common: their flags, and how those are passed on."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from lbmsolve.cli import flags
from lbmsolve.cli.answer import WarningPrinter
from lbmsolve.cli.output import JsonFlag
from lbmsolve.cli.process import STARTED, stop_on_signals
from lbmsolve.solve.settings import DEFAULT_SEED


@dataclass
class ReasoningFlags:
    file: flags.File
    given: flags.Assume = None
    engine: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto: the machine's chains beside provers. rbm: no prover, so no proof that "
            "a search is complete. Or an engine of sat, to find the chains their starts.",
        ),
    ] = "auto"
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Seconds from process start. Default: about 10 if sampled or with no prover.",
        ),
    ] = None
    threads: flags.Threads = None
    seed: flags.Seed = DEFAULT_SEED
    file_format: flags.Format = None
    relaxed: flags.Relaxed = False
    as_json: JsonFlag = False

    def keywords(self) -> dict[str, Any]:
        """From here on, a signal asks for the answer so far."""
        return {
            "given": self.given or (),
            "engine": self.engine,
            "time_limit": self.time_limit,
            "threads": self.threads,
            "seed": self.seed,
            "format": self.file_format,
            "relaxed": self.relaxed,
            "stop": stop_on_signals(),
            "listener": WarningPrinter(),
            "started": STARTED,
        }
