"""A group's --segment options can change, even while replicas with the old ones still count.

Each delta says which breakdowns it holds. The ledger keeps what a breakdown lacks, from the first delta that differs in
it from the group's founding; a group whose segments never change stores nothing here.
"""

from collections.abc import Iterable

from streameval.core.windows.admission import partition_key
from streameval.core.windows.breakdowns import Breakdown
from streameval.core.windows.delta import Delta
from streameval.core.windows.live import LivePanes
from streameval.core.windows.schedule import EVER
from streameval.errors import UsageError
from streameval.events.fields import named
from streameval.kafka.source import SEGMENT
from streameval.monitor.formats import Counts, Ledger


def _fields(segments: Iterable[str]) -> dict[str, str]:
    """Of --segment options, by name."""
    return {name: field.text for name, field in map(named, filter(None, segments))}


def _held_by(counts: Counts) -> dict[str, str]:
    return _fields(counts.source.mapping.get(SEGMENT, ()) if counts.segments is None else counts.segments)


def _known(ledger: Ledger, counts: Counts | None = None) -> dict[str, str]:
    """The field of every breakdown that the group has had. The first counts of a ledger bring its source."""
    source = ledger.source or (counts and counts.source)
    founding = _fields(source.mapping.get(SEGMENT, ())) if source else {}
    return founding | {name: breakdown.field for name, breakdown in ledger.breakdowns.items()}


def current_options(ledger: Ledger) -> list[str]:
    """The --segment options of the latest delta."""
    removed = {name for name, breakdown in ledger.breakdowns.items() if breakdown.removed}
    fields = {name: field for name, field in _known(ledger).items() if name not in removed}
    return [name if name == field else f"{name}={field}" for name, field in fields.items()]


def require_same_fields(ledger: Ledger, segments: Iterable[str]) -> None:
    """Values of two fields must not be added under one name."""
    known = _known(ledger)
    for name, field in _fields(segments).items():
        if known.get(name, field) != field:
            raise UsageError(
                f"the group's breakdown {name} is of the field {known[name]}, not {field}; "
                f"give the new one another name, with --segment NAME={field}"
            )


def conflict(ledger: Ledger, counts: Counts) -> bool:
    """Replicas that start together can each pass `require_same_fields`."""
    known = _known(ledger)
    return any(known.get(name, field) != field for name, field in _held_by(counts).items())


def added_by(ledger: Ledger, counts: Counts) -> set[str]:
    """The breakdowns that are new to the group."""
    return _held_by(counts).keys() - _known(ledger, counts).keys()


def enter_offsets(ledger: Ledger, counts: Counts) -> None:
    """Before the ledger moves past these counts."""
    known, held = _known(ledger, counts), _held_by(counts)
    topics = sorted(counts.source.topic_ids)
    for name in added_by(ledger, counts):
        added = ledger.breakdowns[name] = Breakdown(held[name])
        for topic, offsets in ledger.next_offsets.items():
            for partition, next_offset in offsets.items():
                added.lack_offsets(partition_key(topics, topic, partition), 0, next_offset)
    for name in known.keys() - held.keys():
        lacking = ledger.breakdowns.setdefault(name, Breakdown(known[name]))
        for part in (*counts.ranges, *counts.recounted):
            if part.size:
                lacking.lack_offsets(partition_key(topics, *part.where), part.first_offset, part.next_offset)
    for name, breakdown in ledger.breakdowns.items():
        breakdown.removed = name not in held


def enter_times(ledger: Ledger, delta: Delta, panes: LivePanes, added: Iterable[str]) -> None:
    """After `enter_offsets` has made the records of the `added` breakdowns, and before the panes take the delta."""
    for name in added:
        ledger.breakdowns[name].lack_times(_counted_times(panes))
    for breakdown in ledger.breakdowns.values():
        if breakdown.removed:
            breakdown.lack_times((max(pane.start_ms, delta.earliest_ms), pane.end_ms) for pane in delta.panes)
        for corrections in delta.corrections:
            events = corrections.events
            assert events.times_ms is not None
            missed = events.times_ms[breakdown.lacks(events) | breakdown.removed]
            breakdown.lack_times((time_ms, time_ms + 1) for time_ms in set(missed.tolist()))


def note_drop(ledger: Ledger, names: Iterable[str], panes: LivePanes) -> None:
    """These breakdowns of every model are deleted. If one is still counted, it begins again."""
    known = _known(ledger)
    for name in known.keys() & names:
        ledger.breakdowns.setdefault(name, Breakdown(known[name])).lack_times(_counted_times(panes))


def _counted_times(panes: LivePanes) -> list[tuple[int, int]]:
    """All time up to the newest input, and any panes beyond: one wrong clock must not postpone a breakdown for good."""
    held = {pane for block in panes.blocks.values() for pane in (*block.storage.panes, *block.arrivals)}
    past = [(EVER.start_ms, pane.end_ms) for pane in held if pane.start_ms <= panes.input_ms]
    return [*past, *held]
