"""The paper's examples as `.lbm` text: Sudoku, and its family of formulas with few models."""

import math
import random
import re
from collections.abc import Callable, Iterator
from itertools import product

from lbmsolve.support.errors import UsageError

SUDOKU_SIZES = (4, 9)
MOST_FAMILY_VARIABLES = 1_000_000
_GRID_DRAWING = re.compile(r"[\s|+,;/]|-{2,}")
_BLANKS = ".0_*-"


def family(required: int, optional: int) -> str:
    """x1 ∧ ... ∧ xM ∧ (xM+1 ∨ ... ∨ xM+N), which has 2^N - 1 models."""
    if required < 0 or optional < 1 or required + optional > MOST_FAMILY_VARIABLES:
        raise UsageError(
            f"M must be 0 or more, N 1 or more, and their sum at most {MOST_FAMILY_VARIABLES:,}"
        )
    names = [f"x{number}" for number in range(1, required + optional + 1)]
    formula = " & ".join([*names[:required], f"({' | '.join(names[required:])})"])
    return f"# M = {required}, N = {optional}: 2^{optional} - 1 models\n{formula}\n"


def sudoku(puzzle: str) -> str:
    """The rules and clues of a puzzle given row by row, with `.` or `0` for a blank."""
    cells = _GRID_DRAWING.sub("", puzzle)
    size = math.isqrt(len(cells))
    if size not in SUDOKU_SIZES or size * size != len(cells):
        raise UsageError(f"a puzzle has 16 or 81 cells, and this has {len(cells)}")
    if wrong := set(cells) - set(_BLANKS + "123456789"[:size]):
        raise UsageError(f"a cell is a digit up to {size}, or . if blank, not {min(wrong)!r}")
    lines = ["# Sudoku. r2c3_4 means that row 2, column 3 holds a 4."]
    lines += [f"#   {' '.join(cells[row : row + size])}" for row in range(0, len(cells), size)]
    lines += _rules(size)
    lines.append("\n# The clues")
    lines += [
        _name(*divmod(place, size), int(cell) - 1)
        for place, cell in enumerate(cells)
        if cell not in _BLANKS
    ]
    return "\n".join(lines) + "\n"


def random_puzzle(size: int, seed: int) -> str:
    """Half the cells of a shuffled grid. It has a solution, and may have several."""
    if size not in SUDOKU_SIZES:
        raise UsageError("a Sudoku's size is 4 or 9")
    rng, box = random.Random(seed), math.isqrt(size)

    def shuffled(count: int) -> list[int]:
        return rng.sample(range(count), count)

    rows, columns = (
        [box * band + line for band in shuffled(box) for line in shuffled(box)] for _ in "rc"
    )
    digits, clues = shuffled(size), set(shuffled(size * size)[: size * size // 2])
    return "".join(
        str(digits[(box * row + row // box + column) % size] + 1) if place in clues else "."
        for place, (row, column) in enumerate(product(rows, columns))
    )


def _name(row: int, column: int, digit: int) -> str:
    return f"r{row + 1}c{column + 1}_{digit + 1}"


def _rules(size: int) -> Iterator[str]:
    box = math.isqrt(size)
    # Two numbers fix a rule, and the third runs over the names of which exactly one is true.
    kinds: dict[str, Callable[[int, int, int], tuple[int, int, int]]] = {
        "Each cell holds one digit": lambda i, j, k: (i, j, k),
        "Each row holds each digit once": lambda i, j, k: (i, k, j),
        "Each column holds each digit once": lambda i, j, k: (k, i, j),
        "Each box holds each digit once": lambda i, j, k: (
            i // box * box + k // box,
            i % box * box + k % box,
            j,
        ),
    }
    for title, place in kinds.items():
        yield f"\n# {title}"
        for i, j in product(range(size), repeat=2):
            yield f"exactly(1, {', '.join(_name(*place(i, j, k)) for k in range(size))})"
