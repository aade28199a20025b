"""Intervals under explanations that no Markov chain reaches, and how they are shown."""

import pickle
import random
import re

import pytest

from lbmsolve.batch.table import _answer_text
from lbmsolve.qbbn.api import Network
from lbmsolve.support.interval_text import estimate_text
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
def test_intervals_cover_an_explanation_that_needs_a_long_pattern(case, shown):
    network = Network.parse(CAUSES + CASES[case])
    asked = ["fault", *(f"c{i}" for i in range(shown))]
    truth = network.query(asked, method="exact")
    found = network.query(asked, method="sample", tolerance=0.05, time_limit=TIMEOUT)
    for answer, exact in zip(found.answers, truth.answers, strict=True):
        assert abs(answer.probability - exact.probability) <= 1.5 * (answer.error or 1e-9)
    assert found["fault"] == pytest.approx(truth["fault"], abs=0.08)
    assert found.log_evidence == pytest.approx(truth.log_evidence, abs=0.3)


def test_a_pattern_that_is_too_rare_to_matter_leaves_the_intervals_tight():
    network = Network.parse(CAUSES + FAULT.replace("1e-9", "1e-4") + rule(pattern(0)))
    found = network.query(
        ["fault", *pattern(0)], method="sample", tolerance=0.02, time_limit=TIMEOUT
    )
    assert max(answer.error for answer in found.answers) <= 0.02


def test_a_hard_query_leaves_the_easy_ones_exact():
    rng = random.Random(0)
    text = CAUSES + "1e-12: fault\nfault -> alarm\nobserve alarm\n" + rule(pattern(0))
    text += "0.5: fault -> a0\n1e-30: a0 -> rare\n" + "".join(f"0.3: a{i}\n" for i in range(70))
    for i in range(500):
        text += "0.01: " + rule([f"a{j}" for j in rng.sample(range(70), 3)], f"b{i % 100}")
    text += "".join(f"0.5: b{i} -> other\n" for i in range(100))
    found = Network.parse(text).query(["fault", "a0", "rare", "other"], tolerance=0.05)
    fault = 1e-12 / (1e-12 + 2**-COUNT)
    a0 = 0.3 + 0.35 * fault
    assert [a.exact for a in found.answers] == [True, True, True, False]
    assert [a.low for a in found.answers[:3]] == pytest.approx([fault, a0, 1e-30 * a0], 1e-6, 0)
    assert found.log_evidence_exact


def test_an_answer_still_unpacks_into_five_and_keeps_its_interval():
    network = Network.parse("0.3: a\n0.5: a -> b")
    (answer,) = pickle.loads(pickle.dumps(network.query("b", method="sample").answers))
    _, probability, _, error, _ = answer
    assert answer.low < 0.15 < answer.high
    assert error == max(probability - answer.low, answer.high - probability)


def test_printed_intervals_are_rounded_outwards():
    assert (
        estimate_text(0.5, 0.1239, 0.8701) == "0.12 to 0.88 (95%); the estimate 0.5 is unverified"
    )
    assert estimate_text(0.31249, 0.31, 0.3144) == "0.3125 ± 0.0026 (95%)"
    rng = random.Random(0)
    for _ in range(2000):
        start, scale = rng.choice([0, rng.random() / 2]), 10 ** -rng.uniform(0.4, 9)
        low, middle, high = sorted(start + scale * rng.random() for _ in range(3))
        a, word, b = re.match(r"(\S+) (±|to) (\S+)", estimate_text(middle, low, high)).groups()
        ends = (float(a), float(b)) if word == "to" else (float(a) - float(b), float(a) + float(b))
        assert ends[0] <= low < high <= ends[1]


def test_the_csv_shows_intervals_and_no_bar_from_a_line_without_one():
    answer = {"query": "a", "probability": 0.5, "exact": False, "error": 0.003}
    assert _answer_text(answer | {"low": 0.49701, "high": 0.502}) == "a = 0.5000 ± 0.0030 (95%)"
    assert _answer_text(answer) == "a = 0.00 to 1.00 (95%); the estimate 0.5 is unverified"
