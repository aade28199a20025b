"""Weights on literals, as in weighted model counting: a world weighs the product of its own."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache

import numpy as np

from lbmsolve.support.arrays import Array

# A variable has a weight for both of its literals, or for neither, and then both weigh 1.
LiteralWeights = Mapping[int, Fraction]


def log_table(weights: LiteralWeights, variables: Array) -> Array:
    """A row for each variable: the log weight of its positive literal, then of its negative one."""
    logs = {literal: log_of(weight) for literal, weight in weights.items()}
    rows = [(logs.get(each, 0.0), logs.get(-each, 0.0)) for each in variables.tolist()]
    return np.array(rows, float).reshape(-1, 2)


def log_of(weight: Fraction) -> float:
    if not weight:
        return -math.inf
    numerator, denominator = weight.as_integer_ratio()
    if abs(numerator.bit_length() - denominator.bit_length()) < 1000:
        return math.log(numerator / denominator)
    return math.log(numerator) - math.log(denominator)


def whole_logs(unit: float) -> Callable[[Fraction], int]:
    """Logarithms in whole units. Primes are rounded one by one, so that 0.2·0.3 ties with 0.1·0.6.

    A factor with no prime below 1,000 counts as a prime.
    """
    primes = [n for n in range(2, 1000) if all(n % d for d in range(2, math.isqrt(n) + 1))]
    product = math.prod(primes)

    def rounded(number: int) -> int:
        return round(math.log(number) / unit)

    @cache
    def whole_log(number: int) -> int:
        total, small = 0, math.gcd(number, product)
        for prime in primes:
            if small == 1:
                break
            if small % prime == 0:
                small //= prime
                while number % prime == 0:
                    number, total = number // prime, total + rounded(prime)
        return total + rounded(number)

    return lambda weight: whole_log(weight.numerator) - whole_log(weight.denominator)
