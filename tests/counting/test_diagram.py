from lbmsolve import parse_lbm
from lbmsolve.counting.diagram import Diagram
from lbmsolve.logic.factors import hard_factors
from lbmsolve.logic.knowledge import groups_of


def chain_diagram(rules):
    text = "\n".join(f"x{n} & x{n + 1} -> x{n + 2}" for n in range(rules))
    diagram = Diagram(hard_factors(groups_of(parse_lbm(text))))
    for _ in diagram.build():
        pass
    return diagram


def test_the_diagram_of_a_chain_grows_with_its_length_and_counts_its_models():
    short, long = chain_diagram(200), chain_diagram(800)
    assert len(long.nodes) < 5 * len(short.nodes)
    # By the last two values: once both are true, all the rest must be.
    neither = first = second = both = 1
    for _ in range(800):
        neither, first, second, both = neither + first, second, neither + first, second + both
    assert long.best_count == neither + first + second + both
