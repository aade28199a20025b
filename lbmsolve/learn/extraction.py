"""Reading a machine back as weighted formulas.

A hidden unit fires when enough of its strongest literals hold, so each offers conditions of the
form "at least M of these N" (Towell and Shavlik's form). They are chosen one at a time, and
weighted by least squares, to reproduce the machine's scores.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lbmsolve.formats.lbm import parse_lbm
from lbmsolve.learn.features import Encoding, Feature, holds, row_slices
from lbmsolve.learn.labels import Label
from lbmsolve.learn.weights import Weights, softplus
from lbmsolve.learn.writing import expression_text
from lbmsolve.logic.expression import TRUE, Expression, between, literals_of, negation
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import FilePath, compressed_write

_SIZES = (2, 3, 4, 5, 6, 8, 11, 15)
_MAX_UNITS, _MAX_LONE_LITERALS, _MAX_CONDITIONS = 64, 1000, 300
_SAMPLE_ROWS = 3000
# Beyond these log odds, being surer changes no prediction.
_SURE = 3.0
# Rules are added until they agree this well with the machine, on the rows and on blends of them.
_GOOD_ENOUGH = 0.999
# Of that agreement, this much is given up for a shorter list.
_WORTH_MORE_RULES = 0.005
# For each row. It keeps pairs of near twins with large, opposite weights out of the list.
_RIDGE = 0.01


class ExtractedRules(NamedTuple):
    text: str
    rule_count: int
    # The share of the table's rows on which the least costly class is the machine's. With no
    # label: the share of the free energy's variance that the rules' cost explains.
    fidelity: float

    def save(self, path: FilePath) -> None:
        with compressed_write(path) as stream:
            stream.write(self.text.encode())


def extract_rules(
    encoding: Encoding, label: Label | None, weights: Weights, bits: Array, max_conditions: int
) -> ExtractedRules:
    if not 1 <= max_conditions <= _MAX_CONDITIONS:
        raise UsageError(f"the number of conditions must be from 1 to {_MAX_CONDITIONS:,}")
    if not len(bits):
        raise UsageError("rules are extracted on a table's rows, and this one has none")
    rng = np.random.default_rng(0)
    rows = encoding.unpack(bits[rng.permutation(len(bits))[:_SAMPLE_ROWS]])
    # Blends keep the rules from fitting only the rows at hand.
    repeated = np.resize(rows, (min(_SAMPLE_ROWS, max(500, 3 * len(rows))), rows.shape[1]))
    sample = np.vstack([rows, encoding.blend(repeated, 0.2 if label else 0.5, rng)])
    scores = weights.scores(sample)
    if label:
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_SURE)
        scores -= scores.mean(axis=1, keepdims=True)

    candidates = list(dict.fromkeys(_candidates(weights, sample)))
    conditions, gains = _chosen(candidates, np.asfortranarray(sample), scores, max_conditions)
    soft = list(_soft_formulas(encoding, label, conditions, gains))
    text = "\n".join([*soft, *_hard_formulas(encoding, label, conditions)]) or "true"
    if label:
        agreeing = 0
        for part in row_slices(len(bits), 4 * sum(weights.matrix.shape)):
            truth = encoding.unpack(bits[part])
            chosen = rule_costs(text, encoding, label, truth).argmin(axis=1)
            agreeing += int((chosen == weights.scores(truth).argmax(axis=1)).sum())
        fidelity = agreeing / len(bits)
        note = f"they give the model's class for {fidelity:.1%} of {len(bits):,} rows"
    else:
        fidelity = _agreement(scores, -rule_costs(text, encoding, label, sample))
        note = f"their cost explains {fidelity:.1%} of the variance of the model's free energy"
    return ExtractedRules(f"# Rules extracted by lbmsolve: {note}.\n{text}\n", len(soft), fidelity)


def rule_costs(text: str, encoding: Encoding, label: Label | None, truth: Bools) -> Array:
    """The weight that each row breaks with each class, from the formulas as they were written."""
    rules, count = parse_lbm(text), len(label.classes) if label else 1
    places = {name: place for place, name in enumerate(encoding.names)}
    worlds, costs = np.zeros((len(truth), len(rules.names)), bool), np.zeros((len(truth), count))
    soft = [(formula.weight, formula.expression) for formula in rules.formulas if formula.weight]
    for index in range(count):
        for column, name in enumerate(rules.names):
            is_class = label is not None and quoted(name) == label.literal(index)
            worlds[:, column] = truth[:, places[name]] if name in places else is_class
        for weight, expression in soft:
            costs[:, index] += weight * ~holds(expression, worlds)
    return costs / 10**rules.decimals  # type: ignore[no-any-return]


def _candidates(weights: Weights, sample: Bools) -> Iterator[Expression]:
    inputs, means = sample @ weights.matrix, sample.mean(axis=0)
    sway = np.max([softplus(inputs + links).std(axis=0) for links in weights.class_links], axis=0)
    units = np.argsort(-sway)[:_MAX_UNITS]
    # A rare literal with a large weight says as much about a unit as a common one with less.
    strengths = np.abs(weights.matrix[:, units]) * (means * (1 - means))[:, None] ** 0.25
    overall = strengths @ sway[units] + np.abs(weights.visible_bias)
    yield from (np.argsort(-overall)[:_MAX_LONE_LITERALS] + 1).tolist()
    for unit, strength in zip(units, strengths.T, strict=True):
        order = np.argsort(-strength)[: _SIZES[-1]]
        order = order[strength[order] > 0.1 * strength.max()]
        literals = np.where(weights.matrix[order, unit] > 0, order + 1, -order - 1).tolist()
        for size in _SIZES:
            strongest = sorted(literals[:size], key=abs)
            yield from (between(least, size, strongest) for least in range(len(strongest), 0, -1))


def _chosen(
    candidates: list[Expression], sample: Bools, scores: Array, max_conditions: int
) -> tuple[list[Expression], Array]:
    """Forward selection for ridge regression: conditions, and what each adds to each class."""
    values = np.array([holds(candidate, sample) for candidate in candidates], np.float32)
    means = values.mean(axis=1)
    values -= means[:, None]
    # Of two conditions that help alike, the shorter one wins.
    handicaps = np.array([len(set(literals_of(one))) for one in candidates]) ** 0.3
    ridge, centred = _RIDGE * len(sample), scores - scores.mean(axis=0)
    # What is left of each candidate's squared length, and of its product with the scores, once
    # the chosen ones are taken out of it. `parts` holds how much each of those took.
    room = np.einsum("ij,ij->i", values, values).astype(float) + ridge
    products = (values @ centred.astype(np.float32)).astype(float)
    overlaps, parts = products.copy(), np.zeros((max_conditions, len(candidates)))
    chosen: list[int] = []
    fits = [(_agreement(scores, scores - centred), np.zeros((0, scores.shape[1])))]
    for taken in range(min(max_conditions, len(candidates))):
        helps = (overlaps**2).sum(axis=1) / room / handicaps
        helps[chosen] = 0
        if helps.max() < 1e-6 * len(sample) or fits[-1][0] >= _GOOD_ENOUGH:
            break
        chosen.append(best := int(helps.argmax()))
        length = np.sqrt(room[best])
        parts[taken] = (values @ values[best] - parts[:taken, best] @ parts[:taken]) / length
        overlaps -= np.outer(parts[taken], overlaps[best] / length)
        room = np.maximum(room - parts[taken] ** 2, ridge)
        design = values[chosen]
        gains = np.linalg.solve(
            design @ design.T + ridge / 10 * np.eye(len(chosen)), products[chosen]
        )
        fits.append((_agreement(scores, scores.mean(axis=0) + design.T @ gains), gains))
    enough = max(agreement for agreement, _ in fits) - _WORTH_MORE_RULES
    gains = next(gains for agreement, gains in fits if agreement >= enough)
    chosen = chosen[: len(gains)]
    constant = scores.mean(axis=0) - means[chosen] @ gains
    return [TRUE, *(candidates[index] for index in chosen)], np.vstack([constant, gains])


def _agreement(wanted: Array, found: Array) -> float:
    """The share of rows with the same best class, or for one class, the variance explained."""
    if wanted.shape[1] == 1:
        variance = float(wanted.var())
        return max(0.0, 1 - float((wanted - found).var()) / variance) if variance > 1e-12 else 1.0
    return float(np.mean(wanted.argmax(axis=1) == found.argmax(axis=1)))


def _written(encoding: Encoding, expression: Expression) -> str:
    return expression_text(expression, lambda number: quoted(encoding.names[number - 1]))


def _soft_formulas(
    encoding: Encoding, label: Label | None, conditions: list[Expression], gains: Array
) -> Iterator[str]:
    """Heaviest first. `w: condition -> class` costs every other class w."""
    found: list[tuple[float, str]] = []
    for condition, gain in zip(conditions, gains, strict=True):
        if label is None:
            wanted = condition if gain[0] > 0 else negation(condition)
            found += [(abs(gain[0]), _written(encoding, wanted))] * (condition != TRUE)
            continue
        premise = "" if condition == TRUE else f"{_written(encoding, condition)} -> "
        # Only differences between the classes matter, so the middle one needs no formula.
        for index, more in enumerate(gain - np.sort(gain)[(len(gain) - 1) // 2]):
            found.append((abs(more), premise + "~" * bool(more < 0) + label.literal(index)))
    for weight, formula in sorted(found, reverse=True):
        if round(weight, 2):
            yield f"{weight:.2f}: {formula}"


def _hard_formulas(
    encoding: Encoding, label: Label | None, conditions: list[Expression]
) -> Iterator[str]:
    """What the names mean: one class a row, one category a column, and the definitions."""
    if label and not label.is_boolean:
        yield f"exactly(1, {', '.join(map(label.literal, range(len(label.classes))))})"
    used = {abs(literal) for condition in conditions for literal in literals_of(condition)}
    numbered = list(enumerate(encoding.definitions, len(encoding.features) + 1))
    for number, (name, body) in reversed(numbered):
        if number in used:
            used |= set(map(abs, literals_of(body)))
            yield f"{quoted(name)} <-> {_written(encoding, body)}"
    by_test: dict[tuple[str, str], list[Feature]] = {}
    for number, feature in enumerate(encoding.features, 1):
        if number in used:
            by_test.setdefault(feature[:2], []).append(feature)
    for (column, test), features in by_test.items():
        value_of = encoding.column(column).value_of
        if test == "=" and len(features) > 1:
            yield f"atmost(1, {', '.join(quoted(feature.name) for feature in features)})"
        elif test == ">=":
            for (_, low), (_, high) in pairwise(sorted((value_of(f.value), f) for f in features)):
                yield f"{quoted(high.name)} -> {quoted(low.name)}"
