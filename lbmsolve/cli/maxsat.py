"""`lbmsolve maxsat`"""

from lbmsolve.cli.solving import SharedFlags, solving_command
from lbmsolve.solve import api


def maxsat(shared: SharedFlags) -> None:
    """Minimise a WCNF, CNF or .lbm file's cost. Exit 30: optimal; 10: not proven; 20: no model."""
    shared.solve(api.maxsat)


app = solving_command(maxsat, "lbmsolve maxsat plan.wcnf --time-limit 10")
