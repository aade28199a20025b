"""Learn objects' types and the part-of relation from a few labelled scenes and many unlabelled.

The rule is the LBM paper's: (type(x1, T1) & type(x2, T2)) -> (partOf(x1, x2) <-> part(T1, T2)).
The scenes are synthetic, and drawn from an ontology.
"""

import argparse
import csv
import io
import random
import re
import unicodedata
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import torch
from comparison import Scores, compare, flags, percent, perceptron, positive, violations
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from lbmsolve import InputError, LbmError, parse_lbm
from lbmsolve.learn.torch import LogicLayer
from lbmsolve.support.files import read_blocks

METHODS = ["labels only", "inference", "log probability", "free energy"]
FEATURES, NOISE, PARTS_SHOWN = 16, 0.8, 3
UNLABELLED_SCENES, SCORED_SCENES, BATCH = 500, 200, 256
PENALTY_WEIGHT = 0.1

Ontology = dict[str, list[str]]


def read_ontology(path: Path) -> Ontology:
    """Each row is a whole, followed by its parts."""
    ontology: Ontology = {}
    text = unicodedata.normalize("NFKC", "".join(read_blocks(path)))
    rows = csv.reader(io.StringIO(re.sub("[;\t|]", ",", text)))
    for row in rows:
        names = [cell.strip().casefold() for cell in row if cell.strip()]
        if not names or names[0].startswith("#"):
            continue
        # Several words alone on a row could be a title.
        form = r"[\w -]+" if names[1:] else r"[\w-]+"
        if odd := [name for name in names if not re.fullmatch(form, name)]:
            fault = f"{odd[0]!r} is no type; write it as one word, or put # before a title"
            raise InputError(str(path), rows.line_num, fault)
        ontology[names[0]] = sorted({*ontology.get(names[0], ()), *names[1:]})
    if not any(ontology.values()):
        raise InputError(str(path), None, "no row has a whole followed by its parts")
    return dict(sorted(ontology.items()))


def part_of_layer(ontology: Ontology, types: list[str]) -> LogicLayer:
    """The rule for each T2, with the facts part(T1, T2) filled in."""
    first, second = ([f"x{place}={name}" for name in types] for place in (1, 2))
    rules = ['exactly(1, "{}")'.format('", "'.join(names)) for names in (first, second)]
    for whole in types:
        is_part = " | ".join(f'"x1={part}"' for part in ontology.get(whole, ())) or "false"
        rules.append(f'"x2={whole}" -> (partOf <-> ({is_part}))')
    return LogicLayer(
        parse_lbm("\n".join(rules)), names=[*first, *second, "partOf"], categorical=[first, second]
    )


class Pairs(NamedTuple):
    """Every ordered pair of objects that share a scene."""

    looks: Tensor  # by pair, object and feature
    inside: Tensor  # the share of each object's box that lies in the other's
    types: Tensor
    part_of: Tensor

    def sample(self) -> "Pairs":
        chosen = torch.randint(len(self.types), (BATCH,))
        return Pairs(*(column[chosen] for column in self))


class World:
    """A scene has up to two wholes, whose boxes often overlap, with parts inside them."""

    def __init__(self, ontology: Ontology, types: list[str], seed: int) -> None:
        self.ontology, self.numbers = ontology, {name: n for n, name in enumerate(types)}
        self.rng, self.noise = random.Random(seed), torch.Generator().manual_seed(seed)
        self.prototypes = torch.randn(len(types), FEATURES, generator=self.noise)

    def scenes(self, count: int) -> Pairs:
        names, boxes, pairs = [], [], []
        for _ in range(count):
            first = len(names)
            for name, box in self._scene():
                names.append(name)
                boxes.append(box)
            pairs += permutations(range(first, len(names)), 2)
        types, members = torch.tensor([self.numbers[name] for name in names]), torch.tensor(pairs)
        noise = torch.randn(len(names), FEATURES, generator=self.noise)
        corners, sides = torch.tensor(boxes)[members].split([2, 1], 2)
        overlap = ((corners + sides).amin(1) - corners.amax(1)).clamp_min(0).prod(1)
        return Pairs(
            (self.prototypes[types] + NOISE * noise)[members],
            overlap[:, None] / sides[..., 0] ** 2,
            types[members],
            torch.tensor([names[i] in self.ontology.get(names[j], ()) for i, j in pairs]).float(),
        )

    def _scene(self) -> list[tuple[str, list[float]]]:
        """Wholes with no type in common, so that the rule holds for every pair."""
        rng, kin = self.rng, {whole: {whole, *parts} for whole, parts in self.ontology.items()}
        wholes = [rng.choice([whole for whole, parts in self.ontology.items() if parts])]
        if others := [whole for whole in kin if not kin[whole] & kin[wholes[0]]]:
            wholes.append(rng.choice(others))
        objects = []
        for whole in wholes:
            corner, parts = [rng.uniform(0, 0.4) for _ in "xy"], self.ontology[whole]
            objects.append((whole, [*corner, 0.6]))
            for part in rng.sample(parts, min(len(parts), PARTS_SHOWN)):
                objects.append((part, [*(at + rng.uniform(0, 0.45) for at in corner), 0.15]))
        return objects


