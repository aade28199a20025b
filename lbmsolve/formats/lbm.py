"""The reader of `.lbm` files: weighted propositional formulas, one a line.

Large files repeat a few shapes over many names, so each shape is parsed only once.
"""

import re
from collections.abc import Iterable, Iterator

from lbmsolve.formats.lbm_grammar import SLOT, SyntaxProblem, parse_shape
from lbmsolve.formats.lines import SPREADSHEET_ERROR, Checkpoint
from lbmsolve.logic.expression import Expression, TooDeepError
from lbmsolve.logic.formulas import Formula
from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.logic.names import NAME, normalised
from lbmsolve.logic.weights import common_scale, parse_weight
from lbmsolve.support.errors import InputError

MAX_OPEN_BRACKETS = 2_000

_NAMES = re.compile(f"({NAME})")
_QUOTED = re.compile(r'"[^"]*"')
_BEFORE_COMMENT = re.compile(r'(?:[^"#]+|"[^"]*"?)*+')
_WEIGHT = re.compile(r'([^:"(]*):')
_BRACKETS = re.compile(r"[()]")
# What a spreadsheet leaves of an empty row, and what joined or very old files leave between rows.
_FILLER = " \t,;\ufeff\x1a\f"


def parse_lbm(text: str, source: str = "<formulas>") -> KnowledgeBase:
    """The knowledge base in a string."""
    return read_lbm(source, [(1, text.replace("\r\n", "\n"))])


def read_lbm(
    source: str, blocks: Iterable[tuple[int, str]], checkpoint: Checkpoint | None = None
) -> KnowledgeBase:
    reader = _Reader(source)
    for line, text in _statements(source, blocks):
        if checkpoint:
            checkpoint()
        reader.add(line, text)
    return reader.finish()


def _statements(source: str, blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Each formula's first line and its text, without comments."""
    held: list[str] = []
    depth, number, is_blank = 0, 0, True
    for first_line, block in blocks:
        is_blank = is_blank and not block.strip()
        for number, line in enumerate(normalised(block).split("\n"), first_line):
            if "#" in line:
                if found := SPREADSHEET_ERROR.match(line.lstrip(_FILLER)):
                    raise InputError(source, number, f"{found[0]} is a spreadsheet's error")
                line = _BEFORE_COMMENT.findall(line)[0]
            if "\ufffd" in line or SLOT in line:
                raise InputError(source, number, "this is not UTF-8 text; save the file as UTF-8")
            bare = _QUOTED.sub("", line) if '"' in line else line
            if '"' in bare:
                raise InputError(source, number, "a quote is not closed")
            if held and ":" in bare:
                raise InputError(source, number - len(held), "a bracket is never closed")
            for bracket in _BRACKETS.findall(bare):
                depth += 1 if bracket == "(" else -1
                if depth < 0:
                    raise InputError(source, number, "this ')' closes nothing")
                if depth > MAX_OPEN_BRACKETS:
                    problem = f"brackets are nested past the limit of {MAX_OPEN_BRACKETS:,} deep"
                    raise InputError(source, number, problem)
            held.append(line)
            if depth == 0:
                if text := "\n".join(held).strip(_FILLER).strip():
                    yield number - len(held) + 1, text
                held.clear()
    if held:
        raise InputError(source, number - len(held) + 1, "a bracket is never closed")
    if is_blank:
        raise InputError(source, 1, "the file is empty")


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._numbers: dict[str, int] = {}
        self._shapes: dict[tuple[object, ...], Expression] = {}
        self._weights: dict[str, tuple[int, int]] = {}
        self._rows: list[tuple[int, str, str | None, Expression, tuple[int, ...]]] = []

    def add(self, line: int, text: str) -> None:
        weight = None
        if ":" in text and (found := _WEIGHT.match(text)):
            weight, text = found[1].strip(), text[found.end() :].lstrip()
            if weight not in self._weights:
                self._weights[weight] = self._parse_weight(line, weight)
        pieces = _NAMES.split(text)
        words, glue = pieces[1::2], pieces[::2]
        if '"' in text:
            words = [word.strip('"') for word in words]
            if not all(words):
                raise InputError(self._source, line, "a name in quotes is empty")
        slot_of: dict[str, int] = {}
        slots = [slot_of.setdefault(word, len(slot_of) + 1) for word in words]
        if (shape := self._shapes.get(key := (*glue, *slots))) is None:
            pieces[1::2] = [f"{SLOT}{slot} " for slot in slots]
            shape = self._shapes[key] = self._parse(line, "".join(pieces), list(slot_of))
        numbers = self._numbers
        variables = tuple([numbers.setdefault(word, len(numbers) + 1) for word in slot_of])
        if "\n" in text:
            text = " ".join(filter(None, map(str.strip, text.split("\n"))))
        self._rows.append((line, text, weight, shape, variables))

    def _parse_weight(self, line: int, text: str) -> tuple[int, int]:
        try:
            return parse_weight(text)
        except ValueError as error:
            problem = (
                "a comma in a weight is ambiguous: write 1500 or 1.5" if "," in text else error
            )
            raise InputError(self._source, line, str(problem)) from None

    def _parse(self, line: int, text: str, names: list[str]) -> Expression:
        if not text:
            raise InputError(self._source, line, "a weight with no formula after it")
        try:
            return parse_shape(text, names)
        except SyntaxProblem as error:
            raise InputError(self._source, line + error.lines_down, str(error)) from None
        except TooDeepError as error:
            raise InputError(self._source, line, str(error)) from None

    def finish(self) -> KnowledgeBase:
        scaled, decimals = common_scale(list(self._weights.values()))
        units: dict[str | None, int] = dict(zip(self._weights, scaled, strict=True))
        formulas = tuple(
            Formula(line, text, units.get(weight), shape, variables)
            for line, text, weight, shape, variables in self._rows
        )
        return KnowledgeBase(
            names=tuple(self._numbers),
            formulas=formulas,
            decimals=decimals,
            has_weights=bool(units),
        )
