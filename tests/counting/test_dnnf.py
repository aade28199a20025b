"""The compiler and its circuits against brute force, and against counts that have a formula."""

import itertools
import math

import numpy as np
import pytest

from lbmsolve.counting.dnnf import clause_store, probing, strategy
from lbmsolve.counting.dnnf.compiler import Compiler
from lbmsolve.logic.clauses import Clauses


@pytest.fixture(params=["direct", "prepared", "interrupted"])
def path(request, monkeypatch):
    """Small problems skip preparation and fit in one slice, unless they are made not to."""
    if request.param != "direct":
        monkeypatch.setattr(strategy, "_SMALL", -1)
    if request.param == "interrupted":
        monkeypatch.setattr(strategy, "SLICE", 150)
        monkeypatch.setattr(probing, "SLICE", 150)
        monkeypatch.setattr(strategy, "_FIRST_WORK", 1000)
        monkeypatch.setattr(strategy, "_LONGEST", 3)
        monkeypatch.setattr(strategy, "_GATE_WIDTH", 2)
        monkeypatch.setattr(clause_store, "_LEARNED", 6)


def random_rows(rng, variables, count, lengths=(1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 6)):
    picks = (rng.choice(variables, rng.choice(lengths)) for _ in range(count))
    return [(pick * rng.choice([-1, 1], len(pick))).tolist() for pick in picks]


def gate(rng, output):
    a, b, c = random_rows(rng, np.arange(1, output), 1, [3])[0]
    x = output
    return [
        [[-x, a], [-x, b], [x, -a, -b]],
        [[x, -a], [x, -b], [x, -c], [-x, a, b, c]],
        [[-x, a, b], [-x, -a, -b], [x, -a, b], [x, a, -b]],
        [[-x, -a, b], [-x, a, c], [x, -a, -b], [x, a, -c]],
        [[-x, a], [x, -a]],
    ][rng.integers(5)]


