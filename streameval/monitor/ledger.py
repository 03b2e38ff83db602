"""The ledger says which offsets of the input are counted, so that none is counted twice and none goes missing."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from msgspec import structs

from streameval.core.windows.admission import Coverage, partition_key
from streameval.core.windows.schedule import Schedule
from streameval.core.windows.series_index import Position
from streameval.kafka.cluster import NO_TOPIC_ID, Offsets
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor import breakdowns
from streameval.monitor.formats import Counts, Drop, Ledger

SKIP_REASONS = FOREIGN, DAMAGED, REPEATED = "foreign", "damaged", "repeated"

# The ledger must fit one record.
_MOST_FORMER_GAPS, _MOST_DROPS, _MOST_MODELS_IN_A_DROP = 2000, 20, 100
_MOST_LOST_RANGES = 20  # For each partition.


def counted(ledger: Ledger) -> Offsets:
    return _flat(ledger.next_offsets)


def _flat(by_topic: dict[str, dict[int, int]]) -> Offsets:
    return {(topic, number): offset for topic, offsets in by_topic.items() for number, offset in offsets.items()}


def ranges(first: Offsets, next_: Offsets) -> list[Range]:
    return [Range(*partition, first[partition], next_[partition]) for partition in next_]


def founding(source: Source, starts: Offsets, now_ms: int, passed_ms: int | None = None) -> Counts:
    """Where a new group begins. It has read no input, so it confirms no time."""
    return Counts(source, ranges(starts, starts), now_ms, founding=True, input_ms=0, passed_ms=passed_ms)


def truncations(wanted: Offsets, starts: Offsets) -> list[Range]:
    """Where reading has to begin earlier than it had got to, since the partition has lost its end."""
    return [part for part in ranges(starts, wanted) if part.size > 0]


def beginning(ledger: Ledger) -> Ledger:
    """The same group's ledger before it had counted anything."""
    firsts = ledger.first_offsets
    source = ledger.source if firsts else None  # Without them, only the founding delta can say where it began.
    return Ledger(
        source, copy.deepcopy(firsts), first_offsets=firsts, windows=ledger.windows, drops=ledger.drops,
        passed_ms=ledger.passed_ms,
    )  # fmt: skip


def objection(ledger: Ledger, counts: Counts) -> str | None:
    """Why these counts must not be added, if they must not."""
    if ledger.source is not None and (counts.founding or not counts.source.matches(ledger.source)):
        return FOREIGN
    if breakdowns.conflict(ledger, counts):
        return FOREIGN
    parts = [*counts.ranges, *counts.recounted]
    if any(part.size < 0 or part.topic not in counts.source.topic_ids for part in parts):
        return DAMAGED
    ends = _ends(ledger, counts)
    for part in parts:
        is_new = not part.size or part.first_offset >= ends.get(part.where, 0)
        if not (is_new or any(gap.covers(part) for gap in ledger.gaps)):
            return REPEATED
    return None


def gaps_before(ledger: Ledger, counts: Counts) -> list[Range]:
    """The offsets that lie between what is counted and these counts."""
    ends, parts = _ends(ledger, counts), [] if counts.founding else [*counts.ranges, *counts.recounted]
    gaps = [Range(*part.where, ends.get(part.where, 0), part.first_offset) for part in parts]
    return [gap for gap in gaps if gap.size > 0]


def _ends(ledger: Ledger, counts: Counts) -> Offsets:
    ends = {part.where: part.next_offset for part in counts.before_start} | counted(ledger)
    for part in counts.truncated:
        if part.first_offset < ends.get(part.where, 0) <= part.next_offset:
            ends[part.where] = part.first_offset
    return ends


