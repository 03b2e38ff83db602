"""What history keeps, as the clock runs on and aggregators come and go. scikit-learn is the witness."""

import contextlib
import threading
from types import SimpleNamespace

import numpy as np
import orjson
import pytest
from confluent_kafka import KafkaException
from msgspec import structs

from streameval.config import Config
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.breakdowns import Breakdown
from streameval.core.windows.panes import Window
from streameval.core.windows.schedule import Span
from streameval.monitor.formats import Drop
from streameval.monitor.history import writer
from streameval.monitor.history.formats import PAGE, ROOT_KEY
from streameval.monitor.history.period import KeptPanes, about_lost_input
from streameval.monitor.history.reading import NotKept, TooLarge
from streameval.monitor.results import ResultRequests
from streameval.monitor.snapshots import MANIFEST_KEY
from streameval.outputs.tables.formats import json_lines
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.history.simulated import Simulated
from tests.replay.events import MODELS, Events, bounds
from tests.support.topics import Record, produce, read_all, wait_for

START = 20_000 * DAY


class Group(Simulated):
    """It remembers what it was sent."""

    def __init__(self, brokers, **options):
        super().__init__(brokers, START, **options)
        self.brokers, self.sent, self.rng = brokers, [], np.random.default_rng(0)

    def run(self, length_ms, late_ms=0, count=60, **how):
        """So much time passes, and the events of that time are counted, with some that are up to `late_ms` late."""
        self.now_ms += length_ms
        ages_ms = self.rng.integers(1, np.resize([length_ms, length_ms + late_ms], count))
        self.sent.append(Events.at(self.now_ms - ages_ms, seed=len(self.sent)))
        self.apply(self.counts(self.sent[-1].batch(weighted=True), **how))

    @property
    def events(self):
        return Events(*map(np.concatenate, zip(*(vars(each).values() for each in self.sent), strict=True)))

    def check(self, *spans, models=MODELS):
        """Returns the true bounds of each."""
        events, found = self.events, []
        for view in self.reader().views([Window("w", Span(*span)) for span in spans], lambda _: True):
            rows = list(map(orjson.loads, json_lines(Reporter(Plan()).rows([view]))))
            assert [row["group"]["model"] for row in rows] == [m for m in models if events.rows(m, *view.span).any()]
            for row in rows:
                events.check(row, *bounds(row), weighted=True)
            found.append(view.span)
        return found

    def served(self, from_ms, **parameters):
        """The body of /api/results."""
        replica = SimpleNamespace(
            settings=self.settings,
            history=self.reader,
            counted_until_ms=lambda _: self.now_ms,
            publisher=SimpleNamespace(sweeping=threading.Lock()),
        )
        with self.clock():
            response = ResultRequests(replica).answer([("from", format_instant(from_ms)), *parameters.items()])
        assert response.status == 200, response.parts
        return b"".join(response.parts)

    def stored(self):
        """What compaction will leave of the history topic."""
        records = {message.key(): message.value() for message in read_all(self.brokers, self.store.history.name)}
        return {key: value for key, value in records.items() if value is not None}

    def check_size(self):
        """The gauge is right, so no record is left that nothing refers to."""
        assert self.state.history.root.size == sum(len(v) for key, v in self.stored().items() if key != ROOT_KEY)

    def delete_topic(self, name):
        self.store.cluster.admin.delete_topics([name])[name].result()
        wait_for(lambda: not self.store.cluster.find(name))


@pytest.fixture
def group(brokers):
    yield (made := Group(brokers))
    made.delete()


