"""From the text of a `.qbbn` file, and the CSV files that it loads, to a checked program."""

import math
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from pathlib import Path

from lbmsolve.formats.lines import held_blocks, written_blocks
from lbmsolve.formats.table import Table, read_table
from lbmsolve.qbbn.facts import Facts
from lbmsolve.qbbn.limits import MAX_INEQUALITIES, MAX_WEIGHT, collector_paused
from lbmsolve.qbbn.program import Loaded, ProblemError, Program, Statement, suggestion
from lbmsolve.qbbn.syntax import CONSTANTS, Form, quoted, statements
from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath, display_name, kind_suffix


def read_program(path: FilePath) -> Program:
    if kind_suffix(path) in ("cnf", "wcnf", "lbm"):
        raise InputError(display_name(path), 1, "this is no .qbbn rule file; use sat or maxsat")
    source = display_name(path)
    text = "".join(f"{text}\n" for _, text in held_blocks(source, written_blocks(path)))
    program = parse_program(text, source, Path(path).parent)
    program.files.append(input_file(path))
    return program


def input_file(path: FilePath) -> FilePath:
    """A name for a file that was read, which holds wherever the process goes next."""
    return path if path == "-" else Path(path).absolute()


@collector_paused()
def parse_program(text: str, source: str = "<rules>", folder: FilePath = ".") -> Program:
    program = Program(source, text, Path(folder))
    loads: list[tuple[int, int, str, str]] = []
    line = 0
    try:
        for line, form, words in statements(text, source):
            if form.kind == "load":
                name, file = (words[position] for position in form.names)
                loads.append((line, len(program.predicates), name, file))
            else:
                _add(program, line, form, words)
        # Headers are matched against the rules, so those come first.
        for line, mentioned, name, file in loads:
            if not Path(folder, file).exists():
                raise ProblemError(f"there is no file {Path(folder, file)}")
            _load(program, line, mentioned, name, read_table(Path(folder, file)))
            program.files.append(input_file(Path(folder, file)))
        for statement in chain(program.statements, program.observations, program.queries):
            line = statement.line
            program.check(statement)
    except ProblemError as problem:
        raise InputError(source, line, str(problem)) from None
    if not program.statements:
        raise InputError(source, 1, "no rules or facts")
    _warn_of_stray_roles(program)
    return program


def _warn_of_stray_roles(program: Program) -> None:
    """A slip in the roles of a head or a header makes a new predicate, which nothing reads."""
    if len({predicate[0] for predicate in program.predicates}) == len(program.predicates):
        return
    readers = chain(program.statements, program.observations, program.queries)
    used = {atom[0] for statement in readers for atom, _ in statement.premises}
    # Each name's likeliest roles: those that are read, and of those the first written.
    meant: dict[str, int] = {}
    for number in sorted(program.concluded(), key=lambda number: number not in used):
        meant.setdefault(program.predicates[number][0], number)
    for statement in program.statements:
        number = statement.head[0]
        name = program.predicates[number][0]
        if number not in used and number not in program.anonymous and number != meant[name]:
            used.add(number)
            own, other = (
                ", ".join(map(quoted, program.predicates[n][1:])) for n in (number, meant[name])
            )
            problem = f"nothing in the file uses {quoted(name)} with the roles ({own})"
            program.warnings.append(
                f"{program.source}:{statement.line}: {problem}; did you mean ({other})?"
            )


def _add(program: Program, line: int, form: Form, words: list[str]) -> None:
    if form.kind == "entity":
        for position in form.types:
            members = program.entities.setdefault(words[position], {})
            members.update(dict.fromkeys(words[name] for name in form.names))
        return
    numbers: tuple[float, ...] = (1.0,)
    if form.kind == "weight":
        numbers = (*(_weight(words[position]) for position in form.numbers), 0.0)[:2]
        if len(form.inequalities) > MAX_INEQUALITIES:
            raise ProblemError(f"a weighted rule may have at most {MAX_INEQUALITIES} '!='")
    elif form.numbers:
        word = words[form.numbers[0]]
        numbers = (math.nan if word == "?" else _probability(word),)
    statement = program.statement(line, form, words, numbers)
    if statement.head:
        concluding = program.quantified if statement.types else program.ground
        concluding.setdefault(statement.head[0], []).append(len(program.statements))
        program.statements.append(statement)
        if form.atoms[-1].is_constant and not CONSTANTS[words[form.atoms[-1].name].lower()]:
            program.constraints[statement.head[0]] = statement
    elif not form.atoms:
        raise ProblemError(f"'{form.kind}' needs an atom")
    else:
        (program.queries if form.kind == "query" else program.observations).append(statement)


