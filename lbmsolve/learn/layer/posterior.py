"""What the rules make of independent beliefs, with gradients: marginals and total probability.

Beliefs are log odds in float64, one row a case. An infinite one is a certainty.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import logsigmoid

from lbmsolve.learn.layer import passes
from lbmsolve.learn.layer.circuit import Circuit, compile_circuit
from lbmsolve.learn.layer.search import weighing
from lbmsolve.logic.expression import Expression, literals_of, odd_of, substituted
from lbmsolve.logic.factors import factor, hard_factors, soft_factors
from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.support.errors import LbmError

# The log probability of a certainty that has to give way, as in PyTorch's binary cross-entropy.
_LOG_OF_ZERO = -100.0
_ROUNDS, _DAMPING, _SETTLED = 50, 0.5, 1e-4
# Rules that overlap repeat each other. At full strength, messages drive Sudoku's beliefs to
# contradictory extremes, so each counts for this much (Wiegerinck and Heskes's fractional form).
_SHARE = 0.7
_LARGEST_MESSAGE, _LARGEST_BELIEF = 30.0, 100.0
# In a wider rule, a chance of 0 could be an underflow.
_WIDEST_FORCING = 1000
# One rule's circuit has nothing to fall back on, so it may take this many times the usual work.
_PATIENCE = 10


class _CircuitSums(torch.autograd.Function):
    """From the literals' log weights to their marginals, and the log of the total weight."""

    @staticmethod
    def forward(
        context: Any, logs: Tensor, wiring: passes.Wiring, prices: passes.Prices
    ) -> tuple[Tensor, Tensor]:
        found, totals, broken = passes.marginals(wiring, prices, logs.detach().numpy())
        chances = torch.from_numpy(found)
        context.wiring, context.prices = wiring, prices
        context.save_for_backward(logs, chances)
        context.set_materialize_grads(False)
        return chances, torch.from_numpy(totals + _LOG_OF_ZERO * broken)

    @staticmethod
    @once_differentiable
    def backward(
        context: Any, by_chance: Tensor | None, by_total: Tensor | None
    ) -> tuple[Tensor, None, None]:
        logs, chances = context.saved_tensors
        gradient = torch.zeros_like(chances) if by_total is None else by_total[:, None] * chances
        if by_chance is not None:
            rows, directions = logs.detach().numpy(), by_chance.contiguous().numpy()
            products = passes.covariance_products(context.wiring, context.prices, rows, directions)
            gradient += torch.from_numpy(products)
        return gradient, None, None


