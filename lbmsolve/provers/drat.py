"""CaDiCaL's binary DRAT proof, read a block at a time."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from lbmsolve.provers.messages import ProofSteps


def read_binary_drat(stream: BinaryIO, block_size: int = 1 << 18) -> Iterator[ProofSteps]:
    """A step is `a` or `d`, its literals as 2v + sign in base-128 digits, and a zero byte."""
    unfinished = b""
    while block := stream.read(block_size):
        whole, zero, unfinished = (unfinished + block).rpartition(b"\0")
        if not zero:
            continue
        digits = np.frombuffer(whole + zero, np.uint8)
        ends = np.flatnonzero(digits < 0x80) + 1
        begins = np.concatenate([[0], ends[:-1]])
        place = np.arange(len(digits)) - np.repeat(begins, ends - begins)
        numbers = np.add.reduceat((digits & 0x7F).astype(np.int64) << 7 * place, begins)
        is_head = np.concatenate([[True], numbers[:-1] == 0])
        codes = numbers[~is_head]
        yield ProofSteps((codes >> 1) * (1 - 2 * (codes & 1)), numbers[is_head] == ord("d"))
