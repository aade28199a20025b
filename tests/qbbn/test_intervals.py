"""Explanations that no annealed run reaches, against the exact methods."""

import random

import pytest

from bench.qbbn_models import diagnosis
from lbmsolve.qbbn.api import Network
from tests.waiting import TIMEOUT

COUNT = 30
CAUSES = "".join(f"0.5: c{i}\n" for i in range(COUNT))
FAULT = "1e-9: fault\nfault -> alarm\nobserve alarm\n"
TWO_FAULTS = "5e-10: fault\n5e-10: other\n"


def pattern(seed, name="c", count=COUNT):
    rng = random.Random(seed)
    return [f"{rng.choice(['', '~'])}{name}{i}" for i in range(count)]


def rule(literals, head="alarm"):
    return f"{' & '.join(literals)} -> {head}\n"


def each(template, count=COUNT):
    literals = pattern(0, count=count)
    return "".join(
        template.format(i=i, next=i + 1, literal=literals[i]) + "\n" for i in range(count)
    )


CASES = {
    "mixed": FAULT + rule(pattern(0)),
    "all on": FAULT + rule(f"c{i}" for i in range(COUNT)),
    "all off": FAULT + rule(f"~c{i}" for i in range(COUNT)),
    "the only likely one": FAULT.replace("1e-9", "1e-15") + rule(pattern(0)),
    "a minor one": FAULT.replace("1e-9", "2e-8") + rule(pattern(0)),
    "several": FAULT + "".join(rule(pattern(seed)) for seed in range(5)),
    "step by step": FAULT + "m0\nm30 -> alarm\n" + each("m{i} & {literal} -> m{next}"),
    "two words agree": FAULT
    + each("0.5: d{i}\nc{i} & d{i} -> same{i}\n~c{i} & ~d{i} -> same{i}")
    + rule(f"same{i}" for i in range(COUNT)),
    "nothing trips": FAULT
    + "~tripped -> alarm\n"
    + each("0.5: d{i}\n0.5: {literal} -> tripped\n0.667: d{i} -> tripped"),
    "alternatives": FAULT.replace("1e-9", "3e-15")
    + each("0.5: d{i}")
    + "".join(rule(pattern(seed, name, 25), name) for name in "cd" for seed in (1, 2))
    + "c & d -> alarm\n",
    "on a cycle": FAULT + rule(pattern(0), "a") + "a -> b\nb -> e\ne -> f\nf -> a\nf -> alarm\n",
    "log-linear": FAULT + "weight -60: h\nh -> alarm\nweight 90: " + rule(pattern(0), "h"),
    "either of two faults": TWO_FAULTS
    + "fault -> alarm\nother -> alarm\nobserve alarm\n"
    + rule(pattern(0)),
    "over many observations": TWO_FAULTS
    + each("fault -> o{i}\nother -> o{i}\n{literal} -> o{i}\nobserve o{i}"),
}


@pytest.mark.parametrize(("case", "shown"), [*((case, COUNT) for case in CASES), ("mixed", 0)])
def test_the_bars_cover_an_explanation_that_needs_a_long_pattern(case, shown):
    network = Network.parse(CAUSES + CASES[case])
    asked = ["fault", *(f"c{i}" for i in range(shown))]
    truth = network.query(asked, method="exact")
    found = network.query(asked, method="sample", tolerance=0.05, time_limit=TIMEOUT)
    for answer, exact in zip(found.answers, truth.answers, strict=True):
        assert abs(answer.probability - exact.probability) <= 1.5 * (answer.error or 1e-9)
    assert found["fault"] == pytest.approx(truth["fault"], abs=0.35)
    assert found.log_evidence == pytest.approx(truth.log_evidence, abs=1.5)


def test_a_pattern_that_is_too_rare_to_matter_leaves_the_bars_tight():
    network = Network.parse(CAUSES + FAULT.replace("1e-9", "1e-4") + rule(pattern(0)))
    found = network.query(
        ["fault", *pattern(0)], method="sample", tolerance=0.02, time_limit=TIMEOUT
    )
    assert max(answer.error for answer in found.answers) <= 0.02


def test_many_longer_patterns_do_not_hide_the_one_that_matters():
    text = CAUSES + FAULT + rule(pattern(0)) + each("0.5: d{i}")
    text += "".join(rule(pattern(seed) + pattern(seed, "d")) for seed in range(1, 60))
    found = Network.parse(text).query("fault", method="sample", tolerance=0.05, time_limit=TIMEOUT)
    assert found["fault"] == pytest.approx(1e-9 / (1e-9 + 2**-COUNT), abs=0.15)


def test_the_bar_is_wide_where_a_pattern_is_hard_to_weigh():
    """Here each `d` is a disease, which the pattern ties to a `c` so that neither can move."""
    network = Network.parse(f"{diagnosis(50, 15, 8)}\n{CAUSES}{CASES['two words agree']}")
    asked = {"queries": "fault", "file_queries": False, "time_limit": TIMEOUT}
    (found,) = network.query(**asked, method="sample", tolerance=0.05).answers
    assert abs(found.probability - network.query(**asked)["fault"]) <= found.error