class Exact:
    def __init__(self, circuit: Circuit, unit: float = 1.0) -> None:
        self._wiring, self._prices = circuit.wiring, weighing(circuit, unit)
        self._least_cost = circuit.least_cost * unit

    def sums(self, odds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each variable's chance of being true, and of being false; each row's log probability."""
        logs = logsigmoid(torch.cat([odds, -odds], 1)).contiguous()
        chances, totals = _CircuitSums.apply(logs, self._wiring, self._prices)  # type: ignore[no-untyped-call]
        count = odds.shape[1]
        return chances[:, :count], chances[:, count:], totals - self._least_cost

    def marginals(self, odds: Tensor) -> Tensor:
        true, false, _ = self.sums(odds)
        return true / (true + false)

    def log_probability(self, odds: Tensor) -> Tensor:
        return self.sums(odds)[2]


class _Alike(NamedTuple):
    """Rules of one shape. The circuit's last variable says that the rule holds."""

    circuit: Exact
    columns: Tensor  # by rule and slot
    signs: Tensor
    weights: Tensor  # infinite for a hard rule

    def sums(self, odds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`odds` are of the literals, by case, rule and slot."""
        holding = self.weights[:, None].expand(len(odds), -1, 1)
        true, false, logs = self.circuit.sums(torch.cat([odds, holding], 2).flatten(0, 1))
        logs = logs.view(odds.shape[:2]) - logsigmoid(self.weights)
        return true[:, :-1].reshape(odds.shape), false[:, :-1].reshape(odds.shape), logs


class Propagated:
    """Fractional belief propagation between the rules, each of which is summed exactly."""

    def __init__(self, rules: KnowledgeBase) -> None:
        members: defaultdict[Expression, list[tuple[list[int], float]]] = defaultdict(list)
        for (expression,), costs, _ in hard_factors(rules.groups) + soft_factors(rules.groups):
            shape, literals = _shape_of(expression)
            members[shape].append((literals, costs[0] / 10**rules.decimals if costs else np.inf))
        self._kinds = []
        for shape, alike in members.items():
            rows, weights = map(np.array, zip(*alike, strict=True))
            count = rows.shape[1] + 1
            circuit = compile_circuit([factor((odd_of([shape, -count]),))], count, _PATIENCE)
            if circuit is None:
                raise LbmError(
                    f"the rule over {rules.label(abs(rows[0, 0]))} and {count - 2} other names "
                    "is too large for inference; free_energy and project do take it"
                )
            arrays = np.abs(rows).astype(np.int64) - 1, np.sign(rows) * 1.0, weights
            # Tensors made in inference mode could never be trained through.
            with torch.inference_mode(False):
                self._kinds.append(_Alike(Exact(circuit), *map(torch.from_numpy, arrays)))

    def marginals(self, odds: Tensor) -> Tensor:
        messages = [odds.new_zeros(len(odds), *kind.columns.shape) for kind in self._kinds]
        beliefs = odds = self._with_forced(odds)
        for _ in range(_ROUNDS if len(odds) else 0):
            earlier, beliefs = beliefs, odds
            for index, kind in enumerate(self._kinds):
                heard = earlier[:, kind.columns] * kind.signs - messages[index]
                step = (1 - _DAMPING) * (_replies(kind, heard) - messages[index])
                messages[index] = messages[index] + step
                said = (_SHARE * messages[index] * kind.signs).flatten(1)
                beliefs = beliefs.index_add(1, kind.columns.flatten(), said)
            moved = float((beliefs.sigmoid() - earlier.sigmoid()).detach().abs().max())
            if moved < _SETTLED:
                break
        return beliefs.sigmoid()

    def _with_forced(self, odds: Tensor) -> Tensor:
        """What certainties force through single rules is certain too. Messages would blur it."""
        known = odds.detach().masked_fill(odds.isfinite(), 0.0)
        kinds = [
            kind._replace(weights=kind.weights.masked_fill(kind.weights.isfinite(), 0.0))
            for kind in self._kinds
            if kind.columns.shape[1] <= _WIDEST_FORCING
        ]
        while True:
            votes = torch.zeros_like(known)
            for kind in kinds:
                true, false, _ = kind.sums(known[:, kind.columns] * kind.signs)
                said = (true.sign() - false.sign()) * kind.signs
                votes.index_add_(1, kind.columns.flatten(), said.flatten(1))
            if not (fresh := (votes != 0) & (known == 0)).any():
                return torch.where(known == 0, odds, known)
            known[fresh] = votes[fresh] * np.inf

    def log_probability(self, odds: Tensor) -> Tensor:
        """As if the rules were independent."""
        total = odds[:, :0].sum(1)
        for kind in self._kinds:
            total = total + kind.sums(odds[:, kind.columns] * kind.signs)[2].sum(1)
        return total


def _replies(kind: _Alike, heard: Tensor) -> Tensor:
    """The log odds that each rule adds to each of its literals."""
    certain = heard.isinf()
    bounded = heard.clamp(-_LARGEST_BELIEF, _LARGEST_BELIEF)
    sharpened = kind._replace(weights=kind.weights / _SHARE)
    true, false, _ = sharpened.sums(torch.where(certain, heard, bounded))
    replies = true.clamp_min(1e-100).log() - false.clamp_min(1e-100).log() - bounded
    return replies.clamp(-_LARGEST_MESSAGE, _LARGEST_MESSAGE).masked_fill(certain, 0.0)


def _shape_of(expression: Expression) -> tuple[Expression, list[int]]:
    """The expression over slots numbered from 1, and the literal that fills each."""
    slots: dict[int, int] = {}
    literals: list[int] = []
    for literal in literals_of(expression):
        if literal not in slots:
            literals.append(literal)
            slots[literal], slots[-literal] = len(literals), -len(literals)
    return substituted(expression, slots.__getitem__), literals
