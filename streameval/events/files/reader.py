"""What every format shares: which columns a file must have, and the rules that make them a batch."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from streameval.config.settings import Files
from streameval.core.arrays import Ints
from streameval.core.batch import Batch
from streameval.errors import UsageError, suggestion
from streameval.events import ids, reasons
from streameval.events.columns import constant, has_values, length
from streameval.events.decoding import LEFT_OUT, Rows
from streameval.events.fields import NO_TIME, PARSED_TIME, Field, RecordKind
from streameval.events.ids import Identified, IdReader
from streameval.events.join_fields import PLAIN_WEIGHT, WEIGHT, join_fields_of
from streameval.events.notation import read_times
from streameval.events.reader import Reader
from streameval.events.reasons import Rejects
from streameval.events.times import RecordTimes

REASONS = reasons.REASONS | ids.REASONS
REASONS |= {
    "ragged_row": "the row has more or fewer cells than the header; quote cells that hold the separator",
    "stray_quote": "a cell opens a quote that it does not close",
    "bad_encoding": "a cell is not text in this encoding; set --encoding",
    "bad_score": reasons.REASONS["bad_score"].replace("--score", "--score and --decimal"),
}

_MOST_LISTED = 60


@dataclass(frozen=True, kw_only=True)
class IdentifiedBatch(Batch):
    """The events of a piece under --id. They are not ready to count: a later row may replace any of them."""

    identified: Identified


class PieceEvents(NamedTuple):
    """What one piece of a file held."""

    batch: Batch
    rejects: Rejects
    length: int  # In lines, or in rows where a file has no lines.
    locate: Callable[[str, int], int] = lambda reason, position: position  # The line that a reject is on, from 0.
    lines_of: Callable[[Ints], Ints] = lambda positions: positions  # The same for the records of events.


Piece = Callable[[], PieceEvents]  # Reads one piece.


class FileReader:
    """One for all the files of a command."""

    def __init__(self, settings: Files, now_ms: int, kind: RecordKind = "event") -> None:
        self.settings, kind = settings, "prediction" if settings.labels else kind
        mapping = settings.input.mapping  # A time that nothing needs is not read, so it rejects nothing.
        mapping = mapping if settings.needs_time else replace(mapping, time="")
        if kind == "label":  # It has no score. Its id takes that place, as the field that every row must have.
            mapping = replace(mapping, score=(str(settings.id),))
        input_, labels = replace(settings.input, mapping=mapping), settings.labels
        self._ids = IdReader(input_, kind, settings.id, labels.expected if labels else ()) if settings.id else None
        reader = self._ids.reader if self._ids else Reader(input_)
        self.decode, self.rules = reader.decode, reader.rules
        self.mapped = mapped = reader.fields
        fields = dict.fromkeys(
            [*mapped.numbers, *mapped.texts, *(self._ids.extra if self._ids else ()), *join_fields_of(mapped)]
        )
        self._constants = {field: field.constant for field in fields if field.constant is not None}
        self.fields = [field for field in fields if field not in self._constants]
        self.optional = reader.optional([*join_fields_of(mapped), PLAIN_WEIGHT])
        self.numeric = [
            field for field in (*mapped.scores, mapped.weight) if field in set(mapped.numbers) - set(mapped.whole)
        ]
        self.time_style = self.rules.time_style
        self._now_ms = now_ms
        options: dict[str, Iterable[Field | None]] = {
            "--score": mapped.scores,
            "--predicted": [mapped.predicted],
            "--label": [mapped.label] if settings.needs_label else [],
            "--time": {mapped.time} - {NO_TIME},
            "--weight": [mapped.weight],
            "--by": mapped.by.values() if settings.input.mapping.by_required else [],
            "--segment": mapped.segments.values(),
            "--where": mapped.where,
        }
        if kind == "label":
            renamed = {"--score": "--id or --label-id", "--time": "--label-time", "--where": "--label-where"}
            options = {renamed.get(option, option): fields for option, fields in options.items()}
        elif self._ids:
            options |= {"--id": [self._ids.id], "--label-expected": self._ids.expected}
            if labels and labels.horizon:
                options["--time, which the label horizon needs; --time '' does without"] = options.pop("--time")
        self._required = [(option, field) for option, fields in options.items() for field in fields if field]

    def in_folders(self, values: dict[str, str]) -> FileReader:
        """The reader of one file. These values of its folders stand in for fields that its rows lack."""
        names = list(values)
        found = {field: position_of(field.text, names) for field in self.fields}
        own = copy(self)
        own._constants = self._constants | {f: values[names[at]] for f, at in found.items() if at is not None}
        return own

    def locate[T](self, find: Callable[[Field], T | None]) -> dict[Field, T]:
        """Where a table has each field that is to be read."""
        fields = self.fields if find(WEIGHT) is None else [*self.fields, PLAIN_WEIGHT]
        return {field: place for field in fields if (place := find(field)) is not None}

    def require(self, found: Iterable[Field], names: Sequence[str], noun: str = "column") -> None:
        """`names` are what the file does have."""
        found = {*found, *self._constants.keys() - {self.mapped.score}}
        missing = [(option, field.text) for option, field in self._required if field not in found]
        if missing:
            names = [name if name.isprintable() and len(name) < 80 else ascii(name[:80]) for name in names if name]
            more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
            raise UsageError(
                f"there is no {noun} {' or '.join(f'{text!r} (for {option})' for option, text in missing)}; "
                f"its {noun}s are {', '.join(names[:_MOST_LISTED]) or 'none'}{more}{suggestion(missing[0][1], names)}"
            )

    def apply(self, rows: Rows, time_style: str | None = None) -> tuple[Batch, Rejects]:
        """`time_style` is for times that are not parsed yet."""
        columns, time = dict(rows.columns), self.mapped.time
        for field, text in self._constants.items():
            if not has_values(own := columns.get(field)):
                columns[field] = constant(text, length(columns[self.mapped.score]))
            elif isinstance(own, list):
                columns[field] = [text if value is None or value is LEFT_OUT else value for value in own]
        if time in columns and PARSED_TIME not in columns:
            columns[PARSED_TIME] = read_times(columns[time], time_style or self.time_style)
        rows, times = rows._replace(columns=columns), RecordTimes(self._now_ms)
        if self._ids:
            found = self._ids.identify(rows, lambda _: times)
            events = found.events.numbered(found.events.records())
            return IdentifiedBatch(**vars(events.batch), identified=found), events.rejects
        return self.rules.apply(rows, times)


def loose_name(name: str) -> str:
    """The same for `Risk Score` and `risk_score`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def positions_of(name: str, names: Sequence[str]) -> tuple[int, ...]:
    """The exact name wins over one in another case or with other spacing."""
    for spell in (str, loose_name):
        wanted = spell(name)
        if found := tuple(position for position, each in enumerate(names) if spell(each) == wanted):
            return found
    return ()


def position_of(name: str, names: Sequence[str]) -> int | None:
    if len(found := positions_of(name, names)) > 1:
        raise UsageError(f"{len(found)} columns are named {name!r}; rename all but one")
    return found[0] if found else None
