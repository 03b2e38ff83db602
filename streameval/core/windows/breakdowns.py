"""What a breakdown lacks, once its --segment has been added to a group or removed from it.

Invariant: in any span that overlaps none of a breakdown's `times`, it holds just what the totals hold. Its lists are
bounded by joining neighbours, which can only make a whole span be called partial, never the reverse.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated

import msgspec
import numpy as np

from streameval.core.arrays import Ints, Mask
from streameval.core.batch import Batch
from streameval.core.windows.schedule import EVER, NEVER, Span

_Bound = Annotated[int, msgspec.Meta(ge=EVER.start_ms, le=EVER.end_ms)]
Intervals = list[tuple[_Bound, _Bound]]  # Each without its end. They are sorted, and none touches the next.

_MOST_TIMES, _MOST_OFFSET_RANGES = 200, 10


class Breakdown(msgspec.Struct):
    field: str
    offsets: dict[int, Intervals] = {}  # By partition key: the input that was counted without it.
    times: Intervals = []  # Where the times of the events and corrections that it lacks lie.
    removed: bool = False  # The latest delta was counted without it.

    def lack_offsets(self, partition: int, first_offset: int, next_offset: int) -> None:
        ranges = self.offsets.get(partition, [])
        if ranges and ranges[-1][1] == first_offset:  # As with every delta, once it is removed.
            ranges[-1] = (ranges[-1][0], next_offset)
        else:
            self.offsets[partition] = _joined([*ranges, (first_offset, next_offset)], _MOST_OFFSET_RANGES)

    def lack_times(self, spans: Iterable[tuple[int, int]]) -> None:
        self.times = _joined([*self.times, *spans], _MOST_TIMES)

    def lacks(self, corrections: Batch) -> Mask:
        """Those that it cannot take, since it has missed the event or an earlier correction of it."""
        assert corrections.originals is not None and corrections.times_ms is not None
        partitions, first, previous = corrections.originals.T
        # A correction from an earlier release of the join does not say where its event is.
        found: Mask = (first < 0) & _touch(self.times, corrections.times_ms, corrections.times_ms)
        for partition in self.offsets.keys() & set(np.unique(partitions).tolist()):
            found |= (partitions == partition) & _touch(self.offsets[partition], first, previous)
        return found

    def complete_in(self, span: Span) -> Span | None:
        """None if it is whole in this span. Otherwise the time in which it is: NEVER, if there is none."""
        if not any(span.overlaps(Span(*lacking)) for lacking in self.times):
            return None
        starts = [EVER.start_ms, *(end_ms for _, end_ms in self.times)]
        ends = [*(start_ms for start_ms, _ in self.times), EVER.start_ms if self.removed else EVER.end_ms]
        whole = [Span(*bounds) for bounds in zip(starts, ends, strict=True) if bounds[0] < bounds[1]]
        # Short ones are only pauses between events.
        return max(
            [each for each in whole if each.overlaps(span)] or whole,
            key=lambda each: (each.end_ms == EVER.end_ms, each.end_ms - each.start_ms),
            default=NEVER,
        )


def partial_in(breakdowns: Mapping[str, Breakdown], span: Span) -> dict[str, Span]:
    """The breakdowns that lack events in this span, each with the time in which it is complete."""
    found = {name: breakdown.complete_in(span) for name, breakdown in breakdowns.items()}
    return {name: complete for name, complete in found.items() if complete}


def _touch(intervals: Intervals, lowest: Ints, highest: Ints) -> Mask:
    """Whether an interval holds any number from `lowest` to `highest`."""
    starts, ends = np.array(intervals, np.int64).reshape(-1, 2).T
    return starts.searchsorted(highest, "right") > ends.searchsorted(lowest, "right")


def _joined(intervals: Intervals, most: int) -> Intervals:
    """Their union, with the narrowest holes closed until there are at most `most`."""
    starts, ends = np.array(sorted(each for each in intervals if each[0] < each[1]), np.int64).reshape(-1, 2).T
    ends = np.maximum.accumulate(ends)
    holes = starts[1:] - ends[:-1]
    widest = np.sort(holes.argsort(kind="stable")[1 - most :])
    kept = widest[holes[widest] > 0]
    starts, ends = np.append(starts[:1], starts[kept + 1]), np.append(ends[kept], ends[-1:])
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
