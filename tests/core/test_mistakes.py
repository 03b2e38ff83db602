"""Mistakes through batches, deltas, roll-up, corrections and snapshots, against a sort of all the events."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streameval.core.histogram.codec import compress, decompress, pack, unpack_checked
from streameval.core.histogram.mistakes import KEPT, SHOWN
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.errors import Unreadable
from streameval.kafka.ranges import Range
from streameval.monitor.formats import ENTRY, Counts
from streameval.monitor.state import GroupState
from tests.core.test_corrections import NOW_MS, SCHEDULE, SOURCE, Event, batch_of, restored


class Group:
    def __init__(self):
        self.state, self.events, self.looked_up = GroupState(LivePanes(SCHEDULE, 100)), [], 0
        self.counter = DeltaBuilder(partial(SCHEDULE.place, now_ms=NOW_MS - 7_200_000), fold_size=150)
        self.first_offset = self.offset = 0
        self.rows = []

    def add(self, score, class_, model="a", age_ms=0):
        self.events.append(event := Event(model, "x", score, NOW_MS - age_ms, self.offset, self.offset, class_))
        self.rows.append((event, class_, 1, False))
        self.offset += 1
        return event

    def correct(self, event, class_):
        self.rows += [(event, class_, 1, True), (event, event.class_, -1, True)]
        event.class_ = class_
        self.offset += 1

    def end_batch(self):
        offsets = np.array([row[0].first_offset for row in self.rows])

        def locate(origins):
            self.looked_up += len(origins)
            return np.column_stack([0 * origins, offsets[origins]]), [f"id{n}" for n in offsets[origins]]

        if self.rows:
            self.counter.add(replace(batch_of(self.rows), origins=np.arange(len(offsets)), locate=locate))
        self.rows = []

    def flush(self, lost=False):
        self.end_batch()
        counts = Counts(SOURCE, [Range("joined", 0, self.first_offset, self.offset)], NOW_MS)
        counts, self.first_offset = counts.holding(self.counter.flush()), self.offset
        if not lost:
            self.state.apply(ENTRY.unseal(ENTRY.seal(counts)))
            self.state.panes.advance(NOW_MS)

    def lists(self, uncounted=()):
        """For each window, model and class: what is shown, and the full list."""
        self.state.panes.lists_mistakes = True
        for view in self.state.panes.views(NOW_MS):
            held = [e for e in self.events if e.first_offset not in uncounted]
            held = [e for e in held if not view.span or e.time_ms >= view.span.start_ms]
            assert not any(series.segment for series in view.mistakes)
            for series in (series for series in view.histograms if not series.segment):
                shown = view.mistakes[series].worst() if series in view.mistakes else []
                for class_, sign in enumerate((-1, 1)):
                    own = [e for e in held if e.class_ == class_ and e.model == series.model[0][1]]
                    own.sort(key=lambda e, sign=sign: (sign * e.score, e.time_ms, e.first_offset))
                    full = [(class_, e.score, e.time_ms, 0, e.first_offset, f"id{e.first_offset}") for e in own]
                    yield [mistake for mistake in shown if mistake.class_ == class_], full


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.05, 0.5]), st.sampled_from([1, 3, 12]))
def test_what_is_shown_is_the_beginning_of_the_full_list(seed, corrected, digits):
    rng, group, uncounted = random.Random(seed), Group(), set()
    for _ in range(8):
        lost, first_offset = corrected and rng.random() < 0.15, group.offset
        for _ in range(rng.choice([3, 60, 400])):
            if group.events and not lost and rng.random() < corrected:
                event = rng.choice(group.events)
                if not any(offset > event.first_offset for offset in uncounted) or event.first_offset in uncounted:
                    group.correct(event, rng.choice([c for c in range(3) if c != event.class_]))
            else:
                score = rng.choice([0.0, 1e-300, 1 + 1e-12]) if rng.random() < 0.01 else round(rng.random(), digits)
                group.add(score, rng.randrange(3), rng.choice("aaab"), rng.choice([0, 0, 2000, 3_000_000]))
            if rng.random() < 0.01:
                group.end_batch()
        group.flush(lost)
        uncounted.update(range(first_offset, group.offset) if lost else ())
        if rng.random() < 0.3:
            group.state = restored(group.state)
    for shown, full in group.lists(uncounted):
        assert shown == full[: len(shown) if corrected > 0.1 else SHOWN]


def test_few_events_are_looked_up_and_corrected_ones_give_way_to_the_next():
    group = Group()
    events = [group.add(n / 5000, n % 2) for n in range(5000)]
    group.flush()
    assert group.looked_up == 2 * (KEPT + 1)
    for event in events[-2::-2][: KEPT - SHOWN]:
        group.correct(event, 1)
    group.flush()
    assert all(shown == full[:SHOWN] for shown, full in group.lists())


def test_corrections_that_cancel_each_others_cells_still_change_the_lists():
    group = Group()
    one, other = group.add(0.5, 0), group.add(0.5, 1)
    group.flush()
    group.correct(one, 1), group.correct(other, 0)
    group.flush()
    assert all(shown == full for shown, full in group.lists())


def test_damaged_mistakes_are_refused():
    group = Group()
    group.add(0.5, 0), group.end_batch()
    (cells,) = group.counter.flush().panes.values()
    with pytest.raises(Unreadable, match="mistakes are cut short"):
        unpack_checked(compress(bytes(decompress(pack(cells)))[:-9]), 2)
    cells.mistakes.table[0] = 7
    with pytest.raises(Unreadable, match="mistakes are not valid"):
        unpack_checked(pack(cells), 2)
