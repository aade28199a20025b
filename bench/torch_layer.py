"""Times `LogicLayer.project` beside HiGHS and RC2, each called once a row, on noisy Sudoku grids.

Example: python -m bench.torch_layer
"""

import argparse
import time

import numpy as np
import torch
from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

import lbmsolve
from lbmsolve.generate.formulas import sudoku
from lbmsolve.learn.torch import LogicLayer

# The grid's size, the right digit's lead in logits over noise of deviation 1, and the rows.
# The last case is pure noise, which takes seconds a row.
CASES = [(4, 2.0, 1024), (9, 3.0, 1024), (9, 2.0, 256), (9, 0.0, 1)]
PEER_ROWS = 16


def by_highs(rules, rows):
    members = np.array([formula.variables for formula in rules.formulas]) - 1
    starts = np.arange(0, members.size + 1, members.shape[1])
    once = LinearConstraint(csr_array((np.ones(members.size), members.ravel(), starts)), 1, 1)
    shared = {"integrality": 1, "bounds": Bounds(0, 1), "constraints": once}
    return [milp(1 - 2 * row, options={"mip_rel_gap": 0}, **shared).x > 0.5 for row in rows]


def by_rc2(rules, rows):
    clauses, found = list(rules.encode().as_clauses.rows()), []
    for row in rows:
        formula = WCNF()
        formula.extend(clauses)
        for variable, chance in enumerate(row, 1):
            weight = 1 + round(1e9 * abs(2 * chance - 1))
            formula.append([variable if chance > 0.5 else -variable], weight=weight)
        with RC2Stratified(formula, adapt=True, exhaust=True, minz=True) as solver:
            found.append(np.array(solver.compute()[: len(row)]) > 0)
    return found


# RC2 is too slow to wait for on the large grid.
PEERS = {4: {"HiGHS": by_highs, "RC2": by_rc2}, 9: {"HiGHS": by_highs}}


def timed(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for size, lead, count in CASES:
        rules = lbmsolve.parse_lbm(sudoku("." * size**2))
        layer, solved = LogicLayer(rules), torch.tensor(lbmsolve.sat(rules).values)
        logits = lead * solved + torch.randn(count, size**3, dtype=torch.float64)
        rows = logits.view(count, -1, size).softmax(2).flatten(1)
        _, first = timed(layer.project, (0.4 * solved)[None])
        ours, seconds = timed(layer.project, rows)
        line = f"{size}x{size}, lead {lead}: first call {first:.2f} s; ms a row: "
        line += f"project {1e3 * seconds / count:.3f}"
        for name, peer in PEERS[size].items():
            theirs, seconds = timed(peer, rules, rows[:PEER_ROWS].numpy())
            assert np.array_equal(theirs, ours[:PEER_ROWS].bool())
            line += f", {name} {1e3 * seconds / len(theirs):.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