def enter(ledger: Ledger, counts: Counts) -> None:
    """For counts to which there is no objection."""
    ends = _ends(ledger, counts)
    breakdowns.enter_offsets(ledger, counts)
    if gaps := gaps_before(ledger, counts):
        ledger.gaps, ledger.former_gaps = ledger.gaps + gaps, (ledger.former_gaps + gaps)[-_MOST_FORMER_GAPS:]
    for part in counts.before_start:
        ledger.first_offsets.setdefault(part.topic, {}).setdefault(part.partition, part.next_offset)
    for part in (*counts.truncated, *counts.ranges, *counts.recounted):
        ledger.gaps = [rest for gap in ledger.gaps for rest in gap.without(part)]
    for part in (*counts.ranges, *counts.recounted):
        ledger.next_offsets.setdefault(part.topic, {})[part.partition] = max(ends.get(part.where, 0), part.next_offset)
    if counts.founding:
        ledger.first_offsets, ledger.passed_ms = copy.deepcopy(ledger.next_offsets), counts.passed_ms
    known = {name: id_ for name, id_ in (ledger.source or counts.source).topic_ids.items() if id_ != NO_TOPIC_ID}
    ledger.source = Source(counts.source.topic_ids | known, (ledger.source or counts.source).mapping)
    ledger.records += counts.records
    ledger.events += counts.records if counts.events is None else counts.events
    ledger.join_wait_ms = counts.join_wait_ms or ledger.join_wait_ms
    if latest := counts.windows:
        # Once windows have gone unused for their whole length, no pane is left that was kept for them.
        earlier = [w for w in ledger.windows if w.schedule != latest.schedule]
        ledger.windows = [latest, *(w for w in earlier if latest.used_ms - w.used_ms <= w.schedule.reach_ms)]


def write_off(ledger: Ledger, retained_from: Offsets) -> list[Range]:
    """Count as lost, and return, the parts of the gaps that the input no longer holds."""
    lost = [
        Range(*gap.where, gap.first_offset, min(gap.next_offset, first))
        for gap in ledger.gaps
        if (first := retained_from.get(gap.where, 0)) > gap.first_offset
    ]
    for part in lost:
        ledger.gaps = [rest for gap in ledger.gaps for rest in gap.without(part)]
        ledger.lost_records += part.size
        earlier = [other for other in ledger.lost if other.where == part.where]
        if len(earlier) >= _MOST_LOST_RANGES:  # A wider range only makes more corrections be ignored.
            ledger.lost.remove(earlier[0])
            earlier[1].first_offset = min(earlier[0].first_offset, earlier[1].first_offset)
        ledger.lost.append(part)
    return lost


def note_drop(ledger: Ledger, drop: Drop) -> Position:
    """Gives how far the input had been counted. The command may have seen deltas that have been lost since."""
    position = {key: max(offset, drop.position.get(key, 0)) for key, offset in coverage(ledger).position.items()}
    if len(drop.other_values) < _MOST_MODELS_IN_A_DROP:
        ledger.drops = [*ledger.drops, structs.replace(drop, position=drop.position | position)][-_MOST_DROPS:]
    return drop.position | position


def before_start(ledger: Ledger) -> list[Range]:
    firsts = _flat(ledger.first_offsets)
    return [part for part in ranges(dict.fromkeys(firsts, 0), firsts) if part.size]


def to_recount(ledger: Ledger) -> list[Range]:
    """The gaps, cut so that each lies wholly before or after every drop."""
    topics, parts = _topics(ledger), []
    for gap in ledger.gaps:
        cuts = {drop.position.get(partition_key(topics, *gap.where), 0) for drop in ledger.drops}
        inside = sorted(cut for cut in cuts if gap.first_offset < cut < gap.next_offset)
        parts += [Range(*gap.where, *bounds) for bounds in pairwise([gap.first_offset, *inside, gap.next_offset])]
    return parts


def coverage(ledger: Ledger, recounted: Sequence[Range] = ()) -> Coverage:
    topics = _topics(ledger)

    def by_key(parts: Iterable[Range]) -> dict[int, list[tuple[int, int]]]:
        found: dict[int, list[tuple[int, int]]] = {}
        for part in parts:
            if part.topic in topics:
                found.setdefault(partition_key(topics, *part.where), []).append((part.first_offset, part.next_offset))
        return found

    return Coverage(
        {partition_key(topics, *where): end for where, end in counted(ledger).items() if where[0] in topics},
        by_key([*before_start(ledger), *ledger.lost]),
        bool(ledger.gaps),
        by_key(ledger.former_gaps),
        [(drop.test(), drop.position) for drop in ledger.drops],
        next(((partition_key(topics, *part.where), part.first_offset) for part in recounted), None),
        ledger.breakdowns,
    )


def _topics(ledger: Ledger) -> list[str]:
    return sorted(ledger.source.topic_ids) if ledger.source else []


def with_windows_of(ledger: Ledger, own: Schedule) -> Schedule:
    """A replica's schedule, keeping panes narrow enough for the windows of the group's other replicas too."""
    own = replace(own, others=())
    return replace(own, others=tuple(used.schedule for used in ledger.windows if used.schedule != own))
