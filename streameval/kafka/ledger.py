"""Keeping the ledger: what the counts mean, and the offset up to which each partition is counted."""

from collections.abc import Iterable

from streameval.config import Config
from streameval.config.model import MAPPING, OPTIONS, flag, names_in
from streameval.errors import UsageError
from streameval.kafka.cluster import Cluster, Offsets, Topic
from streameval.kafka.formats import NO_TOPIC_ID, Counts, Ledger, Range, Source, same_id

AFRESH = "use a new --group, or start this one afresh with `streameval reset`"


def source_of(config: Config, topics: Iterable[Topic]) -> Source:
    """Options at their defaults are left out, so a later release can add one without changing any source."""
    mapping = {}
    for name in names_in(MAPPING):
        if (value := getattr(config, name)) != getattr(Config, name):
            items = value if OPTIONS[name].repeatable else [value]
            mapping[name] = sorted("=".join(item) if isinstance(item, tuple) else str(item) for item in items)
    return Source({topic.name: topic.id or NO_TOPIC_ID for topic in topics}, mapping)


def require_same(stored: Source | None, wanted: Source, group: str | None) -> None:
    if stored is None or stored.matches(wanted):
        return
    if stored.topic_ids.keys() != wanted.topic_ids.keys():
        was, now = (", ".join(sorted(source.topic_ids)) for source in (stored, wanted))
        raise UsageError(f"group {group} counts topic {was}, not {now}; {AFRESH}")
    for name, id_ in wanted.topic_ids.items():
        if not same_id(stored.topic_ids[name], id_):
            remedy = AFRESH if group else "start the monitor again"
            raise UsageError(f"topic {name} has been deleted and recreated, so its offsets mean other events; {remedy}")
    changes = [
        f"{flag(name)} was {_shown(stored, name)} and is now {_shown(wanted, name)}"
        for name in sorted(stored.mapping.keys() | wanted.mapping.keys())
        if stored.mapping.get(name) != wanted.mapping.get(name)
    ]
    raise UsageError(f"group {group} was counted with another field mapping ({'; '.join(changes)}); {AFRESH}")


def require_unchanged(source: Source, config: Config, cluster: Cluster) -> list[Topic]:
    """The input topics as they are now, once they are seen to be the same ones."""
    topics = list(map(cluster.current, config.topic))
    require_same(source, source_of(config, topics), config.group)
    return topics


def _shown(source: Source, name: str) -> str:
    return ", ".join(map(repr, source.mapping[name])) if name in source.mapping else "the default"


def counted(ledger: Ledger) -> Offsets:
    return {(topic, n): offset for topic, offsets in ledger.next_offsets.items() for n, offset in offsets.items()}


def ranges(first: Offsets, next_: Offsets) -> list[Range]:
    return [Range(*partition, first[partition], next_[partition]) for partition in next_]


def enter(ledger: Ledger, counts: Counts) -> list[Range] | None:
    """Move the ledger on, and give the ranges that were skipped. None: these counts do not belong in it."""
    if ledger.source is not None and (counts.founding or not counts.source.matches(ledger.source)):
        return None
    gaps = []
    for part in counts.ranges:
        offsets = ledger.next_offsets.setdefault(part.topic, {})
        expected = offsets.get(part.partition, part.first_offset if counts.founding else 0)
        if part.first_offset > expected:
            gaps.append(Range(part.topic, part.partition, expected, part.first_offset))
            ledger.lost_records += part.first_offset - expected
        offsets[part.partition] = part.next_offset
    known = {name: id_ for name, id_ in (ledger.source or counts.source).topic_ids.items() if id_ != NO_TOPIC_ID}
    ledger.source = Source(counts.source.topic_ids | known, counts.source.mapping)
    ledger.records += counts.records
    return gaps