class Predicates(torch.nn.Module):
    def __init__(self, type_count: int) -> None:
        super().__init__()
        self.type_of = perceptron(FEATURES, type_count)
        self.part_of = perceptron(2 * FEATURES + 2, 1)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        both = torch.cat([pairs.looks.flatten(1), pairs.inside], 1)
        return self.type_of(pairs.looks), self.part_of(both)[:, 0]


def propositions(types: Tensor, part_of: Tensor) -> Tensor:
    return torch.cat([types.softmax(2).flatten(1), part_of.sigmoid()[:, None]], 1)


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.ontology = options, read_ontology(options.ontology)
        self.types = sorted(set(self.ontology).union(*self.ontology.values()))
        self.layer = part_of_layer(self.ontology, self.types)

    def run(self, method: str, seed: int) -> Scores:
        # Validation has worlds of its own, so that no choice made on it has met a test scene.
        world = World(self.ontology, self.types, 2 * seed + self.options.validate)
        labelled = world.scenes(self.options.labels or len(self.ontology))
        unlabelled, scored = world.scenes(UNLABELLED_SCENES), world.scenes(SCORED_SCENES)
        torch.manual_seed(seed)
        networks = Predicates(len(self.types))
        optimiser = torch.optim.Adam(networks.parameters(), lr=0.01, weight_decay=0.001)
        for _ in range(self.options.steps):
            known, unknown = labelled.sample(), unlabelled.sample()
            types, part_of = networks(known)
            loss = cross_entropy(types.flatten(0, 1), known.types.flatten())
            loss += binary_cross_entropy_with_logits(part_of, known.part_of)
            if method != "labels only":
                loss += self.rule_loss(method, *networks(unknown))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return self.scores(networks, scored)

    def rule_loss(self, method: str, types: Tensor, part_of: Tensor) -> Tensor:
        outputs = propositions(types, part_of)
        if method == "inference":
            # As in the paper, what the rule infers from the types teaches the relation.
            inferred = self.layer.infer(outputs.detach(), "partOf")
            return binary_cross_entropy_with_logits(part_of, inferred[:, 0])
        if method == "log probability":
            return -PENALTY_WEIGHT * self.layer.log_probability(outputs).mean()
        return PENALTY_WEIGHT * self.layer(outputs).mean()

    @torch.no_grad()
    def scores(self, networks: Predicates, pairs: Pairs) -> Scores:
        """Accuracy and precision are those of the networks alone, with no help from the rule."""
        types, part_of = networks(pairs)
        outputs = propositions(types, part_of)
        return {
            "type accuracy": percent(types.argmax(2) == pairs.types),
            "part-of PR area": 100 * float(average_precision_score(pairs.part_of, part_of)),
            **violations(self.layer, outputs, self.layer.project(outputs)),
        }


if __name__ == "__main__":
    parser = flags(__doc__, steps=300)
    shipped = Path(__file__).with_name("ontology.csv")
    parser.add_argument("ontology", nargs="?", type=Path, default=shipped, help="a CSV file")
    parser.add_argument("--labels", type=positive, help="labelled scenes (default: one a whole)")
    options = parser.parse_args()
    try:
        compare(METHODS, Experiment(options).run, options)
    except LbmError as error:
        parser.exit(1, f"{error}\n")
