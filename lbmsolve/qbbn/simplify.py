"""Shrinking a network, given the evidence, without changing any posterior that was asked for."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from lbmsolve.qbbn.gates import (
    NEVER,
    Gate,
    Gates,
    Order,
    Rule,
    ancestry,
    closure,
    conjunction,
    log_add,
    parents,
    prior,
    variable,
)
from lbmsolve.qbbn.rewrite import unused_numbers

# Each round is sound by itself, so stopping early only leaves more for inference to do.
_ROUNDS = 6
_TABULATED = 3


class ImpossibleError(Exception):
    """The evidence has probability 0."""


class Simplified(NamedTuple):
    gates: Gates
    # The propositions that the evidence settles.
    known: dict[int, bool]
    # The part of the log evidence that is no longer in `gates`.
    log_evidence: float


def simplify(
    network: Mapping[int, Gate] | Sequence[Gate], evidence: Collection[int], asked: Collection[int]
) -> Simplified:
    """`evidence` holds literals, and `asked` the propositions whose probabilities are wanted."""
    state = _Propagation(network, evidence, asked)
    for remaining in reversed(range(_ROUNDS)):
        state.forward()
        if not (remaining and state.backward()):
            break
    gates, fresh = state.gates, unused_numbers(state.gates)
    for node, value in state.observed.items():
        if node in state.order.cycles and value:
            # It must not support itself, so it stays unknown inside its cycle.
            gates[next(fresh)] = Gate([Rule((node,))], None, True)
        elif node in gates:
            gates[node] = gates[node]._replace(observed=value)
    wanted = {node for node in asked if node not in state.truth}
    cyclic = state.order.cycles
    if state.truth or state.copies:
        roots = [node for node, gate in gates.items() if gate.observed is not None]
        order = ancestry(gates, [*roots, *sorted(wanted)])
        gates, cyclic = {node: gates[node] for node in order.sequence}, order.cycles
    _splice(gates, wanted, cyclic)
    log_evidence = _absorb_likelihoods(gates, fresh) if evidence else 0.0
    if log_evidence == NEVER:
        raise ImpossibleError
    known = {node: state.truth[node] for node in asked if node in state.truth}
    return Simplified(gates, known, log_evidence)


class _Propagation:
    """Carries known values forward to conclusions, and observed ones back to premises."""

    def __init__(
        self,
        network: Mapping[int, Gate] | Sequence[Gate],
        evidence: Collection[int],
        asked: Collection[int],
    ) -> None:
        self.order: Order = ancestry(network, [*map(variable, evidence), *asked])
        self.gates = {node: network[node] for node in self.order.sequence}
        # The value of both literals of each proposition that is known.
        self.truth: dict[int, bool] = {}
        # Known, but not from their premises: their gates still weigh on the evidence.
        self.observed: dict[int, bool] = {}
        # Literals that merely repeat an earlier one, which takes their place in rules.
        self.copies: dict[int, int] = {}
        for literal in evidence:
            self._observe(literal)

    def _observe(self, literal: int) -> bool:
        if literal in self.truth:
            if not self.truth[literal]:
                raise ImpossibleError
            return False
        self.truth[literal], self.truth[~literal] = True, False
        self.observed[variable(literal)] = literal >= 0
        return True

    def _settle(self, node: int, value: bool) -> None:
        if self.observed.pop(node, value) != value:
            raise ImpossibleError
        self.truth[node], self.truth[~node] = value, not value
        self.gates[node] = Gate([Rule(())] if value else [])

    def forward(self) -> None:
        while self._sweep():
            pass

    def _sweep(self) -> bool:
        """Returns whether a cycle let go of an observation, which can then be carried on."""
        cycles = self.order.cycles
        for node in self.order.sequence:
            members = cycles.get(node)
            if members is None:
                if self._reduce(node).bias is None:
                    self._forward_through(node)
            elif node == members[0]:
                self._forward_in_cycle(members)
        if cycles and self.truth:
            self.order = ancestry(self.gates, self.order.sequence)
        return any(self.observed.get(node) and node not in self.order.cycles for node in cycles)

    def _forward_through(self, node: int) -> None:
        rules = self.gates[node].rules
        if any(rule.off == NEVER for rule in rules) and len(rules) <= 1 << _TABULATED:
            rules = _without_idle_premises(rules)
            self.gates[node] = Gate(rules)
        if not rules:
            self._settle(node, False)
        elif any(rule.off == NEVER and not rule.body for rule in rules):
            self._settle(node, True)
        elif rules[0].off == NEVER and all(rule.body == rules[0].body[:1] for rule in rules):
            self.copies[node], self.copies[~node] = rules[0].body[0], ~rules[0].body[0]

    def _forward_in_cycle(self, members: list[int]) -> None:
        inside = set(members)
        unfounded = {node for node in members if self.observed.get(node)}
        rules = [(node, rule) for node in members for rule in self._reduce(node, unfounded).rules]
        certain = closure((node, rule.body) for node, rule in rules if rule.off == NEVER)
        possible = closure((node, inside.intersection(rule.body)) for node, rule in rules)
        settled = inside.difference(possible).union(certain)
        for node in settled:
            self._settle(node, node in certain)
        unfounded -= settled
        for node in members if settled else ():
            self._reduce(node, unfounded)

    def _reduce(self, node: int, spared: Collection[int] = ()) -> Gate:
        gate, truth, copies = self.gates[node], self.truth, self.copies
        unknown, original = truth.keys().isdisjoint, copies.keys().isdisjoint
        if all(unknown(r.body) and original(r.body) and r.on != NEVER for r in gate.rules):
            return gate
        rules = []
        for rule in gate.rules:
            if rule.on == NEVER:
                continue
            if unknown(rule.body) and original(rule.body):
                rules.append(rule)
                continue
            literals = [lit if lit in truth else copies.get(lit, lit) for lit in rule.body]
            if all(truth.get(literal, True) for literal in literals):
                body = conjunction([lit for lit in literals if lit not in truth or lit in spared])
                if body is not None:
                    rules.append(Rule(body, *rule[1:]))
        self.gates[node] = gate = Gate(rules, gate.bias)
        return gate

    def backward(self) -> bool:
        learned = False
        for node in reversed(self.order.sequence if self.observed else []):
            rules, bias, _ = self.gates[node]
            if node not in self.observed or bias is not None or not rules:
                continue
            if self.observed[node]:
                forced = set(rules[0].body).intersection(*(rule.body for rule in rules[1:]))
            else:
                forced = {~r.body[0] for r in rules if r.off == NEVER and len(r.body) == 1}
            for literal in forced:
                learned |= self._observe(literal)
        return learned


def _without_idle_premises(rules: list[Rule]) -> list[Rule]:
    """Drop the premises of a small noisy OR whose value never changes its probability."""
    scope = parents(Gate(rules))
    if len(scope) > _TABULATED or sum(len(rule.body) for rule in rules) == len(scope):
        return rules

    def chances(false: Collection[int]) -> tuple[float, float]:
        holding = [rule for rule in rules if not any(literal in false for literal in rule.body)]
        return (0.0, NEVER) if any(r.off == NEVER for r in holding) else prior(Gate(holding))

    for node in scope:
        others = product(*((other, ~other) for other in scope if other != node))
        if all(chances((node, *rest)) == chances((~node, *rest)) for rest in others):
            kept = [rule for rule in rules if ~node not in rule.body]
            rules = [r._replace(body=tuple(lit for lit in r.body if lit != node)) for r in kept]
    return rules


def _splice(gates: Gates, wanted: Collection[int], cyclic: Collection[int]) -> None:
    """Move a noisy OR that nobody asks about, and only one rule uses, into that rule."""
    uses = Counter([lit for gate in gates.values() for rule in gate.rules for lit in rule.body])
    movable = {
        node
        for node, times in uses.items()
        if times == 1 and node >= 0 and ~node not in uses and node not in wanted
        if node not in cyclic and gates[node].bias is None
    }
    for node in reversed(list(gates) if movable else []):
        gate = gates.get(node)
        if gate is None or gate.bias is not None:
            continue
        if all(movable.isdisjoint(rule.body) for rule in gate.rules):
            continue
        rules, pending = [], gate.rules[::-1]
        while pending:
            body, on, off, statement = pending.pop()
            literals, unread = [], list(body)
            while unread:
                literal = unread.pop()
                inner = gates[literal].rules if literal in movable else []
                if len(inner) == 1:
                    del gates[literal]
                    unread += inner[0].body
                    on, off = on + inner[0].on, log_add(off, on + inner[0].off)
                else:
                    literals.append(literal)
            if len(literals) == 1 and literals[0] in movable and off == NEVER:
                pending += gates.pop(literals[0]).rules[::-1]
            elif (merged := conjunction(literals[::-1])) is not None:
                rules.append(Rule(merged, on, off, statement))
        gates[node] = gate._replace(rules=rules)


def _absorb_likelihoods(gates: Gates, fresh: Iterator[int]) -> float:
    """Split negative findings into one likelihood a rule, and fold lone ones into priors."""
    log_evidence = 0.0
    for node in [node for node, gate in gates.items() if gate.observed is not None]:
        whole = gates.pop(node)
        pieces = [whole]
        if whole.bias is None and not whole.observed:
            by_scope: dict[frozenset[int], list[Rule]] = {}
            for rule in whole.rules:
                by_scope.setdefault(frozenset(map(variable, rule.body)), []).append(rule)
            pieces = [whole._replace(rules=rules) for rules in by_scope.values()]
        for piece in pieces:
            scope = parents(piece)
            if not scope:
                log_evidence += prior(piece)[not piece.observed]
            elif len(scope) == 1 and not any(rule.body for rule in gates[scope[0]].rules):
                on, off = prior(gates[scope[0]])
                on += _likelihood(piece, scope[0])
                off += _likelihood(piece, ~scope[0])
                total = log_add(on, off)
                if total == NEVER:
                    raise ImpossibleError
                gates[scope[0]] = Gate([Rule((), on - total, off - total)])
                log_evidence += total
            else:
                gates[next(fresh)] = piece
    return log_evidence


def _likelihood(gate: Gate, literal: int) -> float:
    holding = [rule for rule in gate.rules if ~literal not in rule.body]
    return prior(Gate(holding, gate.bias))[not gate.observed]
