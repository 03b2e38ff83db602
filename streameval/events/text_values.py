"""An object or an array that was written into text, as a payload's string or a table's cell may hold one."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from streameval.events.columns import NO_VALUE

# `[0.1 0.9]` is how NumPy prints an array, and `{0.1,0.9}` how PostgreSQL does.
_NUMBERS = re.compile(r"[\[{]([-+\d.eE,\s]+)[\]}]")
_LONGEST_LITERAL = 100_000  # Python's parser takes a hundred times the text's size.


def parsed(text: str) -> Any:
    """None if the text says that there is no value, and the text itself if it holds no object or array."""
    if text.strip().casefold() in NO_VALUE:
        return None
    for read in (_json, _numbers, _python):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if isinstance(found := read(text.strip()), dict | list):
                return found
    return text


def _json(text: str) -> Any:
    return json.loads(text, parse_constant=str)


def _numbers(text: str) -> list[float] | None:
    """Commas or spaces part them, but not both: `[0,1 0,9]` may have decimal commas."""
    found = _NUMBERS.fullmatch(text)
    return list(map(float, found[1].split("," if "," in text else None))) if found else None


def _python(text: str) -> Any:
    """pandas writes a dict into a CSV cell as Python spells it."""
    if len(text) > _LONGEST_LITERAL or not text.startswith(("{", "[", "(")) or "\\" in text:
        return None
    return _json(json.dumps(ast.literal_eval(text)))
