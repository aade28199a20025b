"""A large text file as blocks of whole lines, ready for `Tokens`."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath, display_name, read_blocks
from lbmsolve.support.limits import (
    MAX_FILE_CHARACTERS,
    MAX_LINE_CHARACTERS,
    MAX_REPEATED_CHARACTERS,
    MAX_RULE_CHARACTERS,
)

# What word processors, web pages and joined files leave among numbers.
_LOOKALIKES = {"\u00a0": " ", "\ufeff": " ", "\u2212": "-", "\u2013": "-"}
# Where plain blanks part the numbers, a no-break one within a number parts its thousands.
_GROUPED_DIGITS = re.compile(r"^( *\d{1,3})\u00a0(?=\d{3}[\d\u00a0]* )", re.MULTILINE)
# What a spreadsheet shows in place of a value. It is no comment, though it begins like one.
SPREADSHEET_ERROR = re.compile(
    r"#(n/a\b|name\?|(?:div/0|value|ref|num|null|spill)!)", re.IGNORECASE
)
_NUMBER_BYTES = b"0123456789-+. \thHxX"
_LONG_LINE = 1 << 17

Checkpoint = Callable[[], None]


def plain_blocks(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((line, plain(text)) for line, text in blocks)


def written_blocks(
    path: FilePath, checkpoint: Checkpoint | None = None
) -> Iterator[tuple[int, str]]:
    """The blocks as they are written, each after its first line's number.

    Only a long line of nothing but numbers is split, at a blank. `checkpoint` may raise to stop.
    """
    line, total, waiting, repeated = 1, 0, 0, 0
    unfinished: list[str] = []
    only_numbers = True

    def refuse_past(limit: int, size: int, what: str) -> None:
        if size > limit:
            problem = f"{what} is past the limit of {limit:,} characters"
            raise InputError(display_name(path), line, problem)

    for block in read_blocks(path):
        if checkpoint:
            checkpoint()
        if total == 0 and block.startswith(("\ufffd\ufffd", "\0")) and "\0" in block[:8]:
            raise InputError(display_name(path), 1, "this is UTF-16 or binary; save it as UTF-8")
        total += len(block)
        refuse_past(MAX_FILE_CHARACTERS, total, "the text")
        repeated += len(block) * _repeats_itself(block)
        refuse_past(MAX_REPEATED_CHARACTERS, repeated, "text that only repeats itself")
        whole, newline, rest = block.rpartition("\n")
        if newline:
            yield line, "".join([*unfinished, whole])
            # Several times as fast as `str.count`.
            line += int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == ord("\n")))
            unfinished, waiting, only_numbers = [], 0, True
        only_numbers = only_numbers and not rest.encode().translate(None, _NUMBER_BYTES)
        # A word stays behind, so that what follows is not taken for the start of a line.
        if only_numbers and waiting > _LONG_LINE and len(words := rest.rsplit(None, 2)) == 3:
            yield line, "".join([*unfinished, words[0]])
            unfinished, waiting, rest = [], 0, rest[len(words[0]) :]
        unfinished.append(rest)
        waiting += len(rest)
        refuse_past(MAX_LINE_CHARACTERS, waiting, "the line")
    if waiting:
        yield line, "".join(unfinished)


def _repeats_itself(block: str) -> bool:
    """As an archive that expands without end must, and no real problem does for long."""
    return all(block.find(block[:size], 1) > 0 for size in (256, len(block) // 2))


def held_blocks(source: str, blocks: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """All of a text whose parsing is so slow that a refusal should come first."""
    held, total = [], 0
    for line, text in blocks:
        held.append((line, text))
        if (total := total + len(text)) > MAX_RULE_CHARACTERS:
            problem = f"the text is past the limit of {MAX_RULE_CHARACTERS:,} characters"
            raise InputError(source, line, problem)
    return held


def plain(text: str) -> str:
    if not text.isascii():
        text = _GROUPED_DIGITS.sub("\\1\ufffd", text)
        for lookalike, meant in _LOOKALIKES.items():
            text = text.replace(lookalike, meant)
    if "#" in text:
        text = SPREADSHEET_ERROR.sub(r"\1", text)
    # A NUL is damage, not a blank: it becomes a character that no number holds.
    return text.lower().replace("\0", "\ufffd")
