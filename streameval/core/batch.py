"""The columnar batch that every payload format and file ends in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask

NEGATIVE, POSITIVE, NO_LABEL = range(3)
CLASS_NAMES = ("negative", "positive", "unlabelled")

MAX_WEIGHT = 1e12
MODEL = "model"  # The field of a model whose values are the names of an event's scores.

Truth = int | tuple[int, ...] | None  # Among several classes: the index of the one, or of each in a list, or no label.
# From origins to their places, as rows of a source and a position in it; and to their ids, if an --id is mapped.
Locator = Callable[[Ints], tuple[Ints, Sequence[str | None]]]


class Coded(NamedTuple):
    """A column with few distinct values: row `i` holds `values[codes[i]]`."""

    codes: Ints
    values: Sequence[Any]

    def take(self, rows: Ints | Mask | slice) -> Coded:
        return Coded(self.codes[rows], self.values)


@dataclass(frozen=True)
class Batch:
    """A row for each event, and valid events only: scores are finite, and weights lie in [0, MAX_WEIGHT]."""

    scores: Floats
    classes: Ints
    times_ms: Ints | None = None
    weights: Floats | None = None
    signs: Ints | None = None  # -1 takes back an earlier event, as when a label is corrected
    by: dict[str, Coded] = field(default_factory=dict)
    segments: dict[str, Coded] = field(default_factory=dict)
    # For both rows of a correction: its partition key, and the offsets there of the prediction's first record and of
    # the record that it replaces, or -1 where unknown. Other rows hold -1 thrice. None without corrections from Kafka.
    originals: Ints | None = None
    # If scores have names, `scores` has a column for each, with NaN where an event has only some of them.
    models: tuple[str, ...] = ()
    # The names of the classes, if there are several. Each model then has a column of scores for each, and `labels` has
    # each event's Truth. An event is POSITIVE if its label names any class.
    targets: tuple[str, ...] = ()
    labels: Coded | None = None
    # Other models' scores of each event, a column for each, to be counted in pairs with its own; see pairs.py.
    rivals: Ints | None = None
    # A number for each event, by which `locate` can say where it is. That is too slow to ask of all events.
    origins: Ints | None = None
    locate: Locator | None = None
    # From files with an --id. The batch has all the rows of each of its ids, at most one for each model.
    ids: Coded | None = None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def events(self) -> int:
        """A correction adds none."""
        return len(self) if self.signs is None else int(self.signs.sum())

    def take(self, rows: Ints | Mask | slice) -> Batch:
        return replace(
            self,
            **{name: column[rows] for name in ARRAYS if (column := getattr(self, name)) is not None},
            originals=None if self.originals is None else self.originals[rows],
            rivals=None if self.rivals is None else self.rivals[rows],
            labels=self.labels and self.labels.take(rows),
            ids=self.ids and self.ids.take(rows),
            by={name: column.take(rows) for name, column in self.by.items()},
            segments={name: column.take(rows) for name, column in self.segments.items()},
        )

    def each_model(self) -> Iterator[Batch]:
        """For each named score, the events that have it, as if only its model had written them."""
        if not self.models:
            yield self
        for number, name in enumerate(self.models):
            width = len(self.targets)
            scores = self.scores[:, number * width : (number + 1) * width] if width else self.scores[:, number]
            by = self.by | {MODEL: Coded(np.zeros(len(self), np.uint8), [name])}
            part = replace(self, scores=np.ascontiguousarray(scores), by=dict(sorted(by.items())), models=())
            if not (missing := np.isnan(scores[:, 0] if width else part.scores)).all():
                yield part.take(~missing) if missing.any() else part


ARRAYS = ("scores", "classes", "times_ms", "weights", "signs", "origins")
