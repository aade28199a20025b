"""A second opinion: the weight of the kinds of world that the runs seldom or never reached.

Each kind is made part of the evidence of a small population. Its estimate of that evidence,
beside the runs' own, is the share that the kind should have had.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import Gates, variable
from lbmsolve.qbbn.sampling.chain_kernels import Chains, Target
from lbmsolve.qbbn.sampling.flat import UNOBSERVED, FlatNetwork, flatten, random_state
from lbmsolve.qbbn.sampling.forward import batches
from lbmsolve.qbbn.sampling.population import Population, run_chains
from lbmsolve.qbbn.sampling.suspects import RARE, Suspect, Suspects, holds, with_rule_gates
from lbmsolve.qbbn.sampling.wiring import CAUSE, Wiring, cause_odds, wire
from lbmsolve.support.arrays import Array
from lbmsolve.support.supervisor import Budget, OutOfTimeError

_SCOUTS = 32
# The search ends after this many suspects in a row come to nothing, or more in a small network.
_PATIENCE, _PATIENT_WORK = 8, 4000
_CONFIRMATIONS = 8
# The factor by which an estimate of a kind's weight may be off: usually, and at worst.
_ROUGHNESS, _ROUGHEST = 4.0, 1000.0
_MAX_LOG_WEIGHT = 200.0
# Log-odds that no gain in a flip outweighs.
_HELD = 1e7


class Estimate(NamedTuple):
    means: Array
    # 95% half-widths.
    errors: Array
    log_evidence: float


class _Missed(NamedTuple):
    # Relative to all that the runs found: as estimated, and at most.
    weight: float
    most: float
    # Whether `values` show only one of several alternatives.
    is_partial: bool
    # Of the gates, a row for each chain.
    values: Array


def amended(
    found: Estimate,
    flat: FlatNetwork,
    asked: Array,
    states: Array,
    start: Array,
    rng: np.random.Generator,
    budget: Budget,
) -> Estimate:
    """`states` are some of the runs' last ones, and `start` is the log-odds that they began at."""
    budget = replace(budget, deadline=time.monotonic() + budget.seconds(1.0, at_least=0.3))
    missed: list[_Missed] = []
    is_complete = False
    with suppress(OutOfTimeError):
        budget.check()
        search = _ModeFinder(flat, start, found.log_evidence, rng, budget)
        search.run(states, missed)
        is_complete = True
    if not missed:
        return found
    weights = np.array([each.weight for each in missed])
    theirs = np.array([each.values[:, search.places[asked]].mean(axis=0) for each in missed])
    total = 1 + weights.sum()
    means = (found.means + weights @ theirs) / total
    errors = found.errors / total + (1 - 1 / total) * 2 / math.sqrt(_SCOUTS * _CONFIRMATIONS / 2)
    # An answer is at its most extreme when the kinds that pull one way weigh all that they might.
    most = np.array([each.most for each in missed]) * (1 if is_complete else _ROUGHNESS)
    extremes = [
        np.where(pulls, most[:, None], weights[:, None] / _ROUGHNESS)
        for pulls in (theirs > means, theirs < means)
    ]
    ends = [(found.means + (w * theirs).sum(axis=0)) / (1 + w.sum(axis=0)) for w in extremes]
    unshown = sum(each.most for each in missed if each.is_partial)
    errors += unshown / (total + unshown)
    errors = np.minimum(errors + np.abs(ends - means).max(axis=0), np.maximum(means, 1 - means))
    return Estimate(means, errors, found.log_evidence + math.log(total))


def _cause_keys(wiring: Wiring, cause_rules: Array, rules: Array, gates: Array) -> Array:
    """A cause is known by its rule, or as `~gate` if it is a log-linear proposition."""
    keys = np.append(rules, 0)[cause_rules]
    keys[cause_rules < 0] = ~gates[wiring.causes[cause_rules < 0]]
    return keys


