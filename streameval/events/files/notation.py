"""How a file spells numbers. That is settled once, by an option or by the file's own values, and never guessed."""

import collections
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from streameval.errors import UsageError
from streameval.events.columns import INVALID, MISSING, NO_VALUE

T = TypeVar("T")

ABSENT = NO_VALUE | {"none"}  # For numbers and times. As a label, "none" may be a class.

_GAPS = " '\u2019\u00a0\u202f"
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the one between thousands.
_NUMBERS = {
    name: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_GAPS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+|\s?%)?"
    )
    for name, (mark, group) in _MARKS.items()
}
_TO_PYTHON = {
    name: str.maketrans({mark: ".", "\u2212": "-", "%": "e-2"} | dict.fromkeys(group + _GAPS, ""))
    for name, (mark, group) in _MARKS.items()
}


class Ambiguous(UsageError):
    """These values can be read in two ways, and later ones may settle it. No message means that both ways agree."""


def settle(learn: Callable[[T], str | None], samples: Iterable[T]) -> str | None:
    """What the first sample teaches; or, if that is ambiguous, the first later one that teaches anything."""
    doubt: Ambiguous | None = None
    for sample in samples:
        try:
            if (lesson := learn(sample)) or not doubt:
                return lesson
        except Ambiguous as ambiguous:
            doubt = doubt if doubt and doubt.args else ambiguous
    if doubt and doubt.args:
        raise doubt
    return None


def decimal_of(cells: Iterable[Any], *, point_is_usual: bool) -> str | None:
    """None if no cell has a mark. `point_is_usual` takes 1.234 at face value, if nothing speaks against that."""
    votes: collections.Counter[str] = collections.Counter()
    unclear = []
    for cell in (cell.strip() for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)):
        fitting = [name for name, number in _NUMBERS.items() if number.fullmatch(cell)]
        if len(fitting) == 1:
            votes.update(fitting)
        elif fitting:
            unclear.append(cell)
    if votes:
        return votes.most_common(1)[0][0]
    for cell in unclear:
        if "," in cell or not point_is_usual:
            raise Ambiguous(
                f"the number {cell!r} is ambiguous: {number(cell, 'point'):g} or {number(cell, 'comma'):g}; "
                "set --decimal point or --decimal comma"
            )
    return "point" if unclear else None


def number(cell: str | None, decimal: str) -> float:
    text = (cell or "").strip()
    if _NUMBERS[decimal].fullmatch(text):
        try:
            return float(text.translate(_TO_PYTHON[decimal]))
        except ValueError:
            return INVALID
    return MISSING if text.casefold() in ABSENT else INVALID
