"""Gates as tables: a small gate is one table, and a wide one a chain of small ones."""

from collections.abc import Iterator
from functools import lru_cache

from lbmsolve.counting.tables import Table
from lbmsolve.qbbn.gates import Gate, Gates, Rule, log_table, parents, variable
from lbmsolve.qbbn.rewrite import unused_numbers
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import TooHardError

_NARROW = 3
_MAX_WEIGHTED_PARENTS = 20


def tables_of(gates: Gates) -> list[Table]:
    """An acyclic network's tables. They may have helper variables too."""
    return [factor(*gate) for gate in narrowed(gates, unused_numbers(gates)).items()]


def is_one_table(gate: Gate, parent_count: int) -> bool:
    """Whether the gate is small, or its rules overlap so much that they spell out a table."""
    if parent_count <= _NARROW:
        return True
    literals = sum([len(rule.body) for rule in gate.rules])
    return literals > parent_count * 1.5 and parent_count <= (16 * literals).bit_length()


def narrowed(gates: Gates, fresh: Iterator[int]) -> Gates:
    """The same network with wide AND and noisy OR gates split, so that each costs O(n)."""
    narrow: Gates = {}
    for node, gate in gates.items():
        width = len(parents(gate))
        if is_one_table(gate, width):
            narrow[node] = gate
            continue
        if gate.bias is not None:
            if len(gate.rules) < width:
                gate = gate._replace(rules=[_shortened(r, narrow, fresh, 1) for r in gate.rules])
            if len(parents(gate)) > _MAX_WEIGHTED_PARENTS:
                raise TooHardError(f"a log-linear gate has {width:,} premises")
            narrow[node] = gate
            continue
        rules = [_shortened(rule, narrow, fresh) for rule in gate.rules]
        # All chains take their parents in the same order, so that they can advance side by side.
        rules.sort(key=lambda rule: sorted(map(variable, rule.body), reverse=True))
        link: list[Rule] = []
        scope: set[int] = set()
        for rule in rules:
            if len(scope) >= 2 and not scope.issuperset(map(variable, rule.body)):
                narrow[carry := next(fresh)] = Gate(link)
                link, scope = [Rule((carry,))], {carry}
            link.append(rule)
            scope.update(map(variable, rule.body))
        narrow[node] = gate._replace(rules=link)
    return narrow


def _shortened(rule: Rule, gates: Gates, fresh: Iterator[int], length: int = _NARROW) -> Rule:
    if len(rule.body) <= length:
        return rule
    carry, *rest = sorted(rule.body, key=variable)
    for literal in rest:
        gates[both := next(fresh)] = Gate([Rule((carry, literal))])
        carry = both
    return rule._replace(body=(carry,))


def factor(node: int, gate: Gate) -> Table:
    scope = parents(gate)
    local = {parent: i for i, parent in enumerate(scope)}
    rules = tuple(
        (tuple([local[lit] if lit >= 0 else ~local[~lit] for lit in rule.body]), rule.on, rule.off)
        for rule in gate.rules
    )
    table = (_table if len(scope) <= 8 else _table.__wrapped__)(rules, gate.bias, len(scope))
    if gate.observed is None:
        return Table((*scope, node), table)
    return Table(tuple(scope), table[..., int(gate.observed)])


@lru_cache(maxsize=4096)
def _table(
    rules: tuple[tuple[tuple[int, ...], float, float], ...], bias: float | None, width: int
) -> Array:
    """Groundings of one statement share their table."""
    return log_table(Gate([Rule(*rule) for rule in rules], bias), range(width))
