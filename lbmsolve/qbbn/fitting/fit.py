"""`fit`: from a program and worlds to the program's text with its `?` filled in."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.fitting.expectation import Expectation, ImpossibleWorldError
from lbmsolve.qbbn.fitting.families import Families, Parameters, stacked
from lbmsolve.qbbn.gates import Gates, size
from lbmsolve.qbbn.grounding import Grounding
from lbmsolve.qbbn.limits import Budget, TooHardError
from lbmsolve.qbbn.program import Program
from lbmsolve.qbbn.syntax import WORD, quoted, statements
from lbmsolve.qbbn.worlds import UNKNOWN, Worlds
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath, atomic_write

_EM_STEPS = 5
_NEVER_SEEN = 1e-3
_SAMPLED_WORK = 2e8
# While sampled EM finds its way, a parameter that reached 0 or 1 could never come back.
_OPEN_RATES = (1e-4, 6.0)

# Makes the error for a row of the data, or for its header.
Blame = Callable[[int | None, str], InputError]


class Parameter(NamedTuple):
    line: int
    statement: str
    # "probability", "weight" or "else".
    kind: str
    # None if the data says nothing about it.
    value: float | None


@dataclass(frozen=True)
class Fitted:
    # The rule file, with each `?` that the data speaks to replaced by its value.
    text: str
    parameters: list[Parameter]
    # "complete data", "EM" or "sampled EM". The last has no log likelihood.
    method: str
    log_likelihood: float | None
    worlds: int
    # Where the files that `text` loads are looked for.
    folder: Path

    def save(self, path: FilePath) -> None:
        """Write the rules, with their `load` paths still leading to the same files."""
        lines, target = self.text.split("\n"), Path(path).absolute().parent.resolve()
        if target != self.folder.resolve():
            for line, form, words in statements(self.text, "") if "load" in self.text else ():
                if form.kind == "load" and not Path(words[3]).is_absolute():
                    moved = os.path.relpath((self.folder / words[3]).resolve(), target)
                    written = WORD.findall(lines[line - 1])
                    lines[line - 1] = " ".join([*written[:3], quoted(moved), *written[4:]])
        with atomic_write(path) as stream:
            stream.write("\n".join(lines).encode())


def fit(program: Program, worlds: Worlds, blame: Blame, seed: int) -> Fitted:
    grounding = Grounding(program)
    unknowns = Parameters(grounding)
    if not unknowns.index:
        raise InputError(program.source, None, "nothing to fit: mark parameters with '?'")
    values = _by_proposition(grounding, worlds, blame)
    gates, rng = dict(enumerate(grounding.gates)), np.random.default_rng(seed)
    start = unknowns.start(rng)
    try:
        try:
            step = Expectation(unknowns, gates, values)
        except TooHardError:
            found, families = _sampled_em(unknowns, gates, values, start, rng)
            method, log_likelihood = "sampled EM", None
        else:
            found, families = _em(unknowns, step, start), step.expect(start)[1]
            method, log_likelihood = (
                "complete data" if step.is_complete else "EM",
                step.expect(found)[0],
            )
    except ImpossibleWorldError as error:
        problem = "no parameters make this world possible"
        if error.node is not None:
            problem += f": see {grounding.name(error.node)} and its rules"
        raise blame(
            error.row, problem if error.proven else "found no way for the rules to give this world"
        ) from None

    parameters = []
    informed, trials = _informed(families, start), families.design.T @ families.counts.sum(axis=1)
    for (number, position), i in unknowns.index.items():
        statement = program.statements[number]
        if statement.log_linear:
            kind, value = ("weight", "else")[position], float(f"{found[i]:.6g}")
        else:
            kind, value = "probability", _probability(found[i], trials[i])
        written = program.written(statement.line)
        parameters.append(Parameter(statement.line, written, kind, value if informed[i] else None))
    text = _filled_in(program.text, parameters)
    return Fitted(text, parameters, method, log_likelihood, len(worlds.values), program.folder)


def _probability(rate: float, trials: float) -> float:
    """Six digits, and 0 or 1 just where the other outcome is not expected even once."""
    fires, fails = -math.expm1(-rate), math.exp(-rate)
    if min(fires, fails) * max(trials, 1) < _NEVER_SEEN:
        return float(fires > fails)
    return float(f"{fires:.6g}") if fails > 1e-3 else round(1 - float(f"{fails:.3g}"), 15)


def _respeller(program: Program) -> Callable[[re.Match[str]], str]:
    """Gives a header's word the letter case that the rules use, where only one fits."""
    spellings: dict[str, set[str]] = defaultdict(set)
    concluded = (program.predicates[number] for number in program.concluded())
    for name in chain(*concluded, *program.entities.values()):
        spellings[quoted(name).casefold()].add(quoted(name))
    return lambda word: min(fits) if len(fits := spellings[word[0].casefold()]) == 1 else word[0]


