"""Check `auto` against rule files with known answers: python -m bench.qbbn_known FOLDER"""

import argparse
import json
import re
import time
from pathlib import Path

from lbmsolve.qbbn.api import Network


def sorted_roles(query: str) -> str:
    return re.sub(
        r"\((.*?)\)", lambda m: f"({','.join(sorted(m[1].split(',')))})", query.replace(" ", "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.qbbn beside NAME.json")
    parser.add_argument("--only", default="*", help="a pattern for the names")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-limit", type=float)
    options = parser.parse_args()
    print("| File | Method | Seconds | Largest error | Within target |\n|---|---|---|---|---|")
    for path in sorted(options.folder.glob(f"{options.only}.qbbn")):
        known = json.loads(path.with_suffix(".json").read_text())
        started = time.perf_counter()
        result = Network.read(path).query(method=options.method, time_limit=options.time_limit)
        seconds = time.perf_counter() - started
        gaps = [
            (abs(a.probability - known[sorted_roles(a.query)]), a.exact) for a in result.answers
        ]
        good = all(gap <= (1e-6 if exact else 0.01) for gap, exact in gaps) and seconds < 20
        verdict = "yes" if good and len(gaps) == len(known) else "NO"
        print(
            f"| {path.stem} | {result.method} | {seconds:.2f} | {max(gaps)[0]:.1e} | {verdict} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
