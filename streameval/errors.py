"""Faults that a user can mend. Each message names the cause and the remedy, and is shown without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class Failure(Exception):
    """The job could not be done."""

    exit_status = 1


class UsageError(Failure):
    """The options are wrong, or do not fit the input or the stored state."""

    exit_status = 2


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
        raise UsageError(
            f"{purpose} needs {error.name or 'a library'}, which is not installed; "
            f"install streameval with its '{extra}' extra: pip install '.[{extra}]' in its checkout"
        ) from error
