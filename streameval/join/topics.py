"""A join's topics: making and checking them, and reading its ledger."""

import logging
import uuid
from typing import NamedTuple

from confluent_kafka import KafkaException

from streameval.config.settings import Join
from streameval.errors import Failure, Unreadable, UsageError
from streameval.join.clock import Clock
from streameval.join.formats import FOUNDING_KEY, FOUNDING_RECORD, JoinLedger, ShardProgress
from streameval.join.health import SkippedRecords
from streameval.kafka import topics
from streameval.kafka.cluster import TIMEOUT_S, Cluster, Offsets, Partition, Topic, as_positions, partitions_of
from streameval.kafka.faults import error_of
from streameval.kafka.reading import read_to_end
from streameval.kafka.source import Binding, Source, same_id
from streameval.kafka.transactions import Outgoing, write_plainly
from streameval.logs import Throttle
from streameval.units import DAY, HOUR

log = logging.getLogger(__name__)

SHARDS = 8
_AFRESH = "start the join afresh, with `streameval reset` or with a new --group and a new --output-topic"

# No retention could be right, since a join may be stopped for any time. It deletes what it is done with.
_TRIMMED = topics.Needs(
    "delete",
    least=(("retention.ms", topics.UNLIMITED), ("retention.bytes", topics.UNLIMITED)),
    made_with=(("retention.ms", -1), ("retention.bytes", -1), ("segment.bytes", 64 << 20), ("segment.ms", HOUR)),
)
_LEDGER = topics.Needs("compact", partitions=1, made_with=(("segment.bytes", 1 << 20),))
_OUTPUT_MARGIN_MS = 7 * DAY  # For a monitor that is down, or a replay that begins before the oldest open wait.


class TopicNames(NamedTuple):
    routed: str
    state: str
    ledger: str
    clock: str

    @classmethod
    def of(cls, group: str) -> TopicNames:
        return cls(*(f"{group}-join-{name}" for name in cls._fields))


