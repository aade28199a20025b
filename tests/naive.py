"""Slow, plain answers to hold the fast code against. A weight of None marks a hard clause."""

from itertools import product

from lbmsolve.formats.objects import cnf_from_object

WEIGHT_RANGES = [(0, 0), (0, 9), (1, 1), (1, 9), (1, 5000), (1, 2**40), (2**56, 2**56 + 3)]
HUGE = (2**63 - 4, 2**63 - 1)


def random_formula(rng, most_variables=7, hard_chance=None, wide_sums=True):
    """(variable count, clauses, weights), with empty clauses, repeats and tautologies.

    With `wide_sums` the weights may add up to more than 64 bits.
    """
    count = rng.randint(1, most_variables)
    lengths = rng.choice([[2], [3], [1, 2, 2, 3], [2, 3, 4, 5, 7], [0, 1, 1, 2, 2, 3, 3, 3, 4, 6]])
    clauses = [
        [rng.choice((-1, 1)) * rng.randint(1, count) for _ in range(rng.choice(lengths))]
        for _ in range(rng.randint(1, 5 * count))
    ]
    if hard_chance is None:
        hard_chance = rng.choice([0, 0, 0.2, 0.5])
    weight_range = rng.choice(WEIGHT_RANGES + [HUGE] * wide_sums)
    weights = [None if rng.random() < hard_chance else rng.randint(*weight_range) for _ in clauses]
    if weight_range[1] < 10_000 and rng.random() < 0.3:
        for index in rng.choices(range(len(weights)), k=2):
            weights[index] = 2**63 - 10**6 - rng.randint(0, 3)
    return max((abs(x) for clause in clauses for x in clause), default=0), clauses, weights


def as_clauses(clauses, weights):
    return cnf_from_object(clauses, weights).clauses


def assignments(count):
    return product((False, True), repeat=count)


def holds(clause, values):
    return any(values[abs(literal) - 1] == (literal > 0) for literal in clause)


def cost(clauses, weights, values):
    violated = [w for clause, w in zip(clauses, weights, strict=True) if not holds(clause, values)]
    return None if None in violated else sum(violated)


def optimum(count, clauses, weights):
    costs = (cost(clauses, weights, values) for values in assignments(count))
    return min((found for found in costs if found is not None), default=None)


def pigeons(holes):
    """One pigeon more than there are holes: unsatisfiable, and hard to prove so."""
    rows = [[pigeon * holes + hole + 1 for hole in range(holes)] for pigeon in range(holes + 1)]
    return rows + [
        [-a, -b]
        for i, one in enumerate(rows)
        for two in rows[:i]
        for a, b in zip(one, two, strict=True)
    ]


def dimacs(clauses):
    count = max((abs(literal) for clause in clauses for literal in clause), default=0)
    lines = (" ".join(map(str, [*clause, 0])) + "\n" for clause in clauses)
    return f"p cnf {count} {len(clauses)}\n" + "".join(lines)


def refutes(clauses, proof):
    """Whether a DRAT proof reaches the empty clause, checked forwards by the definition."""
    known = [frozenset(clause) for clause in clauses]

    def conflicts(false):
        false = set(false)
        if any(-literal in false for literal in false):
            return True
        while True:
            rests = [c - false for c in known if not any(-literal in false for literal in c)]
            if frozenset() in rests:
                return True
            units = [-next(iter(rest)) for rest in rests if len(rest) == 1]
            if not units:
                return False
            if any(-unit in units for unit in units):
                return True
            false.update(units)

    for line in proof.splitlines():
        if line.startswith("d"):
            continue
        lemma = [int(word) for word in line.split()[:-1]]
        if not conflicts(lemma):
            resolvents = ([*lemma, *(c - {-lemma[0]})] for c in known if -lemma[0] in c)
            if not lemma or not all(map(conflicts, resolvents)):
                return False
        if not lemma:
            return True
        known.append(frozenset(lemma))
    return False
