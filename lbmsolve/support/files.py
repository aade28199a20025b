"""Opening users' files, and writing ours without ever leaving half of one."""

import io
import lzma
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from lbmsolve.support.errors import InputError, LbmError, UsageError
from lbmsolve.support.scratch import create_scratch

FilePath = str | os.PathLike[str]
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lzma")
# How `lzma` and `xz --format=lzma` begin a file. xopen does not know that format.
_LZMA_OPENING = b"\x5d\0\0"
_STDIN, _STDOUT, _STDERR = range(3)


def display_name(path: FilePath) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


def kind_suffix(path: FilePath) -> str:
    """The suffix that names a file's kind: `cnf` for `a.CNF.gz`."""
    name = Path(os.fspath(path).lower())
    if name.suffix in COMPRESSION_SUFFIXES:
        name = name.with_suffix("")
    return name.suffix.removeprefix(".")


def read_blocks(path: FilePath, size: int = 1 << 18) -> Iterator[str]:
    """The text of a plain or compressed file, or of stdin for `-`, with `\\n` line ends."""
    from xopen import xopen

    suffix = Path(path).suffix.lower()
    try:
        if (
            suffix in COMPRESSION_SUFFIXES
            and Path(path).is_file()
            and not Path(path).stat().st_size
        ):
            raise EOFError("it has no bytes")  # gzip would read it as an empty text.
        binary: Any
        with xopen(path, "rb", threads=0, format="xz" if suffix == ".lzma" else None) as binary:
            is_lzma = binary.peek(len(_LZMA_OPENING)).startswith(_LZMA_OPENING)
            with io.TextIOWrapper(
                lzma.open(binary) if is_lzma else binary, "utf-8-sig", "replace"
            ) as stream:
                while block := stream.read(size):
                    yield block
    except MemoryError:
        raise
    except Exception as error:  # Each decompressor has error classes of its own.
        problem = getattr(error, "strerror", None) or f"damaged or cut-off archive ({error})"
        raise InputError(display_name(path), None, problem) from error


def scratch_beside(path: FilePath) -> Path:
    """An unused name from which a finished file can be renamed to `path`."""
    target = Path(path).resolve()
    return target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Write `path` whole or not at all. Pipes, devices and our own stdout are written in place."""
    target, scratch = Path(path), scratch_beside(path)
    try:
        for descriptor in (_STDOUT, _STDERR):
            # `/dev/stdout` may lead to a log, which a rename would replace.
            if _is_open_as(descriptor, target):
                with open(descriptor, "wb", closefd=False) as stream:
                    yield stream
                return
        if target.exists() and not target.is_file():
            with target.open("wb") as stream:
                yield stream
            return
        try:
            with create_scratch(scratch) as stream:
                if target.exists():
                    shutil.copymode(target, scratch)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            scratch.replace(target.resolve())
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise LbmError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def compressed_write(path: FilePath) -> Iterator[BinaryIO]:
    """`atomic_write`, compressed if the name asks for it."""
    from xopen import xopen

    suffix = Path(path).suffix.lower()
    with atomic_write(path) as stream:
        if suffix == ".lzma":
            with io.BufferedWriter(lzma.LZMAFile(stream, "wb", format=lzma.FORMAT_ALONE)) as alone:
                yield alone
        elif suffix in COMPRESSION_SUFFIXES:
            with xopen(stream, "wb", threads=0, format=suffix[1:]) as packed:
                yield packed
        else:
            yield stream


def require_writable(path: FilePath) -> None:
    """Refuse now, and not after long work, a path that `atomic_write` would fail to open."""
    target = Path(path)
    place = target if target.exists() and not target.is_file() else target.resolve().parent
    if target.is_dir() or not os.access(place, os.W_OK):
        raise LbmError(f"{path}: cannot write: it must be a file in a folder that we may write to")


def check_outputs(inputs: Iterable[object], outputs: Iterable[FilePath | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace another file.

    Inputs that are no paths, and outputs that are None, are passed over. The input `-` is the
    file, if any, from which stdin is redirected.
    """
    read = [path for path in inputs if isinstance(path, str | os.PathLike)]
    taken = [Path(path) for path in read]
    for output in (Path(path) for path in outputs if path is not None):
        if not output.is_char_device():
            if any(_is_same(output, other) for other in taken):
                raise UsageError(f"{output} is named twice, so one would overwrite the other")
            if "-" in read and _is_open_as(_STDIN, output):
                raise UsageError(f"{output} is also standard input, which it would overwrite")
        require_writable(output)
        taken.append(output)


def _is_open_as(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _is_same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()