def _by_proposition(grounding: Grounding, worlds: Worlds, blame: Blame) -> Array:
    """Grounds the columns that say something, and gives each proposition a row of values."""
    if not (worlds.values != UNKNOWN).any():
        raise blame(None, "there are no values to learn from")
    columns, atoms, respelled = {}, set(), _respeller(grounding.program)
    for name, column in zip(worlds.names, worlds.values.T, strict=True):
        try:
            request = grounding.program.request(WORD.sub(respelled, name), "")
        except InputError as error:
            raise blame(None, f"column '{name}': {error.problem}") from None
        if request.types or len(request.premises) != 1 or request.premises[0][1]:
            raise blame(None, f"column '{name}' must be one ground proposition")
        atom = request.premises[0][0]
        if problem := "it appears twice" if atom in atoms else grounding.program.misfit(atom):
            raise blame(None, f"column '{name}': {problem}")
        atoms.add(atom)
        if (column != UNKNOWN).any():
            columns[grounding.literal(atom)] = column
    grounding.extend(Budget())
    values = np.full((len(grounding.gates), len(worlds.values)), UNKNOWN, np.int8)
    for node, column in columns.items():
        values[node] = column
    return values


def _informed(families: Families, start: Array) -> Array:
    """At a random point, the likelihood is level in just the parameters that it ignores."""
    _, down, up = families.slopes(start)
    slope, scale = families.design.T @ (up - down), families.design.T @ (up + down)
    informed: Array = np.abs(slope) > 1e-11 * scale
    return informed


def _em(unknowns: Parameters, step: Expectation, start: Array) -> Array:
    def likelihood(parameters: Array) -> tuple[float, Array]:
        value, families = step.expect(parameters)
        return value, families.gradient(parameters)[1]

    found = start
    for _ in range(0 if step.is_complete else _EM_STEPS):
        found = _kept_open(unknowns, unknowns.maximise(step.expect(found)[1].gradient, found))
    # EM crawls near the top, but its expected counts also give the exact gradient.
    return unknowns.maximise(likelihood, found)


def _kept_open(unknowns: Parameters, parameters: Array) -> Array:
    return np.where(unknowns.is_weight, parameters, parameters.clip(*_OPEN_RATES))


def _sampled_em(
    unknowns: Parameters, gates: Gates, values: Array, start: Array, rng: np.random.Generator
) -> tuple[Array, Families]:
    from lbmsolve.qbbn.fitting.completion import Completion

    chains, found = Completion(unknowns, gates, values, rng), start
    steps = int(np.clip(_SAMPLED_WORK / (3 * size(gates) * values.shape[1]), 40, 200))
    draws = []
    for number in range(steps):
        draws.append(chains.draw(found))
        # Early draws are forgotten quickly; those of the last third are pooled.
        del draws[: -max(2, number + 1 - steps * 2 // 3)]
        pooled = stacked(draws)
        best = unknowns.maximise(pooled.gradient, found)
        found = _kept_open(unknowns, best)
    return best, pooled


def _filled_in(text: str, parameters: list[Parameter]) -> str:
    values = (parameter.value for parameter in parameters)

    def replacement(word: str) -> str:
        value = next(values) if word == "?" else None
        return word if value is None else f"{value:.15g}"

    return "\n".join(WORD.sub(lambda m: replacement(m[0]), line) for line in text.split("\n"))
