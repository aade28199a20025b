"""Equivalent networks of simpler gates, for methods that cannot take the original."""

from collections.abc import Iterator
from itertools import count

from lbmsolve.qbbn.gates import NEVER, Gate, Gates, Rule, ancestry, conjunction, prior
from lbmsolve.support.errors import TooHardError

_FIRST_HELPER = 1 << 29
_SMALL_CYCLE = 3
_MAX_PARTIAL_SUMS = 100_000


def unused_numbers(gates: Gates) -> Iterator[int]:
    """Numbers for helper gates, which no proposition elsewhere in the network can have."""
    return count(max([_FIRST_HELPER, *gates]) + 1)


def unroll_small_cycles(gates: Gates, largest: int = _SMALL_CYCLE) -> tuple[Gates, bool]:
    """Replace each small cycle by copies of itself, and say whether any cycle is left.

    Each round of copies derives a new member or is the last to change, so n rounds reach the
    least fixed point of n members. All copies of a rule share its one cause.
    """
    cycles = ancestry(gates, gates).cycles
    if not cycles:
        return gates, False
    gates, fresh = dict(gates), unused_numbers(gates)
    for first, members in cycles.items():
        if first != members[0] or len(members) > largest:
            continue
        inside = set(members)
        bodies: dict[int, list[tuple[int, ...]]] = {}
        for node in members:
            outer = [rule for rule in gates[node].rules if inside.isdisjoint(rule.body)]
            gates[seed := next(fresh)] = Gate(outer)
            bodies[node] = [(seed,)]
            for rule in gates[node].rules:
                if node in rule.body or inside.isdisjoint(rule.body):
                    continue
                if rule.off != NEVER:
                    gates[cause := next(fresh)] = Gate([rule._replace(body=())])
                bodies[node].append(rule.body if rule.off == NEVER else (*rule.body, cause))
        latest = {node: bodies[node][0][0] for node in members}
        # The seeds stand for the first round.
        for remaining in reversed(range(max(1, len(members) - 1))):
            for node in members:
                copies = (conjunction([latest.get(lit, lit) for lit in b]) for b in bodies[node])
                latest[node] = next(fresh) if remaining else node
                gates[latest[node]] = Gate([Rule(body) for body in copies if body is not None])
    return gates, any(len(members) > largest for members in cycles.values())


def expand_weights(gate: Gate, gates: Gates, fresh: Iterator[int]) -> Gate:
    """A log-linear gate as a noisy OR with one rule for each sum, of which exactly one holds.

    Certain gates for the partial sums are added to `gates`.
    """
    assert gate.bias is not None
    sums: dict[float, tuple[int, ...]] = {gate.bias: ()}
    made = 0
    for rule in sorted(gate.rules, key=lambda rule: rule.on):
        if len(rule.body) == 1:
            holds = rule.body[0]
        else:
            gates[holds := next(fresh)] = Gate([Rule(rule.body)])
        ways: dict[float, list[Rule]] = {}
        for total, state in sums.items():
            ways.setdefault(total, []).append(Rule((*state, ~holds)))
            ways.setdefault(round(total + rule.on, 11), []).append(Rule((*state, holds)))
        made += len(ways)
        if made > _MAX_PARTIAL_SUMS:
            raise TooHardError("a log-linear gate has too many different sums")
        sums = {total: (next(fresh),) for total in ways}
        gates.update({sums[total][0]: Gate(rules) for total, rules in ways.items()})
    rules = [Rule(state, *prior(Gate([], total))) for total, state in sums.items()]
    return Gate(rules, None, gate.observed)
