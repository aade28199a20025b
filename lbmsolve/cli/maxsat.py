"""`lbmsolve maxsat`"""

from lbmsolve.cli import flags
from lbmsolve.cli.solving import SharedFlags, solving_command
from lbmsolve.solve import api


def maxsat(shared: SharedFlags, target: flags.Target = None) -> None:
    """Minimise a WCNF, CNF or .lbm file's cost. Exit 30: optimal; 10: not proven; 20: no model."""
    shared.solve(api.maxsat, target=flags.parse_target(target))


app = solving_command(maxsat, "lbmsolve maxsat plan.wcnf --time-limit 10")
