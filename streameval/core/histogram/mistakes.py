"""The worst mistakes of each series: its highest-scored negatives and its lowest-scored positives.

They travel with a histogram's cells and merge whenever those do, but they cannot be subtracted. Each class of a series
has a short list, worst first, whose entries have a sign: an event, a correction that takes one back, or a cutoff.

Invariant: a list holds every event and correction that is worse than its cutoff. So however lists are merged, what is
left of one is the true beginning of the full list. Corrections make it shorter, never wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streameval.core.arrays import Floats, Ints, Mask, run_starts
from streameval.core.histogram.keys import MOST_TARGETS
from streameval.errors import Unreadable

SHOWN = 10  # Of each class.
KEPT = 20  # The rest stand in for those that are corrected later.
UNKNOWN = -1  # As a source and a position.

_MOST_ENTRIES = 5 * KEPT  # In one list, with the corrections that have yet to meet their events.
_SERIES, _CLASS, _RANK, _TIME, _SOURCE, _POSITION, _SIGN = _COLUMNS = range(7)
_CUTOFF = 0  # As a sign.
_MAGNITUDE = (1 << 63) - 1
_LAST_RANK = int(np.finfo(np.float64).max.view(np.int64))
_TIMES = (-(1 << 62), 1 << 62)
_DIRECTIONS = np.array([-1.0, 1.0])  # By class: a negative is the worse, the higher its score.
_IDS = msgspec.msgpack.Decoder(list[str | None])


class Mistake(NamedTuple):
    class_: int
    score: float
    time_ms: int | None
    source: int  # A partition key, or the number of a piece of a file.
    position: int  # An offset, or a line of the piece.
    id: str | None


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The table has a row for each of _COLUMNS, and entries are sorted by those, in that order.

    A class is 2 * target + NEGATIVE or POSITIVE, a rank sorts as `merit` does, and a time of 0 is unknown.
    """

    table: Ints
    ids: NDArray[np.object_] | None = None

    @classmethod
    def of(
        cls, series: Ints, classes: Ints, scores: Floats, times_ms: Any, places: Ints, signs: Any, ids: Any = None
    ) -> Mistakes:
        """From labelled events, at least the KEPT + 1 worst of each list. `places` are sources and positions."""
        table = np.empty((len(_COLUMNS), len(series)), np.int64)
        ranks = ordered((merit(classes, scores) + 0.0).view(np.int64))  # The sum turns -0.0 into 0.0.
        for row, column in zip(table, (series, classes, ranks, times_ms, *places.T, signs), strict=True):
            row[:] = column
        # Cut off first: what lies beyond may be only some of the events.
        return cls(table, ids)._sorted()._cut_off()._cancelled()

    @classmethod
    def merged(cls, parts: Sequence[Mistakes]) -> Mistakes:
        if len(parts) == 1:
            return parts[0]
        ids = None
        if any(part.ids is not None for part in parts):
            ids = np.concatenate([np.full(len(part), None) if part.ids is None else part.ids for part in parts])
        return cls(np.concatenate([part.table for part in parts], axis=1), ids)._settled()

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, part: slice | Mask | Ints) -> Mistakes:
        # Indexing by an array would lay the table out entry by entry, which slows all that reads a row of it.
        table = self.table[:, part] if isinstance(part, slice) else self.table.take(np.arange(len(self))[part], axis=1)
        return Mistakes(table, None if self.ids is None else self.ids[part])

    @property
    def series(self) -> Ints:
        return self.table[_SERIES]  # type: ignore[no-any-return]

    @property
    def listed(self) -> Ints:
        """The series of the entries that are no cutoffs."""
        return self.series[self.table[_SIGN] != _CUTOFF]  # type: ignore[no-any-return]

    @property
    def _lists(self) -> Ints:
        """A number for each entry's list, which sorts as the lists do."""
        return self.series << 32 | self.table[_CLASS]  # type: ignore[no-any-return]

    def between(self, first: int, last: int) -> Mistakes:
        """Of the series from the first to the last."""
        return self[slice(*self.series.searchsorted([first, last + 1]))]

    def by_series(self) -> dict[int, Mistakes]:
        return {series: self.between(series, series) for series in np.unique(self.series).tolist()}

    def renumbered(self, new_ids: Ints) -> Mistakes:
        table = self.table.copy()
        table[_SERIES] = new_ids.take(self.series)
        found = Mistakes(table, self.ids)[table[_SERIES].argsort(kind="stable")]
        return found if len(run_starts(found.series)) == len(run_starts(self.series)) else found._settled()

    def of_target(self, target: int) -> Mistakes:
        return self[self.table[_CLASS] >> 1 == target]

    def worst(self, *, negated: bool = False) -> list[Mistake]:
        """For one series and target: those to show, class by class and worst first. Scores may be held `negated`."""
        _, classes, ranks, times_ms, sources, positions, signs = self.table
        scores = merit(classes, ordered(ranks).view(np.float64)) * (-1 if negated else 1) + 0.0
        ids = [None] * len(self) if self.ids is None else self.ids
        times = [time_ms or None for time_ms in times_ms.tolist()]
        entries = map(
            Mistake,
            (classes & 1).tolist(),
            scores.tolist(),
            times,
            sources.tolist(),
            positions.tolist(),
            ids,
            strict=True,
        )
        lists: dict[int, list[Mistake]] = {}
        # A correction that does not say where its event is, as in a file, sorts first and hides all that it may mean.
        unplaced: list[Mistake] = []
        for entry, sign in zip(entries, signs.tolist(), strict=True):
            if entry.position == UNKNOWN:
                unplaced += [entry] if sign < 0 else []
            elif sign > 0 and not any(each[:3] == entry[:3] and each.id in (None, entry.id) for each in unplaced):
                lists.setdefault(entry.class_, []).append(entry)
        return [entry for found in lists.values() for entry in found[:SHOWN]]

    def to_bytes(self) -> bytes:
        ids = b"" if self.ids is None else msgspec.msgpack.encode(self.ids.tolist())
        return len(self).to_bytes(4, "little") + self.table.astype("<i8").tobytes() + ids

    @classmethod
    def from_bytes(cls, data: memoryview) -> Mistakes:
        size = int.from_bytes(data[:4], "little")
        try:
            # A copy, so that it does not keep the whole chunk alive.
            table = np.frombuffer(data, "<i8", len(_COLUMNS) * size, 4).reshape(len(_COLUMNS), size).astype(np.int64)
            rest = data[4 + table.nbytes :]
            return cls(table, np.array(_IDS.decode(rest), object).reshape(size) if len(rest) else None)
        except ValueError, msgspec.DecodeError:
            raise Unreadable("its mistakes are cut short") from None

    def are_valid(self, series_count: int) -> bool:
        lowest, highest = self.table.min(axis=1, initial=0), self.table.max(axis=1, initial=0)
        return bool(
            (lowest >= [0, 0, -_LAST_RANK - 1, _TIMES[0], UNKNOWN, UNKNOWN, -1]).all()
            and (
                highest <= [series_count - 1, 2 * MOST_TARGETS - 1, _LAST_RANK, _TIMES[1], _MAGNITUDE, _MAGNITUDE, 1]
            ).all()
            and (self.series[1:] >= self.series[:-1]).all()
        )

    def _settled(self) -> Mistakes:
        return self._sorted()._cancelled()._cut_off()

    def _sorted(self) -> Mistakes:
        """A sort by all columns is slow, so only the entries whose scores are tied get one."""
        order = self.table[_RANK].argsort()
        order = order.take(self._lists.take(order).argsort(kind="stable"))
        same = np.diff(self.table[_RANK].take(order)) == 0
        tied = np.append(same, False) | np.append(False, same) if same.any() else slice(0)
        order[tied] = order[tied].take(np.lexsort(self.table[::-1, order[tied]]))
        return self[order]

    def _cancelled(self) -> Mistakes:
        """Without the corrections that have met their events, and without those events."""
        found, signs = self, self.table[_SIGN]
        while signs.min(initial=0) < 0:
            table = found.table
            met = (signs[:-1] * signs[1:] < 0) & (table[:_SIGN, :-1] == table[:_SIGN, 1:]).all(axis=0)
            if not met.any():
                break
            found = found[~(np.append(met, False) | np.append(False, met))]
            signs = found.table[_SIGN]
        return found

    def _cut_off(self) -> Mistakes:
        """Each list up to its first cutoff. In one that is too long, the first entry without room becomes that."""
        signs, starts = self.table[_SIGN], run_starts(self._lists)
        firsts = starts.repeat(np.diff(starts, append=len(self)))

        def so_far(counted: Mask) -> Ints:
            running = counted.cumsum()
            return running - (running - counted).take(firsts)

        beyond = (signs == _CUTOFF) | (so_far(signs > 0) > KEPT) | (np.arange(len(self)) - firsts >= _MOST_ENTRIES)
        kept = (so_far(beyond) == beyond).nonzero()[0]
        found = self[kept]
        found.table[_SIGN, beyond.take(kept)] = _CUTOFF
        return found


def merit(classes: Ints, scores: Floats) -> Floats:
    """The lower, the worse the mistake. It is its own inverse."""
    directions: Floats = _DIRECTIONS.take(classes & 1)
    return scores * directions


def ordered(bits: Ints) -> Ints:
    """Between the bits of floats and whole numbers that sort as the floats do. It is its own inverse."""
    return bits ^ (bits >> 8 * bits.itemsize - 1 & np.iinfo(bits.dtype).max)
