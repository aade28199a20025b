"""Passes between the machine's two layers, for 32 chains at once: the paper's engines' kernels.

The visible layer is x = sigmoid(θ). A hidden unit's input is c · (ε - its failing literals), and
a clause of weight w counts as w copies of its units, so the free energy is
F(x) = -Σ w · softplus(input). Its gradient is -c times (pull towards true - pull towards false),
where a literal's pull sums w · h over the units that hold it.
"""

from typing import Any, NamedTuple

from lbmsolve.engines.gibbs.sweeps import score
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import inlined, kernel
from lbmsolve.support.floats import (
    WIDTH,
    exceeds,
    exceeds_bits,
    larger,
    load,
    save,
    sigmoid,
    softplus,
)
from lbmsolve.support.random_bits import Word, next_state

NOISE_BITS = 12
_ONE, _TWO = Word(1), Word(2)


class Network(NamedTuple):
    indexed: Indexed
    hard: Bools
    costs: Array  # the true weights, by which assignments are judged
    weights: Array  # float32, hard clauses included, by which the chains are steered


class Layers(NamedTuple):
    """Matrices have one column a chain."""

    theta: Array
    truth: Array  # by literal code: x, and 1 - x
    pull: Array  # by literal code; zero between steps
    hidden: Array  # scratch, for one clause's units
    noise: Array  # logistic draws: a unit is on when its input exceeds one
    words: Array  # the rounded x of the last two steps, as bits
    scores: Array
    best: Bools  # the best feasible assignment so far
    best_cost: Array


class Dynamics(NamedTuple):
    """One step is θ += rate · (gain · field + jitter · noise - θ)."""

    sampled: bool  # whether units are drawn as 0 or 1, or hold their probabilities
    epsilon: float
    rate: float
    jitter: float


@inlined
def _draw(noise: Array, random: Word) -> Any:
    return load(noise, random >> Word(64 - NOISE_BITS))


@kernel
def pull_literals(
    network: Network, layers: Layers, dynamics: Dynamics, confidence: float, random: Word
) -> Word:
    """Set the hidden layer from the visible one, and add up what it sends back."""
    codes, starts = network.indexed.codes, network.indexed.starts
    truth, pull, hidden, noise = layers.truth, layers.pull, layers.hidden, layers.noise
    zero = larger(0.0, 0.0)
    slope, base = zero + confidence, zero + confidence * (dynamics.epsilon - 1)
    for clause in range(len(network.weights)):
        first, end = Word(starts[clause]), Word(starts[clause + 1])
        weight = zero + network.weights[clause]
        level, entry = base, first
        while entry < end:
            own = slope * load(truth, codes[entry])
            if dynamics.sampled:
                random = next_state(random)
                active = exceeds(level + own, _draw(noise, random))
            else:
                active = sigmoid(level + own)
            save(hidden, entry - first, weight * active)
            level = level - own
            entry += _ONE
        later = zero
        while entry > first:
            entry -= _ONE
            code, active = Word(codes[entry]), load(hidden, entry - first)
            save(pull, code, load(pull, code) + active)
            save(pull, code ^ _ONE, load(pull, code ^ _ONE) + later)
            later = later + active
    return random


@kernel
def run_steps(
    network: Network, layers: Layers, dynamics: Dynamics, schedule: Array, random: Word
) -> None:
    """For each row (confidence, gain): the hidden layer, then the visible. Keeps the best."""
    theta, truth, pull, _, noise, words, scores, best, best_cost = layers
    sampled, epsilon, rate, jitter = dynamics
    for step in range(len(schedule)):
        confidence, gain = schedule[step, 0], schedule[step, 1]
        random = pull_literals(network, layers, dynamics, confidence, random)
        for variable in range(len(words)):
            true, false = _TWO * Word(variable), _TWO * Word(variable) + _ONE
            own = confidence * load(truth, true)
            # A true literal keeps its own units on, and they hold it in place, needed or not.
            # So each pull is divided by the activity that the literal alone gives a unit.
            if_true = sigmoid(own + confidence * (epsilon - 1))
            if_false = sigmoid(confidence * epsilon - own)
            field = load(pull, true) / if_true - load(pull, false) / if_false
            random = next_state(random)
            draw, logit = _draw(noise, random), load(theta, variable)
            logit = logit + rate * (gain * field + jitter * draw - logit)
            value = exceeds(logit, draw) if sampled else sigmoid(logit)
            save(theta, variable, logit)
            save(truth, true, value)
            save(truth, false, 1.0 - value)
            save(pull, true, 0.0)
            save(pull, false, 0.0)
            words[variable] = words[variable] << Word(WIDTH) | exceeds_bits(value, 0.5)
        if step % 2 or step == len(schedule) - 1:
            infeasible = score(network.indexed, network.hard, network.costs, words, scores)
            for lane in range(len(scores)):
                if scores[lane] < best_cost[0] and not infeasible >> Word(lane) & _ONE:
                    best_cost[0] = scores[lane]
                    for variable in range(len(words)):
                        best[variable] = words[variable] >> Word(lane) & _ONE


@kernel
def show_theta(layers: Layers) -> None:
    """Set the visible layer to sigmoid(θ)."""
    for variable in range(len(layers.theta)):
        value = sigmoid(load(layers.theta, variable))
        save(layers.truth, 2 * variable, value)
        save(layers.truth, 2 * variable + 1, 1.0 - value)


@kernel
def free_energies(
    network: Network, layers: Layers, epsilon: float, confidence: float, energies: Array
) -> None:
    """Write F(sigmoid(θ)) for each chain."""
    show_theta(layers)
    codes, starts = network.indexed.codes, network.indexed.starts
    zero = total = larger(0.0, 0.0)
    for clause in range(len(network.weights)):
        level, units = zero + confidence * (epsilon - 1), zero
        for entry in range(starts[clause], starts[clause + 1]):
            own = confidence * load(layers.truth, codes[entry])
            units = units + softplus(level + own)
            level = level - own
        total = total - network.weights[clause] * units
    save(energies, 0, total)
