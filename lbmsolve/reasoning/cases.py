"""Proven bounds from setting one much-used variable both ways.

Often one case falls apart into small components and can be summed exactly. If the other's weight
is bounded well below that, the probabilities are nearly known, even where no sampler finds it.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.exhaustive import exhaust
from lbmsolve.counting.posterior import NoWorldError
from lbmsolve.logic.factors import components, condition, scope_of, soft_costs
from lbmsolve.reasoning.components import Component
from lbmsolve.support.arrays import Array

_SMALL, _MOST_TRIED, _MOST_FACTORS = 12, 3, 3000


class _Case(NamedTuple):
    log_low: float
    log_high: float
    bounds: Array  # on each variable's probability within the case


def bounds_by_cases(
    component: Component, beta: float, constant: int
) -> Iterator[tuple[Array, Array]]:
    """Bounds on the probabilities, and on the log total with `constant` taken off each cost."""
    if len(component.factors) > _MOST_FACTORS:
        return
    uses = Counter(variable for each in component.factors for variable in each.scope)
    for variable, _ in uses.most_common(_MOST_TRIED):
        cases = [_case(component, literal, beta, constant) for literal in (variable, -variable)]
        lows, highs, bounds = map(np.array, zip(*cases, strict=True))
        if lows.max() > -math.inf:
            # The least share of each case, and so the least probability of each value.
            shares = np.exp(lows - np.logaddexp(lows, highs[::-1]).clip(-1e300))
            true, false = shares @ bounds[..., 0], shares @ (1 - bounds[..., 1])
            totals = np.array([np.logaddexp(*lows), np.logaddexp(*highs)])
            yield np.column_stack([true, np.maximum(1 - false, true)]), totals


def _case(component: Component, literal: int, beta: float, constant: int) -> _Case:
    variables = np.array(component.variables)
    bounds = np.full((len(variables), 2), 0.5)
    if (conditioned := condition(component.factors, [literal])) is None:
        return _Case(-math.inf, -math.inf, bounds)
    known, cost, factors = conditioned
    for each in known:
        bounds[variables.searchsorted(abs(each))] = each > 0
    log_total, is_exact = (len(variables) - len(known) - len(scope_of(factors))) * math.log(2), True
    for part in components(factors):
        scope = sorted(scope_of(part))
        rows = variables.searchsorted(scope)
        if len(scope) > _SMALL:
            bounds[rows], is_exact = (0.0, 1.0), False
            log_total += len(scope) * math.log(2)
            cost += sum(min(each.costs or (0,)) for each in part)
            continue
        try:
            found = exhaust(part, beta, 1, lambda: None)
        except NoWorldError:
            return _Case(-math.inf, -math.inf, bounds)
        bounds[rows], log_total = found.marginals[:, None], log_total + found.log_total
        cost += int(soft_costs(part, scope, found.best)[0])
    log_total -= beta * (cost - constant)
    return _Case(log_total if is_exact else -math.inf, log_total, bounds)
