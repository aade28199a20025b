"""How often the sampler's 95% bars cover the exact answer: python -m bench.qbbn_coverage"""

import argparse
from pathlib import Path

import numpy as np

from bench import qbbn_models as models
from lbmsolve.qbbn.api import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="more .qbbn files")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    texts = {
        "reach-4": models.grid(4, observe_corner=True),
        "friends-16": models.smokers(16, 12),
        "diagnosis-50-15-8": models.diagnosis(50, 15, 8),
    } | {path.stem: path.read_text() for path in options.files}
    print("| Job | Log evidence | Covered | Median bar / RMS error |\n|---|---|---|---|")
    for name, text in texts.items():
        network = Network.parse(text)
        truth = network.query(method="exact")
        runs = [
            network.query(method="sample", seed=s, tolerance=0.05) for s in range(options.seeds)
        ]
        pairs = [(a, b) for run in runs for a, b in zip(run.answers, truth.answers, strict=True)]
        gaps, bars = np.array(
            [(abs(a.probability - b.probability), a.error) for a, b in pairs if not a.exact]
        ).T
        ratio = np.median(bars) / np.sqrt(np.mean(gaps**2))
        print(f"| {name} | {truth.log_evidence:.1f} | {np.mean(gaps <= bars):.1%} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
