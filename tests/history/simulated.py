"""A counter and an aggregator in this process, on a real broker and a simulated clock. Benchmarks use it too."""

from itertools import chain
from unittest import mock

from streameval import planning
from streameval.config import Config
from streameval.core.windows.delta import DeltaBuilder
from streameval.kafka.cluster import Cluster
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.kafka.transactions import AWAIT_DELIVERY
from streameval.monitor import ledger
from streameval.monitor.formats import Counts, Windows
from streameval.monitor.history.reading import HistoryReader
from streameval.monitor.history.writer import HistoryWriter
from streameval.monitor.restore import restore, snapshot_records
from streameval.monitor.store import Store
from tests.support.topics import unique


class Simulated:
    def __init__(self, brokers, now_ms, source=None, group=None, **options):
        """`options` are the monitor's. Without a `source`, its input is a topic that does not exist."""
        self.now_ms, self.group, self.offset = now_ms, group or unique("group"), 0
        self._options = {"brokers": [brokers], "group": [self.group], **options}
        config = Config.of(self._options)
        self.source = source or Source({f"{self.group}-input": "id"}, config.monitor.stored_mapping)
        self.store = Store(Cluster(config.connection), self.group)
        self.store.create()
        self._producer = self.store.cluster.producer(HistoryWriter.PRODUCER | {"linger.ms": 0})
        self.take_over()
        self.apply(ledger.founding(self.source, {(topic, 0): 0 for topic in self.source.topic_ids}, now_ms))

    def clock(self):
        return mock.patch("time.time_ns", lambda: self.now_ms * 1_000_000)

    def take_over(self, as_aggregator=False, **options):
        """As another replica would, perhaps one with other options."""
        self.settings = Config.of(self._options | options).monitor
        self._history = HistoryWriter(self.store) if self.settings.history else None
        with self.clock():
            if self._history:
                self._history.take_over()
            self.restored = restore(
                self.store, self.settings.results, self.settings.history, as_aggregator=as_aggregator
            )
        self.state = self.restored.state

    def counts(self, batch, history_ms=None):
        """The delta that a counter makes of this batch now."""
        history_ms = Config.of(self._options).history if history_ms is None else history_ms
        own = planning.schedule(self.settings.results)
        schedule = type(own)(own.lengths_ms, own.delay_ms, history_ms=history_ms)
        builder = DeltaBuilder(lambda times: schedule.place(times, self.now_ms, for_history=True))
        builder.add(batch)
        covered = Range(*self.source.topic_ids, 0, self.offset, self.offset + len(batch))
        self.offset += len(batch)
        windows = Windows.of(schedule, self.now_ms)
        counts = Counts(self.source, [covered], self.now_ms, len(batch), input_ms=self.now_ms, windows=windows)
        return counts.holding(builder.flush())

    def apply(self, entry, *, stored=True):
        """If it is not `stored` on the delta topic, only a snapshot keeps it."""
        if stored:
            self._write(records := self.store.records(entry))
            self.restored.deltas.next_offset += len(records)
        with self.clock():
            self.state.apply(entry)

    def snapshot(self, *, commits=True):
        _, deltas, writer = self.restored
        with self.clock():
            update = self._history and self._history.prepare(self.state, deltas)
            records = snapshot_records(self.restored, self.store.snapshot_topic, self.settings.stored_results)
        if commits:
            self._write(chain(update.records() if update else (), records))
            writer.committed()
            if update:
                update.committed()

    def reader(self):
        return HistoryReader(self.store.history, self.state)

    def _write(self, records):
        for record in records:
            if record is AWAIT_DELIVERY:
                self._producer.flush()
            else:
                self._producer.produce(record.topic, record.value, record.key, 0, record.on_delivery)
        self._producer.flush()

    def delete(self):
        store = self.store
        names = (store.delta_topic, store.snapshot_topic, store.history.name)
        for future in store.cluster.admin.delete_topics(list(filter(store.cluster.find, names))).values():
            future.result()
