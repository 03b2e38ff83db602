"""A router: sends each prediction and label to the shard of its id, and says how complete its inputs are.

A partition is complete up to a time once the router has passed the end that it had then. Records' own times play
no part in that, so neither a backlog nor one odd timestamp can end a wait early, and an idle input holds up nothing.
"""

import logging
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from confluent_kafka import Consumer, Message

from streameval.clock import Timer
from streameval.events.reasons import Rejects
from streameval.join.formats import ROUTED, Parcel, Position, Positions, text_bytes
from streameval.join.health import Meters
from streameval.join.inputs import REASONS, LabelReader, PredictionReader
from streameval.join.matching import MOST_AHEAD_MS, Tally
from streameval.join.probe import Ends, Probe
from streameval.join.site import Site
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.loop import Commit, TransactionalLoop
from streameval.kafka.parts import PART_BYTES
from streameval.kafka.reading import positions, within_log
from streameval.kafka.rejects import DeadLetters, RejectLog
from streameval.kafka.transactions import Outgoing
from streameval.units import SECOND

log = logging.getLogger(__name__)

_MOST_HELD = 50_000
_MOST_HELD_BYTES = 16 << 20
_MOST_PER_PARCEL = 2000


class Router(TransactionalLoop):
    def __init__(self, site: Site, probe: Probe, meters: Meters, stop: threading.Event) -> None:
        config, self._site, self._probe, self._meters = site.config, site, probe, meters
        super().__init__(
            "router", site.cluster, f"{config.group}-join-router", site.inputs, config.flush_interval, stop
        )
        self._predictions, self._labels = (
            PredictionReader(config.input, str(config.id)),
            LabelReader(config.label_input, config.label_id or str(config.id)),
        )
        self._dead_letters, self._reject_log = DeadLetters(config.dead_letter_topic), RejectLog(_explain)
        self._idle_timer = Timer(min(config.label_horizon / 10, 5 * SECOND), due=True)
        self._recorded: Offsets = {}  # What the ledger says.
        self._unrecorded: set[Partition] = set()  # What it does not say.
        self._awaited: Ends | None = None
        self.committed_at_s = time.monotonic()
        self._drop()

    def _drop(self) -> None:
        self._parcels = [Parcel() for _ in range(self._site.routed.partition_count)]
        self._tally, self._held, self._held_bytes = Tally(), 0, 0
        self._dead_letters.clear()

    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
        self._site.look()
        ledger = self._site.read_ledger()
        self._recorded = {partition: ledger.offsets.get(partition, 0) for partition in partitions}
        self._unrecorded = {partition for partition in partitions if not ledger.has(partition)}
        for partition in self._unrecorded:
            self._recorded[partition] = max(self._recorded[partition], committed.get(partition, 0))
        return within_log(self._site.cluster, self._recorded)

    def _full(self) -> bool:
        return self._held >= _MOST_HELD or self._held_bytes >= _MOST_HELD_BYTES or self._dead_letters.full

    def _take(self, messages: list[Message]) -> None:
        config = self._site.config
        topics = list(map(Message.topic, messages))
        rejects: Rejects = {}
        # No output record could be stamped so that both Kafka and a monitor would accept a later prediction.
        latest_ms = self._site.clock.now_ms() + MOST_AHEAD_MS
        sides: list[tuple[str, Any, Sequence[str]]] = [
            ("predictions", partial(self._predictions.read, latest_ms=latest_ms), config.topic),
            ("labels", self._labels.read, config.label_topic),
        ]
        for side, read, wanted in sides:
            if not (places := [n for n, topic in enumerate(topics) if topic in wanted]):
                continue
            events, faults = read(list(map(messages.__getitem__, places)))
            lists: list[list[Any]] = [getattr(parcel, side) for parcel in self._parcels]
            for event in events:
                lists[shard_of(event[0], len(lists))].append(event)
            self._held += len(events)
            self._tally.counts["events"] += len(events)
            if side == "predictions":
                self._held_bytes += text_bytes(events)
            for reason, found in faults.items():
                # On a shared topic both sides may fail on one record, which counts once.
                earlier, later = rejects.get(reason, found[:0]), np.take(places, found)
                rejects[reason] = np.concatenate([earlier, later[~np.isin(later, earlier)]])
        self._tally.counts["records"] += len(messages)
        self._tally.counts["events"] += sum(map(len, rejects.values()))
        self._tally.rejected.update({reason: len(found) for reason, found in rejects.items()})
        self._reject_log.note(messages, rejects)
        self._dead_letters.add(messages, rejects)

    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        ends = positions(consumer, starts)
        moved = {partition: end for partition, end in ends.items() if end != self._recorded[partition]}
        moved |= {partition: ends[partition] for partition in self._unrecorded}
        if not moved and not self._idle_timer.due():
            return starts
        reached = self._positions(ends)
        records = [self._site.entry(*item) for item in moved.items()] + self._dead_letters.take()
        for number, parcel in enumerate(self._parcels):
            parcel.positions = reached
            records += [Outgoing(self._site.routed.name, None, value, partition=number) for value in sealed(parcel)]
        now_ms = self._site.clock.now_ms()
        for record in records:
            record.timestamp_ms = now_ms
        if not commit(records, ends):
            return None
        for partition, start in starts.items():
            if (skipped := start - self._recorded[partition]) > 0:
                self._tally.counts["lost_records"] += skipped
                log.warning("%d offsets of %s partition %d were deleted before they were joined", skipped, *partition)
        self._meters.add(self._tally)
        self._recorded, self._unrecorded, self.committed_at_s = ends, set(), time.monotonic()
        self._drop()
        return ends

    def _positions(self, offsets: Offsets) -> Positions:
        """It names every input partition, so that a shard waits for those of other routers too."""
        latest, complete_ms = self._probe.ends, 0
        # A busy input is never at its latest end, so an earlier one is kept until it is passed.
        for ends in (latest, self._awaited):
            if ends and all(offset >= ends.offsets.get(partition, 0) for partition, offset in offsets.items()):
                complete_ms, self._awaited = ends.time_ms, None
                break
        self._awaited = self._awaited or latest
        found: Positions = {}
        for topic, number in [*latest.offsets, *offsets]:
            mine = (topic, number) in offsets
            found.setdefault(topic, {})[number] = Position(offsets[topic, number], complete_ms) if mine else Position()
        return found


def shard_of(id_: bytes, shards: int) -> int:
    return zlib.crc32(id_) % shards


def _explain(reason: str, _: Message) -> str:
    if reason.endswith("_time"):
        return f"{REASONS[reason]} (for labels, the option is --label-time)"
    return REASONS[reason]


def sealed(parcel: Parcel) -> Iterator[bytes]:
    """In halves until each fits a record. The positions go last."""
    predictions, labels = parcel.predictions, parcel.labels
    size = len(predictions) + len(labels)
    if size <= _MOST_PER_PARCEL and (len(value := ROUTED.seal(parcel)) <= PART_BYTES or size <= 1):
        yield value
        return
    some, more = (len(predictions) + 1) // 2, len(labels) // 2
    yield from sealed(Parcel(predictions[:some], labels[:more]))
    yield from sealed(Parcel(predictions[some:], labels[more:], parcel.positions))