def problem(seed):
    """Gates over some inputs, and clauses in overlapping groups. Also marks the gates."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 14))
    inputs = int(rng.integers(1, count + 1)) if seed % 2 else count
    rows = [row for output in range(inputs + 1, count + 1) for row in gate(rng, output)]
    for _ in range(rng.integers(4)):
        group = rng.choice(count, rng.integers(1, count + 1), replace=False) + 1
        rows += random_rows(rng, group, rng.integers(1 + min(len(group), inputs) * 2))
    return Clauses.from_lists(rows, count), np.arange(count) >= inputs, rng


def brute_force(clauses, projection=None):
    count = clauses.variable_count
    worlds = (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(bool)
    for row in clauses.rows():
        literals = np.array(row, int)
        worlds = worlds[(worlds[:, abs(literals) - 1] == (literals > 0)).any(axis=1)]
    return worlds if projection is None else np.unique(worlds & projection, axis=0)


def totals(worlds, table, shown=True):
    return np.where(shown, np.where(worlds, table[:, 0], table[:, 1]), 0).sum(axis=1)


def options(seed):
    """A problem, with weights, a projection and a promise in every combination."""
    clauses, gates, rng = problem(seed)
    count, given = clauses.variable_count, {}
    if rng.random() < 0.5:
        given["log_weights"] = rng.normal(size=(count, 2)) * (rng.random((count, 1)) < 0.5)
        given["log_weights"][rng.random((count, 2)) < 0.03] = -math.inf
    if rng.random() < 0.5:
        given["projection"] = rng.random(count) < 0.6
    if rng.random() < 0.3:
        given["defined"] = gates
        given["projection"] = given.get("projection", gates) | ~gates
    worlds = brute_force(clauses, given.get("projection"))
    table = given.get("log_weights", np.zeros((count, 2)))
    logs = totals(worlds, table, given.get("projection", True))
    return clauses, given, worlds[logs > -math.inf], logs[logs > -math.inf]


def compiled(clauses, **given):
    compiler = Compiler(clauses, **given)
    assert compiler.run()
    return compiler


def as_set(worlds):
    return sorted(map(bytes, worlds))


@pytest.mark.parametrize("keep_circuit", [False, True])
def test_counts_marginals_and_bounds(path, keep_circuit):
    for seed in range(150):
        clauses, given, worlds, logs = options(seed)
        total = np.logaddexp.reduce(logs, initial=-math.inf)
        chances = np.exp(logs - total) @ worlds
        compiler, last = Compiler(clauses, keep_circuit=keep_circuit, **given), None
        for turn in itertools.count():
            if turn % 3 == seed % 3:
                low, high = compiler.bounds()
                assert low <= total <= high, seed
                assert last is None or last[0] <= low <= high <= last[1]
                last = low, high
                least, most = compiler.marginal_bounds().T
                if len(worlds):
                    assert (least <= chances + 1e-12).all() and (chances <= most + 1e-12).all(), (
                        seed
                    )
            if compiler.step():
                break
        assert compiler.log_count() == pytest.approx(total, abs=1e-12), seed
        if "log_weights" not in given:
            assert compiler.count() == len(worlds), seed
        if keep_circuit:
            circuit = compiler.circuit()
            assert circuit.count() == len(worlds)
            assert as_set(circuit.worlds(10**6)) == as_set(worlds), seed
            if len(worlds):
                found = circuit.marginals(given.get("log_weights")).probabilities
                assert found[:, 0] == pytest.approx(chances, abs=1e-12)
                assert found.sum(axis=1) == pytest.approx(given.get("projection", 1.0) * 1.0)


def satisfiable(seeds):
    for seed in seeds:
        clauses, _, rng = problem(seed)
        if len(worlds := brute_force(clauses)):
            yield compiled(clauses).circuit(), worlds, rng


@pytest.mark.parametrize("scale", [1, 10**30])
def test_cheapest_worlds_and_their_ties(scale):
    for circuit, worlds, rng in satisfiable(range(80)):
        shape = circuit.variable_count, 2
        costs = rng.integers(-1, 2, shape).astype(object) * scale + rng.integers(2, size=shape)
        paid = totals(worlds, costs)
        least, best = circuit.cheapest(costs)
        assert least == paid.min()
        assert best.count() == (paid == least).sum()
        pages = np.concatenate([best.worlds(2), best.worlds(10**6, start=2)])
        assert as_set(pages) == as_set(worlds[paid == least])


def test_batches_with_costs_and_derivatives():
    for circuit, worlds, rng in satisfiable(range(60)):
        shape = 3, circuit.variable_count, 2
        tables, directions = rng.normal(size=shape), rng.normal(size=shape)
        costs = (rng.random(shape) < 0.2).astype(int)
        found, heaviest = circuit.marginals(tables, costs), circuit.heaviest(tables, costs)
        products = circuit.covariance_products(tables, directions, costs)
        for row in range(3):
            paid = totals(worlds, costs[row])
            best = worlds[paid == paid.min()]
            logs = totals(best, tables[row])
            chances = np.exp(logs - np.logaddexp.reduce(logs))
            moves = totals(best, directions[row])
            literals = np.stack([best.T, ~best.T], axis=1)
            assert found.cost[row] == paid.min()
            assert found.log_count[row] == pytest.approx(np.logaddexp.reduce(logs))
            assert found.probabilities[row] == pytest.approx(literals @ chances)
            assert products[row] == pytest.approx(literals @ (chances * (moves - chances @ moves)))
            assert (heaviest[row] == best[logs.argmax()]).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_samples_follow_the_weights(path, weighted):
    statistic = freedom = 0
    for circuit, worlds, rng in satisfiable(range(40)):
        table = rng.normal(size=(circuit.variable_count, 2)) * 0.3 * weighted
        weights, codes = np.exp(totals(worlds, table)), 1 << np.arange(circuit.variable_count)
        samples = circuit.sample(30 * len(worlds), rng, table if weighted else None)
        seen = np.bincount(samples @ codes, minlength=2 * codes[-1])[worlds @ codes]
        assert seen.sum() == len(samples)
        expected = len(samples) * weights / weights.sum()
        statistic += ((seen - expected) ** 2 / expected).sum()
        freedom += len(worlds) - 1
    assert abs(statistic - freedom) < 4 * math.sqrt(2 * freedom)


def test_learning_never_spoils_the_cache(path):
    """Blocks near the threshold are independent given a few shared variables, and often refuted."""
    for seed in range(25):
        rng, shared, size = np.random.default_rng(seed), 4, 9
        rows, counts = [], np.ones(1 << shared, object)
        for block in range(5):
            local = random_rows(rng, np.arange(1, shared + size + 1), 42, [3])
            worlds = brute_force(Clauses.from_lists(local, shared + size))
            cases = worlds[:, :shared] @ (1 << np.arange(shared))
            counts *= np.bincount(cases, minlength=1 << shared)
            moved = [
                np.array(row) + np.sign(row) * (np.abs(row) > shared) * block * size
                for row in local
            ]
            rows += [row.tolist() for row in moved]
        assert compiled(Clauses.from_lists(rows, shared + 5 * size)).count() == counts.sum(), seed


def grid(side):
    """Independent sets of a square grid."""
    cells = np.arange(1, side * side + 1).reshape(side, side)
    pairs = [np.stack([a[:-1].ravel(), a[1:].ravel()], axis=1) for a in (cells, cells.T)]
    return Clauses.from_matrix(-np.concatenate(pairs))


GRID_10 = 2030049051145980050  # OEIS A006506


def test_counting_goes_on_past_the_memory_budget():
    table = np.random.default_rng(0).normal(size=(100, 2))
    whole = compiled(grid(10))
    assert whole.keeps_circuit and whole.count() == GRID_10
    tight = compiled(grid(10), memory=100_000)
    assert not tight.keeps_circuit and tight.count() == GRID_10
    with pytest.raises(ValueError, match="not kept"):
        tight.circuit()
    weighted = compiled(grid(10), log_weights=table, memory=100_000)
    assert weighted.log_count() == pytest.approx(whole.circuit().log_count(table), abs=1e-12)


def test_too_little_memory_ends_with_bounds():
    compiler = Compiler(grid(10), memory=100)
    for _ in range(2):
        with pytest.raises(MemoryError):
            compiler.run()
    low, high = compiler.bounds()
    assert low <= math.log(GRID_10) <= high


def test_bounds_narrow(monkeypatch):
    monkeypatch.setattr(strategy, "_SMALL", -1)
    monkeypatch.setattr(strategy, "SLICE", 20_000)
    compiler, widths = Compiler(grid(10)), []
    while not compiler.step():
        low, high = compiler.bounds()
        assert low <= math.log(GRID_10) <= high
        widths.append(high - low)
    assert len(set(widths)) > 5 and widths[-1] < math.inf


def test_a_long_chain_neither_overflows_nor_underflows():
    count = 5000
    chain = Clauses.from_matrix(np.stack([np.arange(1, count), np.arange(2, count + 1)], axis=1))
    fewer, worlds = 1, 2
    for _ in range(count - 1):
        fewer, worlds = worlds, worlds + fewer
    circuit = compiled(chain).circuit()
    assert circuit.count() == worlds and circuit.size < 100 * count
    found = circuit.marginals(np.full((count, 2), -700.0))
    assert found.log_count == pytest.approx(math.log(worlds) - 700 * count, rel=1e-14)
    assert found.probabilities[0, 0] == pytest.approx(fewer / worlds, rel=1e-12)


def test_a_long_clause_gives_a_small_circuit():
    circuit = compiled(Clauses.from_lists([range(1, 5001)])).circuit()
    assert circuit.count() == 2**5000 - 1 and circuit.size < 100 * 5000


def test_many_components_and_free_variables():
    triples = Clauses.from_matrix(np.arange(1, 3001).reshape(-1, 3), 5000)
    assert compiled(triples).count() == 7**1000 * 2**2000


@pytest.mark.parametrize(("rows", "count"), [([], 1), ([[]], 0), ([[1, -1]], 2), ([[1], [-1]], 0)])
def test_trivial_problems(path, rows, count):
    circuit = compiled(Clauses.from_lists(rows)).circuit()
    assert circuit.count() == len(circuit.worlds(5)) == count
    assert circuit.log_count() == pytest.approx(math.log(count) if count else -math.inf)


@pytest.mark.parametrize("table", [[[0, math.nan]], [[0, math.inf]], [[0, 0], [0, 0]]])
def test_bad_weights_are_refused(table):
    with pytest.raises(ValueError, match="log weight"):
        Compiler(Clauses.from_lists([[1]]), log_weights=np.array(table))


def test_the_root_has_room_for_many_fixed_variables():
    for fixed in 1000, 3000, 9000, 13_000, 20_000:
        units = Clauses.from_matrix(np.arange(101, 101 + fixed)[:, None])
        assert compiled(grid(10) + units).count() == GRID_10
