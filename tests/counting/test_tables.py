"""The junction tree, mini-buckets, bounding chains and their intervals, against enumeration."""

import math
import time
from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import chisquare

from lbmsolve.counting import junction
from lbmsolve.counting.bounding_chains import TableChains
from lbmsolve.counting.estimation import estimate, sample
from lbmsolve.counting.intervals import Goal
from lbmsolve.counting.junction import Exact
from lbmsolve.counting.minibuckets import MiniBuckets, Partition, narrow_order
from lbmsolve.counting.tables import Table
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.statistics import least_proportion, log_mean_interval
from lbmsolve.support.supervisor import Budget

COUNT = 9
NODES = list(range(COUNT))
WORLDS = (np.arange(1 << COUNT) >> np.arange(COUNT)[:, None]) & 1


def log_weights(tables, worlds):
    return sum(
        logs[tuple(worlds[list(scope)])] + np.zeros(worlds.shape[1]) for scope, logs in tables
    )


@cache
def model(seed, scale=None):
    """Random tables, with zeros under odd seeds; the log weights; log Z; and the marginals."""
    rng = np.random.default_rng(seed)
    scale = scale or [0.5, 2, 400][seed % 3]
    scopes = [(node,) for node in NODES]
    scopes += [tuple(rng.choice(COUNT, rng.integers(5), False).tolist()) for _ in range(14)]
    tables = []
    for scope in scopes:
        logs = np.array(rng.normal(0, scale, (2,) * len(scope)))
        logs[(rng.random(logs.shape) < 0.13 * (seed % 2)) & (len(scope) > 1)] = -math.inf
        tables.append(Table(scope, logs))
    logs = log_weights(tables, WORLDS)
    total = logsumexp(logs)
    return tables, logs, total, WORLDS @ np.exp(logs - max(total, -1e300))


def assert_drawn_by_weight(worlds, logs):
    counts = np.bincount(worlds @ (1 << np.arange(COUNT)), minlength=len(logs))
    expected = np.exp(logs - logsumexp(logs)) * len(worlds)
    assert not counts[logs == -math.inf].any()
    common = expected > 8
    pooled = [np.append(each[common], each[~common].sum() + 1e-9) for each in (counts, expected)]
    assert chisquare(*pooled).pvalue > 1e-4


def test_the_junction_tree_matches_enumeration():
    for seed in range(90):
        tables, logs, total, marginals = model(seed)
        exact = Exact(tables, math.inf, Budget())
        log_partition, found = exact.marginals(NODES)
        assert log_partition == pytest.approx(total)
        if total > -math.inf:
            assert [found[node] for node in NODES] == pytest.approx(marginals, abs=1e-9)
            best, world = exact.best()
            assert best == pytest.approx(logs.max())
            assert logs[world @ (1 << np.arange(COUNT))] == logs.max()


def test_compiled_tables_are_scaled_too(monkeypatch):
    monkeypatch.setattr(junction, "_COMPILED_ENTRIES", 0)
    rng = np.random.default_rng(0)
    logs = rng.normal(900, 3, (2,) * 11)
    exact = Exact([Table(tuple(range(11)), logs), Table((3,), np.zeros(2))], 9, Budget())
    total, found = exact.marginals([0])
    assert total == pytest.approx(logsumexp(logs))
    assert found[0] == pytest.approx(math.exp(logsumexp(logs[1]) - total))


def test_a_partition_function_beyond_the_largest_float():
    chain = [Table((node, node + 1), np.zeros((2, 2))) for node in range(1500)]
    total, found = Exact(chain, math.inf, Budget()).marginals([700])
    assert (total, found[700]) == pytest.approx((1501 * math.log(2), 0.5))


def test_no_variables_and_too_many():
    constant = [Table((), np.array(1.5))]
    assert Exact(constant, 1, Budget()).marginals([]) == (1.5, {})
    found = estimate(constant, [], Goal(1, 0.1), np.random.default_rng(0), Budget())
    assert found.log_low <= 1.5 <= found.log_high
    with pytest.raises(TooHardError):
        Exact([Table((a, b), np.zeros((2, 2))) for a in range(40) for b in range(a)], 1, Budget())


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_samples_follow_the_weights(seed):
    tables, logs, _, _ = model(seed)
    rng = np.random.default_rng(seed)
    assert_drawn_by_weight(Exact(tables, 9, Budget()).sample(20_000, rng), logs)
    assert_drawn_by_weight(sample(tables, NODES, 20_000, rng, Budget(), widest=4), logs)