def test_panes_widen_with_age_take_late_events_and_expire(brokers):
    group = Group(brokers, history=["70d"])
    for number, length_ms in enumerate([9 * DAY] * 9 + [DAY, HOUR, 7 * MINUTE]):
        group.run(length_ms, late_ms=60 * DAY, count=200)
        group.snapshot(commits=number % 4 != 1)
        if number % 5 == 4:
            group.take_over()
    group.run(MINUTE, late_ms=80 * DAY)  # Not in any snapshot, and partly older than history.
    now_ms, times_ms = group.now_ms, group.events.times_ms
    first_ms = (now_ms - 70 * DAY) // DAY * DAY
    for _ in range(2):
        assert group.check((first_ms, now_ms + DAY)) == [(first_ms, now_ms + DAY)]
        for age_ms, width_ms in (
            (DAY, 5 * MINUTE),
            (4 * DAY, HOUR),
            (34 * DAY, HOUR),
            (37 * DAY, DAY),
            (69 * DAY, DAY),
        ):
            time_ms = int(times_ms[times_ms > now_ms - age_ms].min())
            start_ms = time_ms // width_ms * width_ms
            assert group.check((time_ms, time_ms + 1)) == [(start_ms, start_ms + width_ms)]
        with pytest.raises(NotKept, match="history is kept from 2024-10-16T00:00:00Z on"):
            group.check((first_ms - 1, now_ms))
        group.snapshot()
        group.take_over()
    group.check_size()
    assert min(group.state.history.root.pages) == first_ms // (8 * DAY)
    assert all(len(block.storage.panes) < 100 for block in group.state.panes.blocks.values())
    with pytest.raises(TooLarge, match="over the limit"):
        next(group.reader().views([Window("w", Span(first_ms, now_ms))], lambda _: True, most_bytes=1000))
    group.delete()


