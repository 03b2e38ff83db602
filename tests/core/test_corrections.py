"""Corrections under a series limit, drops and lost input, against a record of where each event was counted."""

import collections
import random
from functools import partial

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.core.windows.schedule import Schedule
from streameval.core.windows.series import Series
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor import snapshots
from streameval.monitor.formats import ENTRY, Counts, Drop, Manifest
from streameval.monitor.state import GroupState

NOW_MS, THRESHOLD = 1_800_000_000_000, 0.43218765
SCHEDULE, SOURCE = Schedule((300_000, 86_400_000)), Source({"joined": "id"}, {})


class Event(msgspec.Struct):
    model: str
    country: str
    score: float
    time_ms: int
    first_offset: int
    previous_offset: int
    class_: int = 2
    counted_in: list[Series] = []


def weight_of(event, class_):
    return (3.7 if class_ == 0 else 1.1) * event.score


def batch_of(rows):
    """From (event, class, sign, whether it is part of a correction)."""
    events = [row[0] for row in rows]

    def coded(name):
        values, codes = np.unique([getattr(event, name) for event in events], return_inverse=True)
        return {name: Coded(codes, values.tolist())}

    return Batch(
        np.array([event.score for event in events]),
        np.array([row[1] for row in rows], np.uint8),
        np.array([event.time_ms for event in events]),
        np.array([weight_of(event, class_) for event, class_, *_ in rows]),
        np.array([row[2] for row in rows], np.int8),
        coded("model"),
        coded("country"),
        np.array([(0, e.first_offset, e.previous_offset) if corrects else (-1, -1, -1) for e, *_, corrects in rows]),
    )


def restored(state):
    state.panes.advance(NOW_MS)
    writer, panes = snapshots.SnapshotWriter(), LivePanes(SCHEDULE, state.panes.index.limit)
    records = dict(writer.changes(Manifest(NOW_MS, "", 0, state.ledger, {}, writer.capture(state.panes))))
    manifest = snapshots.manifest_in(records)
    snapshots.restore(manifest, records, panes)
    return GroupState(panes, manifest.ledger)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([6, 12, 100]))
def test_each_series_holds_the_latest_class_of_exactly_the_events_that_it_counted(seed, limit):
    rng, state, events, offset = random.Random(seed), GroupState(LivePanes(SCHEDULE, limit)), [], 0
    for _ in range(25):
        first_offset, rows, new = offset, [], []
        lost = rng.random() < 0.1
        for _ in range(rng.randint(1, 12)):
            if lost or not events or rng.random() < 0.5:
                names, age_ms = (rng.choice("aaaabbcd"), rng.choice("xxxxyyz")), rng.choice([0, 9_000_000])
                score = rng.choice([0.9, 0.43218, 0.43219])
                new.append(event := Event(*names, score, NOW_MS - age_ms, offset, offset))
                events.append(event)
                rows.append((event, event.class_, 1, False))
            else:
                event = rng.choice(events)
                class_ = rng.choice([c for c in (0, 1) if c != event.class_])
                rows += [(event, class_, 1, True), (event, event.class_, -1, True)]
                event.class_ = class_
            offset += 1
        if lost:
            continue
        counter = DeltaBuilder(partial(SCHEDULE.place, now_ms=NOW_MS), [THRESHOLD])
        counter.add(batch_of(rows))
        counts = Counts(SOURCE, [Range("joined", 0, first_offset, offset)], NOW_MS).holding(counter.flush())
        state.apply(ENTRY.unseal(ENTRY.seal(counts)))
        stored = set(state.panes.index.names.values())
        for event in new:
            value = Series((("model", event.model),), "country", event.country)
            if value.total in stored:
                event.counted_in = [value.total, value if value in stored else value.overflow]
        if rng.random() < 0.15:
            drop = Drop({"model": rng.choice("ab")}, rng.choice([[], ["country"]]))
            state.apply(drop)
            for event in events:
                event.counted_in = [series for series in event.counted_in if not drop.test()(series)]
        if rng.random() < 0.2:
            state = restored(state)

    rows = Reporter(Plan(lambda _: [THRESHOLD])).rows(list(state.panes.views(NOW_MS)))
    assert {row.series for row in rows} == {series for event in events for series in event.counted_in}
    for row in rows:
        held = [e for e in events if row.series in e.counted_in and (not row.span or e.time_ms >= row.span.start_ms)]
        classes = collections.Counter(event.class_ for event in held)
        assert [row.values[name] for name in ("negatives", "positives", "unlabelled")] == [classes[c] for c in range(3)]
        for cell, class_ in (("fp", 0), ("tp", 1)):
            flagged = sum(weight_of(e, class_) for e in held if e.class_ == class_ and e.score >= THRESHOLD)
            assert row.thresholds[0][cell] == approx(flagged, abs=1e-9)
