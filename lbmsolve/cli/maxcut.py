"""`lbmsolve maxcut`"""

from lbmsolve.cli import flags
from lbmsolve.cli.solving import SharedFlags, solving_command
from lbmsolve.solve import api


def maxcut(shared: SharedFlags, target: flags.Target = None) -> None:
    """Maximise the cut of an edge list, for 10 s by default. Exit 30: optimal; 10: not proven."""
    shared.solve(api.maxcut, target=flags.parse_target(target))


app = solving_command(maxcut, "lbmsolve maxcut G55.txt --time-limit 2")