def _weight(word: str) -> float:
    weight = math.nan if word == "?" else float(word)
    if abs(weight) > MAX_WEIGHT:
        raise ProblemError(f"the weight {word} is beyond ±{MAX_WEIGHT:,.0f}")
    return weight


@lru_cache(maxsize=1 << 16)
def _probability(word: str) -> float:
    """Spreadsheets may write 0.25 as `0,25` or `25%`."""
    digits = word.replace(",", ".").removesuffix("%")
    scale = 100 if word.endswith("%") else 1
    try:
        value = float(digits) / scale
        if not 0 <= value <= 1:
            raise ValueError
        if value in (0, 1) and Decimal(digits) != int(value) * scale:
            raise ProblemError(f"the probability {word} is too close to {value:.0f} to store")
    except (ValueError, ArithmeticError):
        raise ProblemError(f"a probability must be a number from 0 to 1, not '{word}'") from None
    return value


def _load(program: Program, line: int, mentioned: int, name: str, table: Table) -> None:
    """`mentioned` counts the predicates that the file had named before this line."""
    used = [
        other[1:]
        for number, other in enumerate(program.predicates)
        if other[0] == name and number not in program.anonymous
    ]
    requests = chain(program.statements, program.queries, program.observations)
    known_types = {*program.entities, *(kind for other in requests for kind in other.types)}
    roles, declared, columns, probabilities = [], [], [], None
    for title, cells in zip(table.header, table.columns, strict=True):
        role, _, kind = (part.strip() for part in title.partition(":"))
        if "" in cells:
            raise table.error(cells.index(""), f"the '{role}' cell is empty")
        if title.casefold() == "probability" and probabilities is None:
            probabilities = _probabilities(table, cells)
        else:
            roles.append(_respelled(role, {known for other in used for known in other}))
            declared.append(_respelled(kind, known_types))
            columns.append(cells)
    if not roles or len(set(roles)) < len(roles):
        raise table.error(None, "the header must name each role once")
    if used and set(roles) not in map(set, used) and not _is_concluded(program, name):
        problem = f"the header names the roles ({', '.join(roles)}), but the rules use"
        hint = "the only other column allowed is 'probability'"
        raise table.error(None, f"{problem} {quoted(name)}({', '.join(used[0])}); {hint}")

    for kind, cells in zip(declared, columns, strict=True):
        if kind:
            program.entities.setdefault(kind, {}).update(dict.fromkeys(cells))
    for kind in dict.fromkeys(filter(None, declared)):
        if twins := _case_twins(program.entities[kind]):
            program.warnings.append(f"{table.source}: {twins} are different entities")
    signature = [
        frozenset([kind]) if kind else _column_types(program, table, role, cells)
        for role, kind, cells in zip(roles, declared, columns, strict=True)
    ]
    predicate, order = program.layout((name, *roles))
    if predicate >= mentioned and predicate not in program.loaded:
        program.predicates[predicate] = (name, *roles)
    facts = Facts(predicate, [columns[i] for i in order], probabilities)
    loaded = Loaded(len(program.statements), facts, tuple(signature[i] for i in order))
    program.loaded.setdefault(predicate, []).append(loaded)
    program.statements.append(Statement(line, (predicate,)))


def _case_twins(names: Collection[str]) -> str | None:
    joined, seen = "".join(names), dict[str, str]()
    for name in names if joined != joined.lower() else ():
        if (other := seen.setdefault(name.lower(), name)) != name:
            return f"{quoted(other)} and {quoted(name)}"
    return None


def _is_concluded(program: Program, name: str) -> bool:
    return any(program.predicates[number][0] == name for number in program.concluded())


def _respelled(name: str, known: set[str]) -> str:
    """A header's name in the letter case that the rules use."""
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def _probabilities(table: Table, cells: list[str]) -> list[float]:
    values: list[float] = []
    try:
        for cell in cells:
            values.append(_probability(cell))
    except ProblemError as problem:
        raise table.error(len(values), str(problem)) from None
    return values


def _column_types(program: Program, table: Table, role: str, cells: list[str]) -> frozenset[str]:
    names = set(cells)
    types = [kind for kind, members in program.entities.items() if not names.isdisjoint(members)]
    names.difference_update(*(program.entities[kind] for kind in types))
    if names:
        row = next(row for row, cell in enumerate(cells) if cell in names)
        hint = suggestion(cells[row], chain.from_iterable(program.entities.values()))
        hint = hint or f"; a header of '{role}: TYPE' declares the column's entities"
        raise table.error(row, f"unknown entity {quoted(cells[row])}{hint}")
    return frozenset(types if cells else program.entities)
