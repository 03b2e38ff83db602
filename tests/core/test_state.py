"""The live state on a simulated clock, against a filter over the raw events."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows import live
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.core.windows.schedule import Schedule
from streameval.core.windows.series import Series
from streameval.units import DAY, HOUR, MINUTE, SECOND, parse_duration

START = 1_800_000_000_000
DEFAULT = Schedule((5 * MINUTE, HOUR, DAY))


def coded(values):
    distinct, codes = np.unique(values, return_inverse=True)
    return Coded(codes, distinct.tolist())


def feed(state, now_ms, times_ms, scores=0.5, labels=1, models="m", countries=None, weights=None):
    times_ms, scores, labels, models = np.broadcast_arrays(np.atleast_1d(times_ms), scores, labels, models)
    counter = DeltaBuilder(partial(state.schedule.place, now_ms=now_ms))
    segments = {} if countries is None else {"country": coded(countries)}
    counter.add(Batch(scores.astype(float), labels, times_ms, weights, by={"model": coded(models)}, segments=segments))
    state.apply(counter.flush(), now_ms)


def rows(state, now_ms, plan=None, **options):
    return Reporter(plan or Plan(names={"mean_score"})).rows(list(state.views(now_ms, **options)))


def positives(state, now_ms, **options):
    return {row.window: row.values["positives"] for row in rows(state, now_ms, **options)}


@settings(max_examples=15)
@given(
    st.integers(0, 2**32),
    st.sets(st.sampled_from([2 * SECOND, 45 * SECOND, 5 * MINUTE, 7 * MINUTE, HOUR, DAY, 12 * DAY]), min_size=1),
    st.sampled_from([0, 0, 3 * SECOND, 2 * HOUR]),
    st.booleans(),
)
def test_every_window_holds_exactly_the_events_within_its_bounds(seed, lengths, delay_ms, weighted):
    rng, state, now_ms = np.random.default_rng(seed), LivePanes(Schedule(tuple(lengths), delay_ms), 100), START
    events = np.empty((0, 5))
    for _ in range(12):
        ages = np.exp(rng.uniform(0, 21, 40)) * rng.choice([1, 1, 1, -0.002], 40) + delay_ms * rng.integers(2)
        weights = rng.uniform(0, 9, 40) if weighted else np.ones(40)
        new = [now_ms - ages.astype(int), rng.random(40), rng.integers(2, size=40), rng.integers(20, size=40), weights]
        feed(state, now_ms, *new[:3], countries=new[3].astype(str), weights=weights if weighted else None)
        events = np.vstack([events, np.transpose(new)])
        now_ms += int(np.exp(rng.uniform(0, 19)))
        found = rows(state, now_ms)
        assert len({row.window for row in found}) == len(lengths) + 1
        for row in found:
            times, scores, labels, countries, weights = events.T
            inside = np.ones(len(times), bool)
            if row.span:
                length, moment_ms = parse_duration(row.window), now_ms - delay_ms
                assert length <= moment_ms - row.span.start_ms <= 1.1 * length
                assert -SECOND <= moment_ms - row.span.end_ms <= min(length, max(delay_ms, SECOND)) / 10 + SECOND
                inside = (row.span.start_ms <= times) & (times < row.span.end_ms)
            if row.series.segment:
                inside &= countries == int(row.series.value)
            assert (row.values["positives"], row.values["negatives"]) == (sum(labels[inside]), sum(1 - labels[inside]))
            assert row.thresholds[0]["tp"] == approx(weights[inside & (labels == 1) & (scores >= 0.5)].sum(), abs=1e-9)
            mean = approx(np.average(scores[inside], weights=weights[inside])) if inside.any() else None
            assert row.values["mean_score"] == mean


def test_an_idle_stream_drains_its_windows_and_at_last_leaves_the_gauges():
    state = LivePanes(DEFAULT, 10)
    feed(state, START, [START, START - 1])
    assert positives(state, START) == {"5m": 2, "1h": 2, "24h": 2, "all": 2}
    assert positives(state, START + 26 * HOUR, retired=False) == {"5m": 0, "1h": 0, "24h": 0, "all": 2}
    assert positives(state, START + 3 * DAY, retired=False) == {}
    assert positives(state, START + 3 * DAY)["all"] == 2


def test_panes_and_chunks_level_off():
    state, sizes = LivePanes(DEFAULT, 10), []
    for step in range(600):
        now_ms = START + step * 17 * MINUTE
        feed(state, now_ms, now_ms - np.array([0, MINUTE, 2 * HOUR, 9 * DAY]))
        state.advance(now_ms)
        sizes.append(sum(map(len, state.blocks[0].storage.panes.values())))
    assert max(sizes[300:]) <= max(sizes[100:300]) + 3 < 70
    assert positives(state, now_ms)["all"] == 2400


def test_panes_from_a_clock_that_stays_far_ahead_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(live, "_MANY_PANES", 100)
    state = LivePanes(DEFAULT, 10)
    feed(state, START, [START, START + HOUR, *(START + 365 * DAY + SECOND * np.arange(200))])
    assert positives(state, START) == {"5m": 1, "1h": 1, "24h": 1, "all": 202}
    assert len(state.blocks[0].storage.panes) == 3 and positives(state, START + HOUR)["5m"] == 1


def test_a_window_that_kept_panes_cannot_resolve_is_withheld_until_they_can():
    state = LivePanes(DEFAULT, 10)
    feed(state, START, START - np.array([0, 2 * DAY, 20 * DAY]))
    state.advance(START)
    state.schedule = Schedule((HOUR, 7 * DAY))
    assert positives(state, START) == {"1h": 1, "all": 3}
    assert positives(state, START + 5 * DAY + 2 * HOUR) == {"1h": 0, "7d": 1, "all": 3}


def test_a_clock_that_steps_back_gives_no_wrong_count():
    state = LivePanes(DEFAULT, 10)
    feed(state, START, START - np.arange(0, 2 * HOUR, SECOND))
    state.advance(START)
    for row in rows(state, START - 4 * MINUTE - 7 * SECOND):
        assert row.values["positives"] == ((row.span.end_ms - row.span.start_ms) // SECOND if row.span else 7200)


def test_a_huge_score_leaves_no_trace_in_a_window_that_it_has_left():
    state = LivePanes(DEFAULT, 10)
    feed(state, START, START, scores=9e8)
    state.advance(START)
    feed(state, START + 4 * MINUTE, START + 4 * MINUTE, scores=1e-9)
    state.advance(START + 4 * MINUTE)
    assert rows(state, START + 7 * MINUTE)[0].values["mean_score"] == 1e-9


def test_past_the_limit_segment_values_overflow_and_new_groups_are_rejected():
    state = LivePanes(DEFAULT, 40)
    feed(state, START, [START] * 100, countries=np.arange(100).astype(str))
    feed(state, START, [START] * 7, models=list("abcdefg"), countries=["x"] * 7)
    found = [row for row in rows(state, START) if row.window == "all"]
    totals = {row.series.model[0][1]: row.values["positives"] for row in found if not row.series.segment}
    assert len(found) == 40 and totals == {"a": 1, "b": 1, "m": 100}
    assert sum(row.values["positives"] for row in found if row.series.segment) == 102
    assert state.rejected == {"too_many_series": 5}


def test_a_dropped_group_frees_its_place_and_leaves_the_others():
    state = LivePanes(DEFAULT, 2)
    feed(state, START, [START] * 3, models=list("aab"))
    state.advance(START)
    feed(state, START, START, models="a")
    state.drop(lambda series: series.matches({"model": "a"}), {})
    feed(state, START, START, models="c")
    assert {(row.series.model[0][1], row.values["positives"]) for row in rows(state, START)} == {("b", 1), ("c", 1)}


@pytest.mark.parametrize("delay_ms", [0, HOUR])
def test_drift_stays_live_under_a_delay(delay_ms):
    state = LivePanes(Schedule((5 * MINUTE, DAY), delay_ms), 10, with_drift=True)
    feed(state, START, [START - 2 * HOUR] * 999, scores=0.1)
    feed(state, START, START, scores=0.9, labels=2)
    row = rows(state, START, Plan(reference="24h"))[0]
    assert (row.series, row.window) == (Series((("model", "m"),)), "5m")
    assert (row.values["unlabelled"], row.values["drift_events"]) == (0 if delay_ms else 1, 1)
    assert row.values["score_ks"] >= 0.999