@pytest.mark.parametrize("width", [2, 4, COUNT])
def test_mini_buckets_bound_the_sum_and_every_weight(width):
    rng, gains = np.random.default_rng(0), []
    for seed in range(90):
        tables, logs, total, _ = model(seed)
        order = narrow_order(tables, Budget()) if seed % 4 < 2 else None
        buckets = MiniBuckets(Partition(tables, width, order, Budget()), Budget())
        first = buckets.log_bound
        for _ in range(5):
            assert buckets.log_bound >= total
            buckets.tighten()
        if width == COUNT:
            assert buckets.log_bound == pytest.approx(total)
        if total == -math.inf:
            continue
        gains.append(first - buckets.log_bound)
        values, weights = buckets.draw(20_000, rng)
        worlds = (1 << np.arange(COUNT)) @ values[buckets.rows(NODES)]
        assert (logs[worlds[weights > -math.inf]] > -math.inf).all()
        # A world's weight is its own over the chance of drawing it.
        commonest = np.bincount(worlds).argmax()
        if logs[commonest] > -math.inf and (weight := weights[worlds == commonest][0]) > -math.inf:
            chance = math.exp(logs[commonest] - weight - buckets.log_bound)
            assert np.mean(worlds == commonest) == pytest.approx(
                chance, abs=5 * (chance / 2e4) ** 0.5
            )
    assert width == COUNT or np.median(gains) > 0


def test_bounding_chains_enclose_every_marginal():
    rng, unknown = np.random.default_rng(0), []
    for seed in range(40):
        tables, _, total, marginals = model(seed, [0.2, 0.2, 1][seed % 3])
        if total > -math.inf:
            values = TableChains(tables, NODES).draw(4000, 1 + seed % 7, rng)
            assert ((values == 1).mean(axis=0) <= marginals + 0.035).all()
            assert ((values == 0).mean(axis=0) <= 1 - marginals + 0.035).all()
            unknown.append(np.mean(values == 2))
    assert min(unknown) < 0.01 < 0.9 < max(unknown)


def test_intervals_cover_and_meet_the_goal():
    covered = []
    for seed in range(60):
        tables, _, total, marginals = model(seed)
        budget = Budget(goal=time.monotonic() + 0.1 if seed % 3 or seed % 2 else math.inf)
        found = estimate(tables, NODES, Goal(0.02, 0.1), np.random.default_rng(seed), budget, 3)
        assert found.log_bound >= total
        if total > -math.inf:
            covered += [*(found.low - 1e-12 <= marginals) & (marginals <= found.high + 1e-12)]
            covered.append(found.log_low <= total <= found.log_high)
        if budget.goal == math.inf:
            assert found.errors.max() <= 0.02
            assert found.log_high - found.log_low <= 0.2
    assert np.mean(covered) >= 0.95


def test_a_large_weakly_coupled_model_is_narrowed_by_bounding_chains():
    rng = np.random.default_rng(0)
    pairs = {tuple(sorted(rng.choice(300, 2, False).tolist())) for _ in range(900)}
    tables = [Table(pair, np.eye(2) * rng.choice([-0.2, 0.2])) for pair in pairs]
    asked = sorted({node for pair in pairs for node in pair})
    found = estimate(tables, asked, Goal(0.1), rng, Budget(), widest=2)
    # Flipping every variable changes no weight.
    assert np.mean((found.low <= 0.5) & (found.high >= 0.5)) >= 0.95
    assert found.errors.max() <= 0.1


@pytest.mark.parametrize(("heavy", "share"), [(1.0, 0.3), (0.001, 0.3), (0.02, 0.002)])
def test_the_bounds_hold_at_every_sample_size_together(heavy, share):
    """The event goes with the light weights, so a run that lacks a heavy one is misled."""
    rng, runs, steps = np.random.default_rng(0), 300, 2 ** np.arange(13)
    is_heavy = rng.random((runs, steps[-1])) < heavy
    weights = np.where(is_heavy, 1.0, 0.001)
    events = rng.random(weights.shape) < np.where(is_heavy, share, 0.9)
    mean = heavy + (1 - heavy) * 0.001
    truth = (heavy * share + (1 - heavy) * 0.001 * 0.9) / mean

    def sums(chosen):
        return np.stack(
            [np.cumsum(chosen * weights**k, axis=1)[:, steps - 1].ravel() for k in (1, 2)]
        )

    low = least_proportion(sums(events), sums(~events), 0.05).reshape(runs, -1)
    assert np.mean((low > truth).any(axis=1)) <= 0.05
    if heavy == 1:
        assert low[:, -1].min() > truth - 0.05
    missed = 0
    for row in weights[:40]:
        scaled = [(n, row[:n].max(), row[:n] / row[:n].max()) for n in steps[::2].tolist()]
        ends = [log_mean_interval(n, math.log(top), w.sum(), w @ w, 0.05) for n, top, w in scaled]
        missed += any(not low <= math.log(mean) <= high for low, high in ends)
    assert missed <= 2
