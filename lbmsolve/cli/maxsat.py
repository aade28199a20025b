"""`lbmsolve maxsat`"""

from lbmsolve.cli.solving import SharedFlags, solving_command
from lbmsolve.solve import api


def maxsat(shared: SharedFlags) -> None:
    """Minimise the cost of a WCNF or CNF. Exit 30: optimal; 10: not proven; 20: unsatisfiable."""
    shared.solve(api.maxsat)


app = solving_command(maxsat, "lbmsolve maxsat plan.wcnf --time-limit 10")
