"""The grammar of `.qbbn` files.

Large files repeat a few shapes of statement with other names and numbers. So the parser sees each
sequence of token kinds once, and gives a `Form` that says which word plays which part.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from lbmsolve.support.errors import InputError

_GRAMMAR = """
?start: ENTITY names _COLON names                      -> entity
      | LOAD name FROM NAME                            -> load
      | (OBSERVE | QUERY) conjunction bindings         -> request
      | [strength] [conjunction _ARROW] atom bindings  -> rule
strength: value _COLON                                 -> probability
        | WEIGHT value [ELSE value] _COLON             -> weight
conjunction: (literal _AND)* literal
?literal: atom | _NOT atom -> negated | name _DIFFERS name -> inequality
atom: name [_OPEN [pair (_COMMA pair)*] _CLOSE] | TRUTH_SIGN
bindings: [FOR pair (_COMMA pair)*]
pair: name _COLON name
names: name (_COMMA name)*
?value: NUMBER | UNKNOWN
?name: NAME | ENTITY | LOAD | FROM | OBSERVE | QUERY | WEIGHT | ELSE | FOR | TRUTH
%declare NAME NUMBER UNKNOWN ENTITY LOAD FROM OBSERVE QUERY WEIGHT ELSE FOR TRUTH TRUTH_SIGN
%declare _COLON _COMMA _ARROW _AND _NOT _DIFFERS _OPEN _CLOSE
"""
_KEYWORDS = ("entity", "load", "from", "observe", "query", "weight", "else", "for")
_SIGNS = {":": "_COLON", ",": "_COMMA", "->": "_ARROW", "&": "_AND", "~": "_NOT"}
_SIGNS |= {"!=": "_DIFFERS", "(": "_OPEN", ")": "_CLOSE", "?": "UNKNOWN"}
_SYMBOLS = {"→": "_ARROW", "∧": "_AND", "¬": "_NOT", "≠": "_DIFFERS"}
_SYMBOLS |= dict.fromkeys("⊤⊥", "TRUTH_SIGN")
# In any letter case, as in `.lbm`.
CONSTANTS = {"true": True, "false": False, "⊤": True, "⊥": False}
_EXPECTED = {"NAME": "a name", "NUMBER": "a number", "$END": "the end of the line"}
_EXPECTED |= {kind: f"'{sign}'" for sign, kind in _SIGNS.items()}

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
WORD = re.compile(rf"{_PLAIN_NAME.pattern}|->|!=|{_NUMBER.pattern}|{_QUOTED.pattern}|#.*|\S")


class AtomForm(NamedTuple):
    name: int
    roles: tuple[int, ...]
    arguments: tuple[int, ...]
    negated: bool = False
    # An unquoted `true` or `false` with no roles.
    is_constant: bool = False


class Form(NamedTuple):
    """A statement's parts, as positions among its words."""

    kind: str
    # For a rule, the premises and then the conclusion.
    atoms: tuple[AtomForm, ...] = ()
    inequalities: tuple[tuple[int, int], ...] = ()
    bindings: tuple[tuple[int, int], ...] = ()
    numbers: tuple[int, ...] = ()
    names: tuple[int, ...] = ()
    types: tuple[int, ...] = ()


class _Forms(Transformer[Token, Form]):
    def pair(self, parts: list[Token]) -> tuple[int, ...]:
        return tuple(map(int, parts))

    names = inequality = pair

    def bindings(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(pair for pair in parts[1:] if pair)

    def atom(self, parts: list[Any]) -> AtomForm:
        pairs = [pair for pair in parts[1:] if pair]
        roles, arguments = tuple(p[0] for p in pairs), tuple(p[1] for p in pairs)
        is_constant = not pairs and parts[0].type in ("TRUTH", "TRUTH_SIGN")
        return AtomForm(int(parts[0]), roles, arguments, is_constant=is_constant)

    def negated(self, parts: list[AtomForm]) -> AtomForm:
        return parts[0]._replace(negated=True)

    def conjunction(self, parts: list[Any]) -> Form:
        atoms = tuple(part for part in parts if isinstance(part, AtomForm))
        return Form("", atoms, tuple(part for part in parts if not isinstance(part, AtomForm)))

    def probability(self, parts: list[Token]) -> Form:
        return Form("cause", numbers=(int(parts[0]),))

    def weight(self, parts: list[Token | None]) -> Form:
        return Form("weight", numbers=tuple(int(part) for part in parts[1::2] if part))

    def entity(self, parts: list[Any]) -> Form:
        return Form("entity", names=parts[1], types=parts[2])

    def load(self, parts: list[Token]) -> Form:
        return Form("load", names=(int(parts[1]), int(parts[3])))

    def request(self, parts: list[Any]) -> Form:
        form: Form = parts[1]._replace(kind=parts[0].type.lower(), bindings=parts[2])
        return form

    def rule(self, parts: list[Any]) -> Form:
        strength, body = parts[0] or Form("cause"), parts[1] or Form("")
        atoms = (*body.atoms, parts[2])
        return Form(strength.kind, atoms, body.inequalities, parts[3], strength.numbers)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Forms())


