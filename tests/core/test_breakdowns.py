"""Segments that come and go, between replicas that disagree, against a record of every event and correction."""

import collections
import json
import random
from dataclasses import replace
from functools import partial

import pytest
from confluent_kafka import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from streameval.config import Config
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.breakdowns import Breakdown
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.core.windows.panes import Window
from streameval.core.windows.schedule import EVER, NEVER, Span
from streameval.errors import UsageError
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor import breakdowns
from streameval.monitor.formats import ENTRY, Counts, Drop
from streameval.monitor.intake import Intake
from streameval.monitor.state import GroupState
from tests.core.test_corrections import NOW_MS, SCHEDULE, Event, batch_of, restored

HOUR_MS = 3_600_000
START_MS = NOW_MS - 20 * HOUR_MS
CLASSES = ("negatives", "positives", "unlabelled")


class Group:
    def __init__(self, founded_with):
        self.source = Source({"joined": "id"}, {"segment": founded_with} if founded_with else {})
        self.state, self.offset = GroupState(LivePanes(SCHEDULE, 100)), 0

    def event(self, hour, country="x"):
        return Event("a", country, 0.9, START_MS + hour * HOUR_MS, self.offset, self.offset)

    def count(self, segments, rows):
        """One record, counted by a replica with these segments."""
        batch, counter = batch_of(rows), DeltaBuilder(partial(SCHEDULE.place, now_ms=NOW_MS))
        counter.add(batch if segments else replace(batch, segments={}))
        counts = Counts(self.source, [Range("joined", 0, self.offset, self.offset + 1)], NOW_MS, segments=segments)
        self.state.apply(ENTRY.unseal(ENTRY.seal(counts.holding(counter.flush()))))
        self.offset += 1

    def add(self, segments, hour, country="x"):
        self.count(segments, [(event := self.event(hour, country), event.class_, 1, False)])
        return event

    def rows(self, first_hour, end_hour):
        panes, window = self.state.panes, Window("w", hours(first_hour, end_hour))
        panes.move([window])
        return Reporter(Plan()).rows([panes.view(window, list(panes.index.names))])

    def complete(self, first_hour, end_hour):
        (found,) = {row.complete for row in self.rows(first_hour, end_hour) if row.series.segment}
        return found


