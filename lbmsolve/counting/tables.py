"""A model as a product of tables over Boolean variables, which are named by any integers."""

from typing import NamedTuple

from lbmsolve.support.arrays import Array

# Bytes that exact inference may fill with tables.
MAX_TABLE_BYTES = 3 << 30


class Table(NamedTuple):
    # Distinct variables. With none, the table is a constant.
    scope: tuple[int, ...]
    # Natural logs, or -inf for 0, with an axis of length 2 for each variable: false, then true.
    logs: Array
