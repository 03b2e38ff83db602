"""A join's own topics, and its ledger: the settings that it is bound to, and how far its inputs are routed."""

import logging
import uuid
from typing import NamedTuple

from streameval.config import Config
from streameval.config.model import OPTIONS
from streameval.core.envelope import seal
from streameval.errors import Failure, Unreadable, UsageError
from streameval.join.ledger import FOUNDING, Ledger
from streameval.kafka import ledger, topics
from streameval.kafka.cluster import Cluster, Offsets, Partition, Topic, partitions_of
from streameval.kafka.formats import Source
from streameval.kafka.reading import read_to_end
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.units import HOUR, format_duration

log = logging.getLogger(__name__)

SHARDS = 8
AFRESH = "start the join afresh, with a new --group and a new --output-topic"

_FIXED = ("topic", "label_topic", "output_topic", "id", "label_id", "label_time", "label_where", "no_label")
# No retention could be right, since a join may be stopped for any time. It deletes what it is done with.
_TRIMMED = topics.Needs(
    "delete",
    least=(("retention.ms", topics.UNLIMITED), ("retention.bytes", topics.UNLIMITED)),
    made_with=(("retention.ms", -1), ("retention.bytes", -1), ("segment.bytes", 64 << 20), ("segment.ms", HOUR)),
)
_LEDGER = topics.Needs("compact", partitions=1, made_with=(("segment.bytes", 1 << 20),))


class Names(NamedTuple):
    routed: str
    state: str
    ledger: str

    @classmethod
    def of(cls, group: str | None) -> "Names":
        return cls(*(f"{group}-join-{name}" for name in cls._fields))


class Site:
    def __init__(self, config: Config, cluster: Cluster) -> None:
        """Creates what is missing, and refuses what does not fit."""
        self.config, self.cluster, self.names = config, cluster, Names.of(config.group)
        self.inputs = list(dict.fromkeys(config.topic + config.label_topic))
        inputs = cluster.topics(self.inputs)
        topics.ensure(cluster, self.names.ledger, _LEDGER)
        made = cluster.find(self.names.routed)
        needs = _TRIMMED._replace(partitions=made.partition_count if made else SHARDS)
        self.routed = topics.ensure(cluster, self.names.routed, needs)
        self.state = topics.ensure(cluster, self.names.state, needs)
        output = topics.ensure(cluster, str(config.output_topic), topics.Needs("delete"))
        if config.dead_letter_topic:
            topics.ensure(cluster, config.dead_letter_topic, topics.DEAD_LETTERS)
        self._source = self._source_of([*inputs, self.routed, self.state, output])
        self._require_same(self._stored_source() or self._found(inputs, output), self._source)

    def look(self) -> list[Topic]:
        """The inputs as they are now, once all topics are seen to be the same ones."""
        found = {name: self.cluster.current(name) for name in self._source.topic_ids}
        self._require_same(self._source, self._source_of(list(found.values())))
        return [found[name] for name in self.inputs]

    def routed_offsets(self) -> Offsets:
        """A consumer group's own offsets would not do: they expire, and can be rewound."""
        source, offsets = self._read_ledger(stable=False)
        if source is None:
            raise Failure(f"topic {self.names.ledger} has lost its records; {AFRESH}")
        return offsets

    def entry(self, partition: Partition, next_offset: int) -> Outgoing:
        return Outgoing(self.names.ledger, "{} {}".format(*partition).encode(), b"%d" % next_offset, partition=0)

    def _source_of(self, found: list[Topic]) -> Source:
        config = self.config
        source = ledger.source_of(config, found)
        for name in _FIXED:
            if value := getattr(config, name):
                items = value if OPTIONS[name].repeatable else [value]
                source.mapping[name] = sorted("=".join(item) if isinstance(item, tuple) else item for item in items)
        source.mapping["label_horizon"] = [format_duration(config.label_horizon)]
        source.mapping["shards"] = [str(topic.partition_count) for topic in found if topic.name == self.names.routed]
        return source

    def _require_same(self, stored: Source | None, wanted: Source) -> None:
        assert stored
        if stored.mapping["shards"] != wanted.mapping["shards"]:
            raise UsageError(f"topic {self.names.routed} has been given more partitions, which moves its ids; {AFRESH}")
        try:
            ledger.require_same(Source({}, stored.mapping), Source({}, wanted.mapping), self.config.group)
            ledger.require_same(stored, wanted, self.config.group)
        except UsageError as error:
            raise UsageError(str(error).replace(ledger.AFRESH, AFRESH).replace("counted", "joined")) from None

    def _found(self, inputs: list[Topic], output: Topic) -> Source | None:
        """Fix a new join's source and first offsets. Of replicas that start together, the first one's stand."""
        cluster = self.cluster
        used = [t for t in (self.state, output) if any(cluster.end_offsets(partitions_of([t]), stable=False).values())]
        if stored := self._stored_source():  # Another replica was quicker, and may be what has used them.
            return stored
        if self.state in used:
            raise Failure(f"topic {self.names.ledger} has lost its records; {AFRESH}")
        if used:
            log.warning("%s already holds events: any that this new join writes again will count twice", output.name)
        starts = list(cluster.offsets_at(partitions_of(inputs), self.config.start).items())
        key, value = FOUNDING + uuid.uuid4().hex.encode(), seal((self._source, starts))
        write_plainly(cluster, [Outgoing(self.names.ledger, key, value, partition=0)])
        return self._stored_source()

    def _stored_source(self) -> Source | None:
        """It comes before every transaction, so none need be waited for."""
        return self._read_ledger(stable=True)[0]

    def _read_ledger(self, *, stable: bool) -> tuple[Source | None, Offsets]:
        where = (self.names.ledger, 0)
        first, end = self.cluster.first_offsets([where])[where], self.cluster.end_offsets([where], stable=stable)[where]
        ledger_ = Ledger()
        try:
            for message in read_to_end(self.cluster, self.names.ledger, first, end):
                ledger_.add(message.key(), message.value())
        except Unreadable as error:
            raise Failure(f"cannot read {self.names.ledger}: {error}; {AFRESH}") from None
        return ledger_.source, ledger_.offsets