def hours(first, end):
    return Span(START_MS + first * HOUR_MS, START_MS + end * HOUR_MS)


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_a_row_is_exact_or_marked_and_no_correction_takes_what_was_never_there(seed):
    rng, events, in_breakdown = random.Random(seed), [], {}
    group, segments = Group(rng.choice([[], ["country"]])), rng.choice([[], ["country"]])
    for step in range(36):
        if rng.random() < 0.2:
            segments = [] if segments else ["country"]
        if not events or rng.random() < 0.5:
            events.append(event := group.add(segments, max(step // 2 - rng.choice([0, 0, 0, 3]), 0), rng.choice("xy")))
            if segments:
                in_breakdown[event.first_offset] = {event.class_}
        else:
            event = rng.choice(events[-4:])
            class_ = rng.choice([c for c in (0, 1) if c != event.class_])
            group.count(segments, [(event, class_, 1, True), (event, event.class_, -1, True)])
            event.class_, event.previous_offset = class_, group.offset - 1
        if rng.random() < 0.1:
            group.state = restored(group.state)

    for first, end in [(0, 18), *((hour, hour + 1) for hour in range(18))]:
        for row in group.rows(first, end):
            held = [e for e in events if row.span[0] <= e.time_ms < row.span[1] and row.series.value in ("", e.country)]
            found = [row.values[name] for name in CLASSES]
            if row.complete is None:
                assert found == [collections.Counter(e.class_ for e in held)[class_] for class_ in range(3)]
            else:  # A cell below zero would be left out, and so show here as an event too many.
                assert sum(found) == sum(e.first_offset in in_breakdown for e in held)
                assert not row.complete.covers(row.span)


def test_adding_removing_and_adding_again_say_when_the_breakdown_is_complete():
    group = Group([])
    for hour in range(6):
        group.add(["country"] if hour >= 2 else [], hour)
    assert group.complete(0, 6) == group.complete(0, 1) == Span(hours(2, 3).start_ms, EVER.end_ms)
    assert group.complete(2, 6) is None
    assert breakdowns.current_options(group.state.ledger) == ["country"]

    group.add([], 6), group.add([], 8)
    assert group.complete(0, 9) == group.complete(8, 9) == hours(2, 6)
    assert group.complete(2, 6) is None
    assert breakdowns.current_options(group.state.ledger) == []

    group.add(["country"], 9)
    assert group.complete(0, 10) == Span(hours(9, 10).start_ms, EVER.end_ms)
    assert (group.complete(3, 7), group.complete(9, 10)) == (hours(2, 6), None)


def test_events_that_a_join_read_without_the_segment_make_it_partial_and_are_not_missing():
    settings = Config.of({"brokers": ["b"], "topic": ["joined"], "segment": ["country"]}).monitor
    group, counter = Group([]), Intake(settings, reads_join=True)

    def count(*events):
        values = [{"score": 0.9, "label": 1, "timestamp": START_MS + hour * HOUR_MS, **more} for hour, more in events]
        first, group.offset = group.offset, group.offset + len(values)
        counter.take([
            Message("joined", 0, offset, value=json.dumps(value).encode(), timestamp=(1, NOW_MS))
            for offset, value in enumerate(values, first)
        ])  # fmt: skip
        group.state.apply(counter.flush(group.source, [Range("joined", 0, first, group.offset)]))

    correction = {"streameval": {"replaces": "unlabelled", "first_offset": 0}}
    count((1, {"label": None}), (1, {"country": "de", "label": None}))
    count((2, {"country": "de"}))
    count((3, {}), (1, {"country": "de", "streameval": {"replaces": "unlabelled", "first_offset": 1}}))
    count((5, {"country": "de"}), (5, {"country": "(missing)"}), (1, correction))
    assert {row.series.value: row.values["positives"] for row in group.rows(0, 9)} == {"": 6, "de": 2, "(missing)": 1}
    assert group.complete(0, 9) and group.complete(5, 9) is None


def test_a_comparison_with_a_partial_span_is_partial():
    group = Group([])
    group.add([], 0), group.add(["country"], 0), group.add(["country"], 1)
    panes, (before, now) = group.state.panes, (Window("w", hours(n, n + 1)) for n in range(2))
    earlier, view = (panes.move([window]) and panes.view(window, list(panes.index.names)) for window in (before, now))
    assert [bool(row.complete) for row in Reporter(Plan()).rows([view._replace(earlier=earlier)])] == [False, True]


def test_a_breakdown_that_is_dropped_begins_again():
    group = Group(["country"])
    group.add(["country"], 0)
    group.state.apply(Drop({}, ["country"]))
    group.add(["country"], 1)
    assert (group.complete(0, 2), group.complete(1, 2)) == (Span(hours(1, 2).start_ms, EVER.end_ms), None)


def test_one_name_never_holds_two_fields():
    group = Group(["country"])
    group.add(["country"], 0), group.add([], 1)
    with pytest.raises(UsageError, match="breakdown country is of the field country, not billing"):
        breakdowns.require_same_fields(group.state.ledger, ["country=billing"])
    group.add(["country=billing"], 2)
    assert group.state.ledger.skipped == {"foreign": 1}


def test_what_a_breakdown_lacks_is_bounded_and_only_grows():
    breakdown = Breakdown("country", removed=True)
    breakdown.lack_times((n * n, n * n + 1) for n in range(1000))
    assert len(breakdown.times) == 200
    assert all(breakdown.complete_in(Span(n * n, n * n + 1)) for n in range(0, 1000, 37))
    breakdown.lack_times([EVER])
    assert breakdown.complete_in(Span(0, 1)) == NEVER
