"""What every format shares: which columns a file must have, and the rules that make them a batch."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from streameval.config.settings import Files
from streameval.core.batch import Batch
from streameval.errors import UsageError, suggestion
from streameval.events import reasons
from streameval.events.fields import Field
from streameval.events.files.dates import checked_style
from streameval.events.marks import MARKS, PLAIN_WEIGHT, WEIGHT
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.events.rules import Columns

REASONS = reasons.REASONS | {
    "ragged_row": "the row has more or fewer cells than the header; quote cells that hold the separator",
    "stray_quote": "a cell opens a quote that it does not close",
    "bad_encoding": "a cell is not text in this encoding; set --encoding",
    "bad_score": "the score is not a finite number; check --score and --decimal",
    "bad_time": "the time cannot be read; check --time, or give --time-format a format such as %d/%m/%y",
}

TIME = Field("")  # Where times go once they are read, since their column may also serve as text.

_MOST_LISTED = 60

T = TypeVar("T")


class Part(NamedTuple):
    batch: Batch
    rejects: Rejects
    length: int  # In lines, or in rows where a file has no lines.
    locate: Callable[[str, int], int] = lambda reason, position: position  # The line that a reject is on, from 0.


Piece = Callable[[], Part]


class Reading:
    def __init__(self, settings: Files, now_ms: int) -> None:
        self.settings = settings
        self.reader = Reader(settings.input)
        self.mapping = mapping = self.reader.rules.mapping
        self.fields = list(dict.fromkeys([*mapping.numbers, *mapping.texts, *MARKS]))
        self.optional = self.reader.optional([*MARKS, PLAIN_WEIGHT])
        self.reader.rules.mapping = replace(mapping, time=TIME)
        self.amounts = [mapping.score, *filter(None, [mapping.weight])]
        self.time_style = checked_style(settings.time_format)
        self._now_ms = np.array([now_ms], float)
        self._needs_time = settings.needs_time
        options: dict[str, Iterable[Field | None]] = {
            "--score": [mapping.score],
            "--label": [mapping.label] if settings.needs_label else [],
            "--time": [mapping.time] if self._needs_time else [],
            "--weight": [mapping.weight],
            "--by": mapping.by.values() if settings.input.mapping.by_required else [],
            "--segment": mapping.segments.values(),
            "--where": mapping.where,
        }
        self._required = [(option, field) for option, fields in options.items() for field in fields if field]

    def locate(self, find: Callable[[Field], T | None]) -> dict[Field, T]:
        """Where a table has each field that is to be read."""
        fields = self.fields if find(WEIGHT) is None else [*self.fields, PLAIN_WEIGHT]
        return {field: place for field in fields if (place := find(field)) is not None}

    def require(self, found: Iterable[Field], names: Sequence[str], noun: str = "column") -> None:
        """`names` are what the file does have."""
        found = set(found)
        missing = [(option, field.text) for option, field in self._required if field not in found]
        if missing:
            names = [name if name.isprintable() and len(name) < 80 else ascii(name[:80]) for name in names if name]
            more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
            raise UsageError(
                f"there is no {noun} {' or '.join(f'{text!r} (for {option})' for option, text in missing)}; "
                f"its {noun}s are {', '.join(names[:_MOST_LISTED]) or 'none'}{more}{suggestion(missing[0][1], names)}"
            )

    def apply(self, columns: Columns) -> tuple[Batch, Rejects]:
        # As in a topic, a time that nobody asked for may be missing; it then has no bearing on the results.
        lenient = TIME in columns and not self._needs_time
        return self.reader.rules.apply(columns, self._now_ms, np.zeros(1) if lenient else None)


def plain(name: str) -> str:
    """The same for `Risk Score` and `risk_score`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def position_of(name: str, names: Sequence[str]) -> int | None:
    """The exact name wins over one in another case or with other spacing."""
    for spell in (str, plain):
        wanted = spell(name)
        found = [position for position, each in enumerate(names) if spell(each) == wanted]
        if len(found) > 1:
            raise UsageError(f"{len(found)} columns are named {name!r}; rename all but one")
        if found:
            return found[0]
    return None