class _ModeFinder:
    def __init__(
        self,
        flat: FlatNetwork,
        start: Array,
        log_evidence: float,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self.log_evidence, self.rng, self.budget = log_evidence, rng, budget
        gates = with_rule_gates(flat)
        self.flat, sequence = flatten(gates)
        # Gates keep their numbers in `gates`; this is where each stands in the new flat network.
        self.places = np.argsort(sequence)
        self.gates: Gates = {node: gates[node] for node in sequence}
        self.first_helper = len(flat.bias)
        self.wiring, cause_rules = wire(self.flat)
        self.odds = cause_odds(self.flat.on, self.flat.off, cause_rules)
        origins = np.array([rule.statement for node in sequence for rule in gates[node].rules], int)
        new = _cause_keys(self.wiring, cause_rules, origins, np.array(sequence))
        old = _cause_keys(*wire(flat), np.arange(len(flat.on)), np.arange(len(flat.bias)))
        # For each cause, its place in a state of the runs.
        self.causes = np.argsort(old)[np.argsort(np.argsort(new))]
        self.start = start[self.causes]

    def run(self, states: Array, missed: list[_Missed]) -> None:
        """Adds to `missed` as it goes, since time may run out."""
        seen = self._values(np.ascontiguousarray(states[:, self.causes]))
        suspects = Suspects(self.gates, self.first_helper, seen[:, self.places], self._priors())
        tried: set[frozenset[int]] = set()
        failures, patience = 0, max(_PATIENCE, _PATIENT_WORK // len(self.wiring.kinds))
        for suspect in suspects:
            self.budget.check()
            literals = [self._placed(each) for each in suspect.literals]
            share = holds(seen, literals).mean()
            is_counted = any(holds(each.values, literals).mean() > 0.5 for each in missed)
            if share > RARE or is_counted or frozenset(literals) in tried:
                continue
            tried.add(frozenset(literals))
            # It cannot weigh more than the causes that it names.
            at_most = self._demands(literals)[2] + suspect.log_peers - self.log_evidence
            if at_most < -math.log(len(seen)):
                continue
            before = len(missed)
            for verdict in self._weigh(Suspect(literals, suspect.log_peers), share, len(seen)):
                missed[before:] = verdict
            failures = 0 if len(missed) > before else failures + 1
            if failures == patience:
                return

    def _placed(self, literal: int) -> int:
        place = int(self.places[variable(literal)])
        return place if literal >= 0 else ~place

    def _values(self, states: Array) -> Array:
        count = len(states)
        values = np.zeros((count, len(self.gates)), np.int8)
        none = np.zeros((count, 0), np.int8)
        chains = Chains(states, none, np.zeros(count), np.zeros(count, np.int64), values)
        target, hits = Target(self.odds, 1.0, math.inf), np.zeros(0, np.int64)
        run_chains(self.wiring, target, chains, 0, hits, random_state(self.rng), self.budget)
        return values

    def _priors(self) -> Array:
        unobserved = np.full_like(self.flat.observed, UNOBSERVED)
        words, _ = next(batches(self.flat._replace(observed=unobserved), self.rng))
        priors: Array = np.bitwise_count(words).mean(axis=0)[self.places] / 64
        return priors

    def _demands(self, literals: list[int]) -> tuple[Array, Array, float]:
        """Each gate's value or -1, and each cause's as 1, -1 or 0, with those causes' log prior."""
        required = np.full(len(self.wiring.kinds), -1, np.int8)
        required[list(map(variable, literals))] = np.array(literals) >= 0
        demands = required[self.wiring.causes]
        signs = (
            (2 * demands - 1) * (demands >= 0) * (self.wiring.kinds[self.wiring.causes] == CAUSE)
        )
        log_prior = -float(np.logaddexp(0, -signs * self.odds)[signs != 0].sum())
        return required[: len(self.gates)], signs, log_prior

    def _scout(self, literals: list[int], penalty_last: bool) -> tuple[float, Array]:
        """The weight of the worlds with these literals, and the states of some."""
        required, signs, log_prior = self._demands(literals)
        # A cause is simply held, at the price of its prior.
        odds, start = (np.where(signs, _HELD * signs, each) for each in (self.odds, self.start))
        scouts = Population(self.wiring, odds, start, _SCOUTS, self.rng, self.budget, required)
        if not scouts.plan(penalty_last):
            return 0.0, scouts.chains.states
        log_weight = min(scouts.log_evidence + log_prior - self.log_evidence, _MAX_LOG_WEIGHT)
        return math.exp(log_weight), scouts.chains.states

    def _weigh(self, suspect: Suspect, share: float, count: int) -> Iterator[list[_Missed]]:
        """Ever better verdicts: none, unless it far outweighs its `share` of `count` states."""
        peers = math.exp(min(suspect.log_peers, _MAX_LOG_WEIGHT))
        telling = _ROUGHNESS * (share + 1 / count) / peers
        # Literals that are met first can freeze the chains before the likelihoods have moved them.
        # Met last, they may need causes that have grown rare. Either way too little is found.
        orders: tuple[list[tuple[float, Array]], ...] = ([], [])
        for turn in range(_CONFIRMATIONS):
            weight, reached = self._scout(suspect.literals, penalty_last=bool(turn % 2))
            orders[turn % 2].append((weight, self._values(reached[: _SCOUTS * (weight > 0)])))
            better = max(filter(None, orders), key=lambda run: sum(w for w, _ in run) / len(run))
            weights, values = zip(*better, strict=True)
            mean = float(np.mean(weights))
            if mean < telling * ((turn + 1) / _CONFIRMATIONS) ** 2:
                yield []
                return
            # Populations that disagree widely may all have found too little.
            roughness = max(_ROUGHNESS, max(weights) / max(min(weights), max(weights) / _ROUGHEST))
            most = mean * peers * roughness
            missed = _Missed(max(mean - share, 0.0), most, peers > 1, np.concatenate(values))
            yield [missed] if mean >= telling else []
