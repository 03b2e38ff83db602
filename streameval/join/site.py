"""A join's own topics, and its ledger: the settings that it is bound to, and how far its inputs are routed."""

import logging
import uuid
from typing import NamedTuple

from confluent_kafka.admin import ConfigResource, ResourceType

from streameval.config import Config
from streameval.config.options import MAPPING, names_in
from streameval.config.settings import Texts
from streameval.errors import Unreadable, UsageError
from streameval.join.clock import Clock
from streameval.join.formats import FOUNDING_RECORD
from streameval.join.ledger import FOUNDING, Ledger
from streameval.join.skipped import Skipped
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster, Offsets, Partition, Topic, partitions_of
from streameval.kafka.reading import read_to_end
from streameval.kafka.source import Binding
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.units import DAY, HOUR, format_duration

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
_OUTPUT_MARGIN_MS = 7 * DAY  # For a monitor that is down, or a replay that begins before the oldest open wait.


class Names(NamedTuple):
    routed: str
    state: str
    ledger: str
    clock: str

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
        output = self._ensure_output()
        self.clock, self.skipped = Clock(cluster, self.names.clock), Skipped()
        if config.dead_letter_topic:
            topics.ensure(cluster, config.dead_letter_topic, topics.DEAD_LETTERS)
        self._binding = Binding([*inputs, self.routed, self.state, output], self._options(), config.group, AFRESH)
        stored = self._read_ledger(stable=True)  # The founding record comes before every transaction.
        if stored.source is None:
            stored = self._found(inputs, output)
        assert stored.source
        self._require_shards(stored.source.mapping.get("shards"))
        self._binding.require_same(stored.source)
        # What a local copy of the state is a copy of. A join that is made anew under its name has another.
        self.state_id = self.state.id or stored.id

    def _ensure_output(self) -> Topic:
        """A prediction is corrected for as long as it is remembered, and a reader needs both records."""
        name, least_ms = str(self.config.output_topic), 2 * self.config.label_horizon
        retention = (("retention.ms", least_ms + _OUTPUT_MARGIN_MS), ("retention.bytes", -1))
        topic = topics.ensure(self.cluster, name, topics.Needs("delete", made_with=retention))
        (future,) = self.cluster.admin.describe_configs([ConfigResource(ResourceType.TOPIC, name)]).values()
        found = {key: entry.value for key, entry in self.cluster.answer(future).items()}
        for (key, wanted), least in zip(retention, (least_ms, topics.UNLIMITED), strict=True):
            if 0 <= int(found.get(key) or -1) < least:
                log.warning(
                    "topic %s has %s=%s, so a prediction may be deleted before its label comes, and a replay or a new "
                    "monitor would then miss it; set %s=%d", name, key, found[key], key, wanted,
                )  # fmt: skip
        return topic

    def look(self) -> list[Topic]:
        """The inputs as they are now, once all topics are seen to be the same ones."""
        found = {topic.name: topic for topic in self._binding.current_topics(self.cluster)}
        self._require_shards([str(found[self.names.routed].partition_count)])
        return [found[name] for name in self.inputs]

    def read_ledger(self) -> Ledger:
        """A consumer group's own offsets are only a last resort: they expire, and can be rewound."""
        return self._read_ledger(stable=False)

    def entry(self, partition: Partition, next_offset: int) -> Outgoing:
        return Outgoing(self.names.ledger, "{} {}".format(*partition).encode(), b"%d" % next_offset, partition=0)

    def _options(self) -> Texts:
        config = self.config
        return config.changed([*names_in(MAPPING), *_FIXED]) | {
            "no_label": [config.no_label],
            "label_horizon": [format_duration(config.label_horizon)],
            "shards": [str(self.routed.partition_count)],
        }

    def _require_shards(self, count: list[str] | None) -> None:
        if count != [str(self.routed.partition_count)]:
            raise UsageError(f"topic {self.names.routed} has been given more partitions, which moves its ids; {AFRESH}")

    def _found(self, inputs: list[Topic], output: Topic) -> Ledger:
        """Fix a new join's source and first offsets. Of replicas that start together, the first one's stand."""
        cluster = self.cluster
        used = [t for t in (self.state, output) if any(cluster.end_offsets(partitions_of([t]), stable=False).values())]
        if (stored := self._read_ledger(stable=True)).source:  # Another replica was quicker, and may have used them.
            return stored
        starts: Offsets = {}
        if self.state in used:
            cause = "the record of the join's options is gone, so they are taken to be as they are now"
            self.skipped.note((self.names.ledger, 0), range(1), "deleted", cause)
        elif used and "start" not in self.config.given:
            raise UsageError(
                f"topic {output.name} already holds events, and any that this new join writes again would count twice; "
                "choose a new --output-topic, or say with --start where the events that it does not hold begin"
            )
        else:
            starts = cluster.offsets_at(partitions_of(inputs), self.config.start)
        key, value = (
            FOUNDING + uuid.uuid4().hex.encode(),
            FOUNDING_RECORD.seal((self._binding.source, list(starts.items()))),
        )
        write_plainly(cluster, [Outgoing(self.names.ledger, key, value, None, 0, self.clock.now_ms())])
        return self._read_ledger(stable=False)

    def _read_ledger(self, *, stable: bool) -> Ledger:
        where = (self.names.ledger, 0)
        first, end = self.cluster.first_offsets([where])[where], self.cluster.end_offsets([where], stable=stable)[where]
        found = Ledger()
        for message in read_to_end(self.cluster, self.names.ledger, first, end):
            try:
                found.add(message.key(), message.value())
            except Unreadable as error:
                self.skipped.unreadable(message, error)
        return found
