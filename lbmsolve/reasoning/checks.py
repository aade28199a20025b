"""The checks that `models` and `reason` share."""

from typing import Any

from lbmsolve.logic.given import Given
from lbmsolve.solve.api import refuse_unused
from lbmsolve.solve.settings import Callbacks, InputOptions, Settings, split_keywords
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.limits import MAX_SHOWN_VARIABLES


def reasoning_options(
    command: str, given: Given, keywords: dict[str, Any]
) -> tuple[InputOptions, Settings, Callbacks]:
    if "assume" in keywords and not (isinstance(given, tuple) and not given):
        raise UsageError("given and assume are the same option; pass one")
    inputs, settings, callbacks = split_keywords({"assume": given, **keywords})
    refuse_unused(command, settings)
    return inputs, settings, callbacks


def require_showable(source: str, count: int, advice: str = "") -> None:
    if count > MAX_SHOWN_VARIABLES:
        problem = f"{count:,} variables are past this command's limit of {MAX_SHOWN_VARIABLES:,}"
        raise InputError(source, None, problem + advice)
