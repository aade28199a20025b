"""What the rules make of independent beliefs, with gradients: marginals and total probability.

Beliefs are log odds in float64, one row a case. An infinite one is a certainty.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lbmsolve.learn.layer.compiled import CompiledRules


class _CircuitSums(torch.autograd.Function):
    """From log odds to the literals' probabilities, and each row's log probability."""

    @staticmethod
    def forward(context: Any, odds: Tensor, circuit: CompiledRules) -> tuple[Tensor, Tensor]:
        chances, totals = map(torch.from_numpy, circuit.sums(odds.detach().numpy()))
        context.circuit = circuit
        context.save_for_backward(odds, chances)
        context.set_materialize_grads(False)
        return chances, totals

    @staticmethod
    @once_differentiable
    def backward(
        context: Any, by_chance: Tensor | None, by_total: Tensor | None
    ) -> tuple[Tensor, None]:
        odds, chances = context.saved_tensors
        gradient = torch.zeros_like(chances)
        if by_total is not None:
            gradient += by_total[:, None, None] * chances
        if by_chance is not None:
            products = context.circuit.covariance_products(odds.detach().numpy(), by_chance.numpy())
            gradient += torch.from_numpy(products)
        return gradient[..., 0] * (-odds).sigmoid() - gradient[..., 1] * odds.sigmoid(), None


def sums(circuit: CompiledRules, odds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each variable's chance of being true, and of being false; each row's log probability."""
    chances, totals = _CircuitSums.apply(odds, circuit)  # type: ignore[no-untyped-call]
    return chances[..., 0], chances[..., 1], totals


def marginals(circuit: CompiledRules, odds: Tensor) -> Tensor:
    true, false, _ = sums(circuit, odds)
    return true / (true + false)
