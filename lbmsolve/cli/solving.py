"""What `sat` and `maxsat` have in common: their flags, and the way from those to an answer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NoReturn

import typer

from lbmsolve.cli import flags
from lbmsolve.cli.answer import solve_and_print
from lbmsolve.cli.output import JsonFlag
from lbmsolve.solve.result import Result
from lbmsolve.solve.settings import DEFAULT_SEED
from lbmsolve.support.files import check_outputs


@dataclass
class SharedFlags:
    file: flags.File
    engine: flags.Engine = "auto"
    device: flags.Device = "cpu"
    time_limit: flags.TimeLimit = None
    threads: flags.Threads = None
    seed: flags.Seed = DEFAULT_SEED
    steps: flags.Steps = None
    assume: flags.Assume = None
    file_format: flags.Format = None
    relaxed: flags.Relaxed = False
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Search on all the workers of this Dask scheduler."),
    ] = None
    plot: flags.Plot = None
    exit_zero: flags.ExitZero = False
    as_json: JsonFlag = False

    def solve(self, solver: Callable[..., Result], **own_options: Any) -> NoReturn:
        command = solver.__name__
        check_outputs([self.file], [own_options.get("proof"), self.plot])
        if self.scheduler is not None:
            import logging

            from lbmsolve.batch.spread import solve_on_cluster

            logging.disable()  # Dask logs tracebacks of what we report in a line.
            solver = partial(solve_on_cluster, command, scheduler=self.scheduler)

        def solve(file: str, trace: bool = False, **options: Any) -> Result:
            """A plot asks for a trace, which only `sat` needs: the others keep their history."""
            return solver(file, trace=trace and command == "sat", **options)

        solve_and_print(
            command,
            solve,
            self.file,
            self.as_json,
            self.exit_zero,
            self.plot,
            engine=self.engine,
            device=self.device,
            time_limit=self.time_limit,
            threads=self.threads,
            seed=self.seed,
            steps=self.steps,
            assume=self.assume or (),
            format=self.file_format,
            relaxed=self.relaxed,
            **own_options,
        )


def solving_command(function: Callable[..., None], example: str) -> typer.Typer:
    """A command with the flags in the dataclass that `function` takes first, and then its own."""
    first, *own = inspect.signature(function).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    def command(**values: Any) -> None:
        function(first.annotation(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*shared.values(), *own]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False)
    app.command(help=function.__doc__, epilog=f"Example: {example}")(command)
    return app