def _fed(kinds: Iterable[str]) -> InteractiveParser:
    parser = _parser().parse_interactive("")
    for position, kind in enumerate(kinds):
        parser.feed_token(Token(kind, str(position)))
    return parser


@lru_cache(maxsize=4096)
def _form(kinds: tuple[str, ...]) -> Form:
    form: Form = _fed(kinds).feed_token(Token("$END", str(len(kinds))))
    return form


class _Kinds(dict[str, str]):
    def __init__(self) -> None:
        super().__init__(_SIGNS | _SYMBOLS | {word: word.upper() for word in _KEYWORDS})

    def __missing__(self, word: str) -> str:
        if word.lower() in CONSTANTS:
            kind = "TRUTH"
        elif _PLAIN_NAME.match(word) or (word[0] == '"' and len(word) > 1):
            kind = "NAME"
        else:
            kind = "NUMBER" if _NUMBER.match(word) else "STRAY"
        self[word] = kind
        return kind


def statements(text: str, source: str) -> Iterator[tuple[int, Form, list[str]]]:
    """Each statement's first line, form and words. Quoted names have lost their quotes."""
    kind_of = _Kinds().__getitem__
    words: list[str] = []
    first = depth = 0
    for number, line in enumerate(unicodedata.normalize("NFC", text).split("\n"), 1):
        found = WORD.findall(line)
        if found and found[-1][0] == "#":
            found.pop()
        if not found:
            continue
        if depth:
            words += found
        else:
            first, words = number, found
        if depth or "(" in line:
            depth = max(0, depth + found.count("(") - found.count(")"))
            if depth:
                continue
        try:
            form = _form(tuple(map(kind_of, words)))
        except UnexpectedToken as error:
            raise InputError(source, first, _complaint(words, int(error.token))) from None
        if first != number or '"' in line:
            words = [word[1:-1].replace('""', '"') if word[0] == '"' else word for word in words]
        yield first, form, words
    if depth:
        raise InputError(source, first, "this '(' is never closed")


def _complaint(words: list[str], position: int) -> str:
    found = words[position] if position < len(words) else ""
    if found == '"':
        return "a quoted name is never closed"
    if found in ("\0", "\ufffd"):
        return "this is not UTF-8 text"
    accepted = _fed(map(_Kinds().__getitem__, words[:position])).accepts()  # type: ignore[no-untyped-call]
    if "NAME" in accepted:
        accepted = accepted.difference(map(str.upper, _KEYWORDS), ["TRUTH", "TRUTH_SIGN"])
    wanted = " or ".join(sorted(_EXPECTED.get(kind, f"'{kind.lower()}'") for kind in accepted))
    place = f" after '{' '.join(words[max(0, position - 4) : position])}'" if position else ""
    message = f"expected {wanted}{place}, found " + (repr(found) if found else _EXPECTED["$END"])
    if found == "|":
        return f"{message}; write one rule for each alternative"
    if found[:1].isdigit() and "NAME" in accepted:
        return f"{message}; a name that starts with a digit needs double quotes"
    if position == 1 and words[0].lower() in _KEYWORDS and words[0] not in _KEYWORDS:
        return f"{message}; did you mean '{words[0].lower()}'?"
    return message


def quoted(name: str) -> str:
    """A name as it must be written."""
    return name if _PLAIN_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'
