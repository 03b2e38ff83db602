"""Faults that a user can mend. Each message names the cause and the remedy, and is shown without a traceback."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class Failure(Exception):
    """The job could not be done."""

    exit_status = 1


class UsageError(Failure):
    """The options are wrong, or do not fit the input or the stored state."""

    exit_status = 2


class ConditionHolds(Failure):
    """The job was done, and its results meet a --fail-if."""

    exit_status = 3


class Unreadable(Failure):
    """Stored bytes are damaged, or come from a later release."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name, or nothing if no known name is like it."""
    close = get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional library."""
    try:
        yield
    except ImportError as error:
        # The libraries are named, since only the user knows whether streameval came from a checkout, a wheel or a URL.
        from importlib.metadata import requires

        listed = (line.partition(";") for line in requires("streameval") or ())
        libraries = [library for library, _, marker in listed if f"extra == '{extra}'" in marker.replace('"', "'")]
        raise UsageError(
            f"{purpose} needs {error.name or 'a library'}, which is not installed; add the libraries of the "
            f"'{extra}' extra: {shlex.join([sys.executable, '-m', 'pip', 'install', *libraries])}"
        ) from error
