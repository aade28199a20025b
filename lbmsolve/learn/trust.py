"""How far to trust the rules: the training rows scale each rule's exact and tolerant units."""

import numpy as np

from lbmsolve.learn.features import Encoding
from lbmsolve.learn.rule_units import RuleUnits
from lbmsolve.learn.weights import log_probabilities, sigmoid, softplus
from lbmsolve.support.arrays import Array

# Trust is fitted to at most this many rows, and to fewer if the units are very many.
_SAMPLE_ROWS, _SAMPLE_INPUTS = 5000, 2_000_000
_LEAST_TRUST, _MOST_LEEWAY = 0.05, 10.0
# A spread of log odds that settles most rows.
_DECISIVE = 3.0
# In nats of log likelihood.
_LEAST_EVIDENCE = 3.0
# From this input up a unit is all but linear.
_LINEAR = 3.0


def trusted(
    units: RuleUnits, encoding: Encoding, bits: Array, targets: Array, rng: np.random.Generator
) -> RuleUnits:
    """The units to start training from. Those that the rows contradict are dropped."""
    if not len(units.biases):
        return units
    rows = rng.permutation(len(bits))[: min(_SAMPLE_ROWS, _SAMPLE_INPUTS // len(units.biases))]
    sums, tolerant = encoding.unpack(bits[rows]) @ units.weights, units.groups % 2 == 1
    biases = np.where(tolerant, -sums.mean(axis=0), units.biases)
    trust, offsets = _fitted_trust(units, sums + biases, tolerant, targets[rows])
    scales = trust[units.groups]

    # Tolerant units are linear, so those that favour the same classes add up to one.
    favours, places = np.unique(units.favours[:, tolerant], axis=1, return_inverse=True)
    joining = np.eye(favours.shape[1])[places.ravel()] * scales[tolerant, None]
    favours, joining = favours[:, joining.any(axis=0)], joining[:, joining.any(axis=0)]
    lifts = _LINEAR - ((sums + biases)[:, tolerant] @ joining).min(axis=0)
    kept = ~tolerant & (scales >= _LEAST_TRUST)
    dropped = units.favours[:, ~tolerant & ~kept].sum(axis=1) * np.log(2)
    return RuleUnits(
        np.hstack([units.weights[:, kept] * scales[kept], units.weights[:, tolerant] @ joining]),
        np.append(units.biases[kept] * scales[kept], biases[tolerant] @ joining + lifts),
        np.hstack([units.favours[:, kept], favours]),
        np.append(units.groups[kept], np.ones(len(lifts), np.int64)),
        (trust @ units.constants + offsets + dropped - favours @ lifts)[None],
    )


def _fitted_trust(
    units: RuleUnits, inputs: Array, tolerant: Array, targets: Array
) -> tuple[Array, Array]:
    """Each group's scale, and each class's bias. Before any row, a scale is about 1."""
    from scipy.optimize import minimize

    count, class_count = units.constants.shape
    favours, chosen = units.favours.astype(float), targets[:, None] == np.arange(class_count)
    exact, leeway = inputs[:, ~tolerant], np.ones(count)
    tolerant_groups = np.unique(units.groups[tolerant]).tolist()

    def payments(group: int) -> Array:
        return inputs[:, units.groups == group] @ favours[:, units.groups == group].T  # type: ignore[no-any-return]

    for group in tolerant_groups:
        # Shared among many literals, a rule's weight moves few rows unless it may grow.
        sway = max(payments(group).std(axis=0).max(), 1e-9)
        leeway[group] = np.clip(_DECISIVE / sway, 1, _MOST_LEEWAY)

    def scores_and_slopes(point: Array) -> tuple[Array, Array]:
        outputs, slopes = inputs * point[units.groups], inputs.copy()
        slopes[:, ~tolerant] = sigmoid(outputs[:, ~tolerant]) * exact
        outputs[:, ~tolerant] = softplus(outputs[:, ~tolerant])
        return outputs @ favours.T + point[:count] @ units.constants + point[count:], slopes

    def cost(point: Array) -> tuple[float, Array]:
        trust, (scores, slopes) = point[:count], scores_and_slopes(point)
        logs = log_probabilities(scores)
        errors, doubt = np.exp(logs) - chosen, (trust - 1) / leeway
        by_unit, by_class = (errors @ favours * slopes).sum(axis=0), errors.sum(axis=0)
        by_group = np.bincount(units.groups, by_unit, count) + units.constants @ by_class
        return doubt @ doubt / 2 - logs[chosen].sum(), np.append(
            by_group + doubt / leeway, by_class
        )

    start = np.append(np.ones(count), np.zeros(class_count))
    bounds: list[tuple[float | None, float | None]]
    bounds = [(0, None)] * count + [(None, None)] * class_count
    settings = {"maxiter": 100, "ftol": 1e-6}
    point = minimize(cost, start, jac=True, bounds=bounds, options=settings).x
    # Any list of literals fits a few rows a little by chance, so partial matches must earn a place.
    scores = scores_and_slopes(point)[0]
    fit = log_probabilities(scores)[chosen].sum()
    for group in tolerant_groups:
        without = scores - point[group] * payments(group)
        if fit - log_probabilities(without)[chosen].sum() < _LEAST_EVIDENCE:
            point[group], bounds[group] = 0, (0, 0)
    point = minimize(cost, point, jac=True, bounds=bounds, options=settings).x
    return point[:count], point[count:]