def test_a_drop_takes_effect_at_once_and_then_frees_the_room(group, monkeypatch):
    group.run(20 * DAY, count=2000)
    group.snapshot()
    size = group.state.history.root.size
    group.run(HOUR)
    group.apply(Drop({"model": "a"}))
    group.check((START, group.now_ms), models=["b"])
    for events in group.sent:
        events.times_ms[events.models == 0] = 0
    group.run(HOUR, late_ms=9 * DAY, count=20)  # It starts from nothing.
    monkeypatch.setattr(writer, "_MOST_MERGED_BYTES", size // 3)
    sizes = [size]
    for _ in range(4):
        group.snapshot()
        group.take_over()
        group.check((START, group.now_ms))
        sizes.append(group.state.history.root.size)
    assert sizes[1] > sizes[2] > sizes[3] and sizes[4] < 0.8 * size
    group.check_size()


def test_a_large_day_is_rolled_up_a_little_at_a_time(group, monkeypatch):
    for name, value in (("_MOST_MERGED_BYTES", 3000), ("_LARGE_RUN_BYTES", 1000), ("_PIECE_BYTES", 500)):
        monkeypatch.setattr(writer, name, value)
    for _ in range(3):
        group.run(8 * HOUR, count=20)
        group.snapshot()
    group.run(40 * DAY, count=2)
    waiting = []
    while not waiting or waiting[-1]:
        group.snapshot()
        group.check((START + 20 * HOUR, START + 21 * HOUR))
        with group.store.history.reading() as read:
            day = PAGE.unseal(read(group.state.history.root.pages[2500].address)).days[20_000]
        waiting.append(len(day.stale))
    assert len(waiting) > 2 and {piece.span for piece in day.pieces} == {(START, START + DAY)}
    group.check_size()


def test_it_catches_up_after_an_aggregator_that_kept_none(group):
    group.run(5 * DAY)
    group.snapshot()
    group.take_over(history=["0"])
    group.run(DAY, late_ms=4 * DAY)
    group.apply(Drop({"model": "a"}))
    group.snapshot()
    group.take_over()
    group.check((START, START + 3 * DAY), (START + 3 * DAY, group.now_ms), models=["b"])


def test_it_begins_again_if_what_it_missed_is_gone(group, monkeypatch):
    group.run(5 * DAY)
    group.snapshot()
    earlier = group.stored().keys() - {ROOT_KEY}
    group.take_over(history=["0"])
    group.run(DAY, late_ms=4 * DAY)
    group.snapshot()
    group.delete_topic(group.store.delta_topic)
    group.store.create()
    group.take_over()
    with pytest.raises(NotKept, match="history lacks 60 input offsets"):
        group.reader()
    first_offsets = group.store.cluster.first_offsets
    input_ = {(*group.source.topic_ids, 0): group.offset}
    monkeypatch.setattr(
        group.store.cluster, "first_offsets", lambda p: input_ if p == set(input_) else first_offsets(p)
    )
    group.take_over(as_aggregator=True)
    with pytest.raises(NotKept, match="history is kept from"):
        group.check((START, group.now_ms))
    group.check((group.now_ms - 23 * HOUR, group.now_ms))
    group.snapshot()
    assert earlier and earlier.isdisjoint(group.stored())
    group.check_size()


def test_rebuilding_the_snapshot_doubles_nothing_and_repeats_no_drop(group):
    group.run(3 * DAY)
    group.apply(Drop({"model": "a"}))
    group.sent[0].times_ms[group.sent[0].models == 0] = 0
    group.run(3 * DAY)
    group.snapshot()
    group.run(HOUR, late_ms=5 * DAY)
    produce(group.brokers, group.store.snapshot_topic, [Record(b"damaged", key=MANIFEST_KEY)])
    group.take_over(as_aggregator=True)
    group.check((START, group.now_ms))


def test_a_drop_that_it_missed_holds_though_its_entry_is_gone(group):
    group.run(5 * DAY)
    group.snapshot()
    size = group.state.history.root.size
    group.take_over(history=["0"])
    group.apply(Drop({"model": "a"}))
    group.snapshot()
    group.delete_topic(group.store.delta_topic)
    group.store.create()
    group.take_over()
    group.check((START, group.now_ms), models=["b"])
    group.snapshot()
    assert group.state.history.root.size < size
    group.sent[0].times_ms[group.sent[0].models == 0] = 0
    group.run(HOUR)  # Its new events must outlast the next failover.
    group.snapshot()
    group.take_over()
    group.check((START, group.now_ms))


def test_late_events_of_a_counter_that_keeps_no_history_are_counted_again(group, monkeypatch):
    monkeypatch.setattr("streameval.monitor.history.state._MOST_GAPS", 1)
    group.run(9 * DAY)
    group.snapshot()
    for late_ms in (3 * DAY, 0, 3 * DAY, 0, 3 * DAY, 0):
        group.run(HOUR, late_ms=late_ms, history_ms=0)
    group.run(HOUR)
    group.snapshot()
    group.take_over()
    with pytest.raises(NotKept, match="history lacks 300 input offsets"):
        group.reader()
    gaps, events = group.state.to_recount(), vars(group.events).values()
    assert [(gap.first_offset, gap.next_offset) for gap in gaps] == [(60, 120), (180, 420)]
    for gap in gaps:
        again = Events(*(column[gap.first_offset : gap.next_offset] for column in events))
        group.apply(structs.replace(group.counts(again.batch(weighted=True)), ranges=[], recounted=[gap]))
    group.check((START, group.now_ms), (START + 7 * DAY, START + 8 * DAY))


def test_periods_before_a_loss_of_input_say_so(group, monkeypatch):
    group.run(2 * DAY)
    group.offset += 7
    group.run(DAY)
    first_offsets, input_ = group.store.cluster.first_offsets, {(*group.source.topic_ids, 0): group.offset}
    monkeypatch.setattr(
        group.store.cluster, "first_offsets", lambda p: input_ if p == set(input_) else first_offsets(p)
    )
    group.take_over(as_aggregator=True)
    group.run(DAY)
    group.snapshot()
    group.take_over()

    def remarks(from_ms):
        period = Config.of({"from_": [format_instant(from_ms)]}).period
        with contextlib.closing(KeptPanes(period, group.reader(), lambda _: True, group.now_ms)) as panes:
            return [remark for remark in panes.remarks() if "lack" in remark]

    assert remarks(START) == [
        "results before 2024-10-07T00:00:00Z can lack events: 7 input offsets were deleted before they were counted"
    ]
    assert not remarks(START + 3 * DAY)

    days = list(map(orjson.loads, group.served(START, step="1d", model="a").splitlines()))
    assert [day.get("complete_from") for day in days] == [*["2024-10-07T00:00:00Z"] * 3, None]
    assert b"Partial: input was lost, so the total is complete only from" in group.served(START, format="table")
    assert b",1,2024-10-07T00:00:00Z,\r\n" in group.served(START, format="csv")
    assert b"partial" not in group.served(START + 3 * DAY, format="csv")
    assert b'"partial":true' in group.served(START + 3 * DAY, compare="1d")


def test_a_loss_from_before_history_began_concerns_no_later_period(brokers):
    group = Group(brokers, history=["0"])
    group.run(HOUR)
    group.state.ledger.lost_records = 7
    group.snapshot()
    group.take_over(history=["70d"])
    group.run(HOUR)
    assert b'"partial":true' in group.served(START)
    assert not list(about_lost_input(group.state.ledger, group.reader().catalogue.lost_input_ms, START + HOUR))
    group.delete()


def test_a_span_that_is_widened_into_a_partial_time_has_the_columns_that_say_so(group):
    group.run(10 * MINUTE)
    group.state.ledger.breakdowns["country"] = Breakdown("country", times=[(START, START + MINUTE)])
    assert b",partial," in group.served(START + 2 * MINUTE, format="csv")
    assert b",partial," not in group.served(START + 5 * MINUTE, format="csv")


def test_a_monitor_that_runs_in_a_terminal_serves_parquet(group, monkeypatch):
    group.run(HOUR)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert group.served(START, format="parquet").startswith(b"PAR1")


def test_with_nothing_stored_it_begins_after_the_late_events_of_such_a_counter(group):
    group.run(9 * DAY)
    group.run(HOUR, late_ms=3 * DAY, history_ms=0)
    with pytest.raises(NotKept, match="history is kept from"):
        group.check((START, group.now_ms))
    group.check((group.now_ms - 23 * HOUR, group.now_ms))


def test_a_deleted_topic_is_named_and_history_begins_again(group):
    group.run(5 * DAY)
    group.snapshot()
    group.delete_topic(group.store.history.name)
    with pytest.raises(KafkaException, match="does not exist"):
        group.check((START, group.now_ms))
    group.snapshot()
    group.take_over()
    with pytest.raises(NotKept, match="history is kept from"):
        group.check((START, group.now_ms))
    group.check((group.now_ms - 23 * HOUR, group.now_ms))


def test_a_damaged_day_is_refused_by_name_and_the_others_are_served(group, monkeypatch):
    group.run(7 * DAY, count=200)
    group.snapshot()
    with group.store.history.reading() as read:
        (entry,) = group.state.history.root.pages.values()
        (piece,) = PAGE.unseal(read(entry.address)).days[20_001].pieces
    reading = type(group.store.history).reading

    @contextlib.contextmanager
    def damaging(topic, **options):
        with reading(topic, **options) as read:
            yield lambda address: read(address)[: -1 if address == piece.address else None]

    monkeypatch.setattr(type(group.store.history), "reading", damaging)
    for _ in range(2):  # As a reader finds it, and after the aggregator has, too.
        with pytest.raises(NotKept, match=r"history from 2024-10-05T.* is damaged"):
            group.check((START, group.now_ms))
        group.check((START, START + DAY), (START + 2 * DAY, group.now_ms))
        group.run(40 * DAY, late_ms=7 * DAY)
        group.snapshot()
    assert group.state.history.root.lost == [(START + DAY, START + 2 * DAY)]


def test_the_records_under_a_damaged_page_are_deleted(group, monkeypatch):
    group.run(20 * DAY, count=200)
    group.snapshot()
    damaged, reading = group.state.history.root.pages[2501].address, type(group.store.history).reading

    @contextlib.contextmanager
    def damaging(topic, **options):
        with reading(topic, **options) as read:
            yield lambda address: read(address)[: -1 if address == damaged else None]

    monkeypatch.setattr(type(group.store.history), "reading", damaging)
    group.run(HOUR, late_ms=9 * DAY)
    group.snapshot()
    assert group.state.history.root.lost == [(START + 8 * DAY, START + 16 * DAY)]
    group.check((START, START + 8 * DAY), (START + 16 * DAY, group.now_ms))
    group.check_size()
