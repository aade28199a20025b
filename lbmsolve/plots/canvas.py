"""The figure that every plot draws on."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lbmsolve.support.errors import MissingExtraError, UsageError
from lbmsolve.support.files import FilePath, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf", "jpg")


def picture_format(path: FilePath) -> str:
    """The format that `path` asks for. Call it before long work, so that a refusal comes early."""
    if find_spec("matplotlib") is None:
        raise MissingExtraError("plot")
    suffix = Path(path).suffix.lower().removeprefix(".") or "png"
    if suffix not in _FORMATS:
        raise UsageError(f"{path}: a picture's name must end in one of {', '.join(_FORMATS)}")
    return suffix


@contextmanager
def canvas(path: FilePath, width: float = 8, height: float = 5) -> Iterator["Figure"]:
    """A figure of this size in inches, saved to `path` when the block ends."""
    suffix = picture_format(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Users' names are text, never mathematics.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
        yield figure
        with atomic_write(path) as stream:
            figure.savefig(stream, format=suffix)
