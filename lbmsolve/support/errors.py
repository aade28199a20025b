"""The errors that a user can act on. Any other exception is a fault of ours."""


class LbmError(Exception):
    """A failure whose message is meant for the user."""


class InputError(LbmError):
    """Bad input, shown as `source:line: what is wrong`."""

    def __init__(self, source: str, line: int | None, problem: str) -> None:
        super().__init__(source, line, problem)
        self.source, self.line, self.problem = source, line, problem

    def __str__(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{place}: {self.problem}"


class UsageError(LbmError, ValueError):
    """An option that is out of range, or options that do not go together."""


class TooHardError(LbmError):
    """An exact method would need more time or memory than there is."""


class MissingExtraError(LbmError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"this needs the '{extra}' extra: run pip install '.[{extra}]' in the lbmsolve checkout"
        )
