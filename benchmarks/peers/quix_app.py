"""Quix Streams: a stateful step with one stored counter for each pane, model, region, class and bin.

Its window operators would serialise a whole histogram for every event, and `group_by` would send every event
through Kafka again, so this uses neither. State is in memory rather than RocksDB. Leaves out the changelog
(so any saved state), exactly-once, the expiry of panes, merging partitions and the models' totals.
"""

from quixstreams import Application, message_context
from quixstreams.models.serializers import Deserializer
from quixstreams.state.memory import MemoryStore

from benchmarks.peers import common
from benchmarks.peers.common import BINS, PANE_MS, decode


class Events(Deserializer):
    def __call__(self, value, ctx):
        return decode(value)


class OneKey(Deserializer):
    """State belongs to a message key, and these records have none."""

    def __call__(self, value, ctx):
        return b"all"


def count(event, state):
    key = f"{event.model} {event.label} {event.region} {event.timestamp // PANE_MS} {int(event.score * BINS)}"
    stored[message_context().partition, key] = updated = state.get(key, 0) + 1
    state.set(key, updated)
    if common.advance(1):
        cells = ((key.split(), value) for (_, key), value in stored.items())
        common.finish(common.total((words[0], int(words[1]), value) for words, value in cells))


stored = {}  # the last value of each counter, since the store cannot be listed
app = Application(
    common.BROKERS,
    consumer_group=common.GROUP,
    consumer_extra_config=common.TUNING,
    state_dir=common.DIRECTORY,
    use_changelog_topics=False,
    loglevel="WARNING",
)
topic = app.topic(common.TOPIC, key_deserializer=OneKey(), value_deserializer=Events())
events = app.dataframe(topic)
events.register_store(MemoryStore)
events.update(count, stateful=True)
app.run()
