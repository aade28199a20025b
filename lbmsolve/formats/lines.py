"""A large text file as blocks of whole lines, ready for `Tokens`."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath, display_name, read_blocks
from lbmsolve.support.limits import MAX_FILE_CHARACTERS, MAX_LINE_CHARACTERS

# What word processors, web pages and joined files leave among numbers.
_LOOKALIKES = {"\u00a0": " ", "\ufeff": " ", "\u2212": "-", "\u2013": "-"}
# Where plain blanks part the numbers, a no-break one within a number parts its thousands.
_GROUPED_DIGITS = re.compile(r"^( *\d{1,3})\u00a0(?=\d{3}[\d\u00a0]* )", re.MULTILINE)

Checkpoint = Callable[[], None]


def line_blocks(path: FilePath, checkpoint: Checkpoint | None = None) -> Iterator[tuple[int, str]]:
    """Each block in lower case, after its first line's number. `checkpoint` may raise to stop."""
    return plain_blocks(written_blocks(path, checkpoint))


def plain_blocks(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((line, plain(text)) for line, text in blocks)


def written_blocks(
    path: FilePath, checkpoint: Checkpoint | None = None
) -> Iterator[tuple[int, str]]:
    """The blocks as they are written, for formats in which letter case matters."""
    line, total, waiting = 1, 0, 0
    unfinished: list[str] = []
    for block in read_blocks(path):
        if checkpoint:
            checkpoint()
        if total == 0 and block.startswith(("\ufffd\ufffd", "\0")) and "\0" in block[:8]:
            raise InputError(display_name(path), 1, "this is UTF-16 or binary; save it as UTF-8")
        total += len(block)
        if total > MAX_FILE_CHARACTERS:
            problem = f"the text is past the limit of {MAX_FILE_CHARACTERS:,} characters"
            raise InputError(display_name(path), line, problem)
        whole, newline, rest = block.rpartition("\n")
        if newline:
            yield line, "".join([*unfinished, whole])
            # Several times as fast as `str.count`.
            line += int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == ord("\n")))
            unfinished, waiting = [], 0
        unfinished.append(rest)
        waiting += len(rest)
        if waiting > MAX_LINE_CHARACTERS:
            problem = f"the line is past the limit of {MAX_LINE_CHARACTERS:,} characters"
            raise InputError(display_name(path), line, problem)
    if waiting:
        yield line, "".join(unfinished)


def plain(text: str) -> str:
    if not text.isascii():
        text = _GROUPED_DIGITS.sub("\\1\ufffd", text)
        for lookalike, meant in _LOOKALIKES.items():
            text = text.replace(lookalike, meant)
    # A NUL is damage, not a blank: it becomes a character that no number holds.
    return text.lower().replace("\0", "\ufffd")
