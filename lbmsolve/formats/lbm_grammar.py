"""The grammar of one `.lbm` formula, in which each name has been replaced by SLOT and a number."""

import re
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from lbmsolve.logic.expression import (
    FALSE,
    TRUE,
    Expression,
    all_of,
    any_of,
    between,
    negation,
    odd_of,
)

SLOT = "\0"

_GRAMMAR = r"""
?start: implication | implication (_IFF implication)+ -> equivalence
?implication: disjunction (_IMPLIES disjunction)*
?disjunction: parity (_OR parity)*
?parity: conjunction (_XOR conjunction)*
?conjunction: factor (_AND factor)*
?factor: SLOT -> variable
    | CONSTANT -> constant
    | _NOT factor -> negated
    | "(" start ")"
    | COUNTER "(" NUMBER ("," start)* ","? ")" -> counted

_IFF: "<->" | "↔"
_IMPLIES: "->" | "→"
_OR: "|" | "∨"
_XOR: "^" | "⊕"
_AND: "&" | "∧"
_NOT: "~" | "¬"
SLOT: /\x00[0-9]+/
CONSTANT: /true|false/i
COUNTER: /atleast|atmost|exactly/i
NUMBER: /[0-9]{1,30}(?![\w.])/
%ignore /\s+/
"""
_MEANT = {
    "<=>": "<->",
    "=>": "->",
    "==": "<->",
    "&&": "&",
    "||": "|",
    "!": "~",
    "“": '"',
    "”": '"',
    "'": '"',
    "//": "# for a comment",
    "%": "# for a comment",
}
_WORDS = {"and": "&", "or": "|", "not": "~", "xor": "^", "implies": "->", "iff": "<->"}
_BEFORE_COUNT = re.compile(r"[tTyY]\s*\(\s*$")


class SyntaxProblem(Exception):
    def __init__(self, lines_down: int, problem: str) -> None:
        super().__init__(problem)
        self.lines_down = lines_down


@v_args(inline=True)
class _Builder(Transformer[Token, Expression]):
    def equivalence(self, *sides: Expression) -> Expression:
        return odd_of([*sides, TRUE if len(sides) % 2 == 0 else FALSE])

    def implication(self, *parts: Expression) -> Expression:
        return any_of([*map(negation, parts[:-1]), parts[-1]])

    def disjunction(self, *operands: Expression) -> Expression:
        return any_of(operands)

    def parity(self, *operands: Expression) -> Expression:
        return odd_of(operands)

    def conjunction(self, *operands: Expression) -> Expression:
        return all_of(operands)

    def variable(self, slot: Token) -> Expression:
        return int(slot[1:])

    def constant(self, word: Token) -> Expression:
        return TRUE if word.lower() == "true" else FALSE

    def negated(self, operand: Expression) -> Expression:
        return negation(operand)

    def counted(self, word: Token, number: Token, *operands: Expression) -> Expression:
        low = 0 if word.lower() == "atmost" else int(number)
        high = len(operands) if word.lower() == "atleast" else int(number)
        return between(low, high, operands)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse_shape(text: str, names: list[str]) -> Expression:
    """`names` are the slots' names as written, for messages."""
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except UnexpectedCharacters as error:
        position, expected = error.pos_in_stream or 0, set()
        found = text[position:].split()[0].partition(SLOT)[0]
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise SyntaxProblem(
                text.count("\n"), "the formula stops short" + _HOW_TO_GO_ON
            ) from None
        position, expected = error.token.start_pos or 0, error.expected
        found = names[int(error.token[1:]) - 1] if error.token.type == "SLOT" else str(error.token)
    problem = _explain(text, position, found[:40], expected, names)
    raise SyntaxProblem(text.count("\n", 0, position), problem)


_HOW_TO_GO_ON = "; to go on in the next line, put it in brackets"


def _explain(text: str, position: int, found: str, expected: set[str], names: list[str]) -> str:
    for written, meant in _MEANT.items():
        if written in text[max(position - len(written) + 1, 0) : position + len(written)]:
            return f"{written} is not in the language: write {meant}"
    if "NUMBER" in expected or _BEFORE_COUNT.search(text, 0, position):
        return f"expected a count, 0 or more, as in atmost(2, a, b, c), but found {found!r}"
    if found[0].isdigit():
        return f"found {found!r}: a weight needs a ':', and a name that starts with a digit, quotes"
    if "SLOT" in expected:
        return f"expected a name, '~' or '(', but found {found!r}"
    if not expected or found in "),":
        return f"unexpected {found!r}"
    for word in filter(_WORDS.__contains__, map(str.lower, names)):
        return f"'{word}' is not an operator: write {_WORDS[word]}"
    if found == "(":
        return "only atleast, atmost and exactly take arguments; put any other such name in quotes"
    return f"expected an operator before {found!r}; a title or a comment starts with #"
