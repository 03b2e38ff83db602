"""The columnar batch that every payload format and file ends in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from streameval.core.arrays import Floats, Ints, Mask

NEGATIVE, POSITIVE, NO_LABEL = range(3)
CLASS_NAMES = ("negative", "positive", "unlabelled")

MAX_WEIGHT = 1e12


class Coded(NamedTuple):
    """A column with few distinct values: row `i` holds `values[codes[i]]`."""

    codes: Ints
    values: Sequence[Any]

    def take(self, rows: Ints | Mask | slice) -> "Coded":
        return Coded(self.codes[rows], self.values)


@dataclass(frozen=True)
class Batch:
    """Valid events only: scores are finite, and weights lie in [0, MAX_WEIGHT]."""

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

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Ints | Mask | slice) -> "Batch":
        return replace(
            self,
            **{name: column[rows] for name in ARRAYS if (column := getattr(self, name)) is not None},
            originals=None if self.originals is None else self.originals[rows],
            by={name: column.take(rows) for name, column in self.by.items()},
            segments={name: column.take(rows) for name, column in self.segments.items()},
        )


ARRAYS = ("scores", "classes", "times_ms", "weights", "signs")
