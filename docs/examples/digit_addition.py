"""Learn to read digits from a few labelled images, and from pairs labelled only with their sum.

The images are scikit-learn's copy of E. Alpaydin and C. Kaynak's handwritten digits (UCI).
"""

import argparse
from itertools import product

import torch
from comparison import Scores, compare, flags, percent, perceptron, positive, violations
from sklearn.datasets import load_digits
from torch.nn.functional import cross_entropy, one_hot

from lbmsolve import parse_lbm
from lbmsolve.learn.torch import LogicLayer

METHODS = ["labels only", "learned sum head", "free energy", "log probability"]
TEST_IMAGES, VALIDATION_IMAGES, BATCH = 500, 297, 64
SUMS = 19


def addition_layer() -> LogicLayer:
    a, b, total = (
        [f"{name}{value}" for value in range(size)]
        for name, size in [("a", 10), ("b", 10), ("sum", SUMS)]
    )
    rules = [f"exactly(1, {', '.join(names)})" for names in (a, b, total)]
    rules += [f"a{i} & b{j} -> sum{i + j}" for i, j in product(range(10), repeat=2)]
    return LogicLayer(parse_lbm("\n".join(rules)), names=a + b + total, categorical=[a, b, total])


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.layer = options, addition_layer()
        images, digits = load_digits(return_X_y=True)
        self.images, self.digits = torch.tensor(images / 16).float(), torch.tensor(digits)
        order = torch.randperm(len(digits), generator=torch.Generator().manual_seed(0))
        held_out = TEST_IMAGES + VALIDATION_IMAGES
        self.training = order[held_out:]
        self.scored = order[TEST_IMAGES:held_out] if options.validate else order[:TEST_IMAGES]

    def run(self, method: str, seed: int) -> Scores:
        torch.manual_seed(seed)
        reader, sum_head = perceptron(64, 10), perceptron(20, SUMS)
        shuffled = self.training[torch.randperm(len(self.training))]
        labelled = torch.cat(
            [shuffled[self.digits[shuffled] == digit][: self.options.labels] for digit in range(10)]
        )
        pairs = shuffled.view(-1, 2)
        optimiser = torch.optim.Adam([*reader.parameters(), *sum_head.parameters()], lr=0.01)
        for _ in range(self.options.steps):
            batch = pairs[torch.randint(len(pairs), (BATCH,))]
            loss = cross_entropy(reader(self.images[labelled]), self.digits[labelled])
            read, sums = reader(self.images[batch]), self.digits[batch].sum(1)
            if method == "learned sum head":
                loss += cross_entropy(sum_head(read.softmax(2).flatten(1)), sums)
            elif method == "free energy":
                loss += cross_entropy(-self.energies_by_sum(read), sums)
            elif method == "log probability":
                loss -= self.layer.log_probability(propositions(read, sums)).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return self.scores(reader)

    def energies_by_sum(self, read: torch.Tensor) -> torch.Tensor:
        """The machine's P(sum | digits) is the softmax of their negatives."""
        sums = torch.arange(SUMS).repeat(len(read))
        return self.layer(propositions(read.repeat_interleave(SUMS, 0), sums)).view(-1, SUMS)

    @torch.no_grad()
    def scores(self, reader: torch.nn.Module) -> Scores:
        """Accuracy is the network's alone. A violation is a reading that misses the given sum."""
        pairs = torch.stack([self.scored, self.scored.roll(1)], 1)
        read, digits = reader(self.images[pairs]), self.digits[pairs]
        outputs = propositions(read, digits.sum(1))
        projected = self.layer.project(outputs, keep=self.layer.names[20:])
        return {
            "digit accuracy": percent(read.argmax(2) == digits),
            "sum accuracy": percent(read.argmax(2).sum(1) == digits.sum(1)),
            **violations(self.layer, outputs, projected),
        }


def propositions(read: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    return torch.cat([read.softmax(2).flatten(1), one_hot(sums, SUMS)], 1)


if __name__ == "__main__":
    parser = flags(__doc__, steps=300)
    parser.add_argument("--labels", type=positive, default=1, help="labelled images of each digit")
    options = parser.parse_args()
    compare(METHODS, Experiment(options).run, options)
