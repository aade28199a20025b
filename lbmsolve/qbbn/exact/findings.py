"""Independent causes and positive findings, in time linear in the causes and 2^findings.

Quickscore (Heckerman 1989) has the same cost, but its alternating sum loses every digit when
findings are rare. This sweep adds only non-negative numbers: it takes the causes in turn, and
keeps the probability of each set of findings having been explained so far.
"""

import math
from collections.abc import Collection

import numpy as np

from lbmsolve.counting.tables import MAX_TABLE_BYTES
from lbmsolve.qbbn.gates import Gate, Gates, Posterior, Rule, prior, variable
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget

_SECONDS_PER_ENTRY = 3e-9
_SAFE_EVIDENCE = 1e-250

# A finding's bit, with the chances that a cause explains it and that it does not.
Link = tuple[int, float, float]


def applies(gates: Gates) -> bool:
    return all(
        all(not rule.body for rule in gate.rules)
        if gate.observed is None
        else gate.observed and gate.bias is None and all(len(r.body) < 2 for r in gate.rules)
        for gate in gates.values()
    )


def seconds_needed(gates: Gates) -> float:
    findings = [gate for gate in gates.values() if gate.observed]
    steps = len(gates) + sum(len(gate.rules) for gate in findings)
    return steps * (_SECONDS_PER_ENTRY * 2.0 ** min(len(findings), 100) + 2e-5)


def solve(gates: Gates, asked: Collection[int], seconds: float, budget: Budget) -> Posterior:
    findings = [gate for gate in gates.values() if gate.observed]
    causes = [node for node, gate in gates.items() if gate.observed is None]
    # Only every `stride`th state is kept, and those between are worked out again.
    stride = math.isqrt(len(causes)) + 1
    if seconds_needed(gates) > seconds or (16 * stride + 48) << len(findings) > MAX_TABLE_BYTES:
        raise TooHardError(f"it has {len(findings)} positive findings")
    links: dict[int, list[Link]] = {literal: [] for node in causes for literal in (node, ~node)}
    state = np.ones(1)
    for bit, gate in enumerate(findings):
        leak = prior(Gate([rule for rule in gate.rules if not rule.body]))
        state = np.concatenate([state * math.exp(leak[1]), state * math.exp(leak[0])])
        for rule in gate.rules:
            if rule.body:
                links[rule.body[0]].append(_link(bit, rule))
    chances = {node: tuple(map(math.exp, prior(gates[node]))) for node in causes}

    def branches(table: Array, node: int, backward: bool = False) -> tuple[Array, Array]:
        budget.check()
        true, false = table * chances[node][0], table * chances[node][1]
        _explain(true, links[node], backward)
        _explain(false, links[~node], backward)
        return true, false

    kept = []
    for position, node in enumerate(causes):
        if position % stride == 0:
            kept.append(state)
        state = np.add(*branches(state, node))
    evidence = float(state[-1])
    if evidence < _SAFE_EVIDENCE:
        raise TooHardError("its findings are too rare for plain arithmetic")

    probabilities = {}
    rest = np.zeros(len(state))
    rest[-1] = 1 / evidence
    while kept and any(variable(node) in asked for node in causes[: len(kept) * stride]):
        states = [kept.pop()]
        stretch = causes[len(kept) * stride :][:stride]
        for node in stretch[:-1]:
            states.append(np.add(*branches(states[-1], node)))
        for node in reversed(stretch):
            true, false = branches(rest, node, backward=True)
            probabilities[node] = float(states.pop() @ true)
            rest = true + false
    return Posterior(probabilities, math.log(evidence))


def _link(bit: int, rule: Rule) -> Link:
    return bit, math.exp(rule.on), math.exp(rule.off)


def _explain(table: Array, links: list[Link], backward: bool) -> None:
    for bit, fires, fails in links:
        halves = table.reshape(-1, 2, 1 << bit)
        # NumPy is slow over a short last axis, so for the low bits each column goes alone.
        for part in [halves] if bit > 2 else [halves[..., i] for i in range(1 << bit)]:
            unexplained, explained = part[:, 0], part[:, 1]
            if backward:
                unexplained *= fails
                unexplained += fires * explained
            else:
                explained += fires * unexplained
                unexplained *= fails
