"""The solving commands, a row each. The API, the command line and batches all read this table."""

from typing import NamedTuple


class Command(NamedTuple):
    summary: str
    example: str
    # The kind of file that is meant for it, and how a file of unknown kind is read.
    kind: str
    usual_format: str
    optimising: bool = True
    maximising: bool = False
    # The fields of `Result` that hold the best value and the bound on it.
    objective: tuple[str, str] = ("cost", "lower_bound")
    # Whether the default time limit holds under `auto` too, as a proof seldom ends the run.
    is_always_timed: bool = False
    # The fields of `Settings` that it refuses.
    unused: tuple[str, ...] = ("proof", "trace")


COMMANDS = {
    "sat": Command(
        "Decide a CNF or .lbm file. Exit 10: satisfiable; 20: unsatisfiable; 0: unknown.",
        "puzzle.cnf --proof puzzle.drat",
        kind="cnf",
        usual_format="wcnf",
        optimising=False,
        unused=("target",),
    ),
    "maxsat": Command(
        "Minimise a WCNF, CNF or .lbm file's cost. Exit 30: optimal; 10: not proven; 20: no model.",
        "plan.wcnf --time-limit 10",
        kind="wcnf",
        usual_format="wcnf",
    ),
    "maxcut": Command(
        "Maximise the cut of an edge list, for 10 s by default. Exit 30: optimal; 10: not proven.",
        "G55.txt --time-limit 2",
        kind="edges",
        usual_format="edges",
        maximising=True,
        objective=("cut", "upper_bound"),
        is_always_timed=True,
    ),
}