class JoinTopics:
    """What the router and the matcher of one replica share."""

    def __init__(self, settings: Join, cluster: Cluster) -> None:
        """Creates what is missing, and refuses what does not fit."""
        self.settings, self.cluster, self.names = settings, cluster, TopicNames.of(settings.group)
        self.skipped, self._throttle = SkippedRecords(), Throttle(HOUR)
        self.inputs = list(dict.fromkeys(settings.input.topic + settings.label_input.topic))
        inputs = cluster.topics(self.inputs)
        topics.ensure(cluster, self.names.ledger, _LEDGER)
        ledger = self.read_ledger(stable=True)  # The founding record comes before every transaction.
        self.shard_count = self._shard_count(ledger)
        needs = _TRIMMED._replace(partitions=self.shard_count)
        self.routed = topics.ensure(cluster, self.names.routed, needs)
        self.state = topics.ensure(cluster, self.names.state, needs)
        output = self._ensure_output()
        self.clock = Clock(cluster, self.names.clock)
        if settings.dead_letter_topic:
            topics.ensure(cluster, settings.dead_letter_topic, topics.DEAD_LETTERS)

        options = settings.stored_options | {"shards": [str(self.shard_count)]}
        if ledger.source is None:
            founding = Binding([*inputs, self.routed, self.state, output], options, settings.group, _AFRESH)
            ledger = self._found(founding.source, inputs, output)
        assert ledger.source
        # It is not bound to its routed and state topics: if one is recreated, it goes on as after any loss.
        ids = dict(ledger.source.topic_ids)
        self._founding_ids = {topic.name: ids.pop(topic.name, "") for topic in (self.routed, self.state)}
        self._binding = Binding([*inputs, output], options, settings.group, _AFRESH)
        self._binding.require_same(Source(ids, ledger.source.mapping))
        # Tells this join's local stores from those of an earlier join with the same name.
        self.join_id = self._founding_ids[self.state.name] if self.state.id else ledger.id

    def _shard_count(self, ledger: JoinLedger) -> int:
        if ledger.source:
            return int(ledger.source.mapping["shards"][0])
        routed = self.cluster.find(self.names.routed)
        return routed.partition_count if routed else SHARDS

    def _ensure_output(self) -> Topic:
        """A prediction is corrected for as long as it is remembered, and a reader needs both records."""
        name, least_ms = self.settings.output_topic, 2 * self.settings.label_horizon
        retention = (("retention.ms", least_ms + _OUTPUT_MARGIN_MS), ("retention.bytes", -1))
        topic = topics.ensure(self.cluster, name, topics.Needs("delete", made_with=retention))
        found = topics.settings_of(self.cluster, name)
        for (key, wanted), least in zip(retention, (least_ms, topics.UNLIMITED), strict=True):
            if 0 <= int(found.get(key) or -1) < least:
                log.warning(
                    "topic %s has %s=%s, so a prediction may be deleted before its label comes, and a replay or a new "
                    "monitor would then miss it; set %s=%d", name, key, found[key], key, wanted,
                )  # fmt: skip
        return topic

    def _found(self, source: Source, inputs: list[Topic], output: Topic) -> JoinLedger:
        """Fix a new join's source and first offsets. Of replicas that start together, the first one's stand."""
        cluster = self.cluster
        used = [t for t in (self.state, output) if any(cluster.end_offsets(partitions_of([t]), stable=False).values())]
        if (ledger := self.read_ledger(stable=True)).source:  # Another replica was quicker, and may have used them.
            return ledger
        starts: Offsets = {}
        if self.state in used:
            cause = "the record of the join's options is gone, so they are taken to be as they are now"
            self.skipped.note((self.names.ledger, 0), range(1), "deleted", cause)
        elif used and not self.settings.start_chosen:
            raise UsageError(
                f"topic {output.name} already holds events, and any that this new join writes again would count twice; "
                "choose a new --output-topic, or say with --start where the events that it does not hold begin"
            )
        else:
            starts = cluster.offsets_at(partitions_of(inputs), self.settings.start)
        key, value = FOUNDING_KEY + uuid.uuid4().hex.encode(), FOUNDING_RECORD.seal((source, list(starts.items())))
        write_plainly(cluster, [Outgoing(self.names.ledger, key, value, None, 0, self.clock.now_ms())])
        return self.read_ledger(stable=False)

    def current_inputs(self) -> list[Topic]:
        """The inputs as they are now, once all topics are seen to be the ones that this replica started with."""
        for topic in (self.routed, self.state):
            found = self.cluster.current(topic.name)
            if not same_id(found.id, topic.id) or found.partition_count != topic.partition_count:
                raise Failure(f"topic {topic.name} has been recreated or given more partitions; restart the join")
        return [topic for topic in self._binding.current_topics(self.cluster) if topic.name in self.inputs]

    def recreated(self, topic: Topic, progress: ShardProgress) -> bool:
        """Whether the shard's offsets are those of an earlier routed or state topic than this one."""
        return not same_id((progress.topic_ids or self._founding_ids).get(topic.name, ""), topic.id)

    def trim(self, shards: dict[int, ShardProgress]) -> None:
        """Delete the routed and state records that these shards are done with."""
        done: Offsets = {}
        for number, progress in shards.items():
            for topic, offset in ((self.routed, progress.next_offset), (self.state, progress.first_needed)):
                # Kafka takes a negative offset for the end of the partition.
                if offset > 0 and not self.recreated(topic, progress):
                    done[topic.name, number] = offset
        if not done:
            return
        for where, future in self.cluster.admin.delete_records(as_positions(done), request_timeout=TIMEOUT_S).items():
            try:
                self.cluster.answer(future)
            except KafkaException as exception:
                if self._throttle.due(where.topic):
                    log.warning(
                        "cannot trim %s (%s); it grows until that works", where.topic, error_of(exception).str()
                    )
                return  # The rest may each take as long to fail.

    def ledger_record(self, partition: Partition, next_offset: int) -> Outgoing:
        return Outgoing(self.names.ledger, "{} {}".format(*partition).encode(), b"%d" % next_offset, partition=0)

    def read_ledger(self, *, stable: bool = False) -> JoinLedger:
        return read_ledger(self.cluster, self.names.ledger, self.skipped, stable=stable)


def read_ledger(cluster: Cluster, topic: str, skipped: SkippedRecords, *, stable: bool) -> JoinLedger:
    where = (topic, 0)
    first, end = cluster.bounds(where, stable=stable)
    found = JoinLedger()
    for message in read_to_end(cluster, topic, first, end):
        try:
            found.add(message.key(), message.value())
        except Unreadable as error:
            skipped.unreadable(message, error)
    return found
