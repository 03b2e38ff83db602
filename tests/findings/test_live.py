"""A monitor's judge on real events: where its past comes from, and what that costs."""

import threading

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from streameval import planning
from streameval.config import Config
from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.errors import Failure
from streameval.monitor.history.reading import HistoryReader
from streameval.monitor.judging import Judging, LiveJudge
from streameval.monitor.state import GroupState
from streameval.units import DAY, HOUR, MINUTE
from tests.history.simulated import Simulated

NOON = 20_000 * DAY + 12 * HOUR
OPTIONS = {"window": ["5m", "1h"], "segment": ["country"]}


def events(start_ms, end_ms, size, auc=0.9, in_br=None):
    rng = np.random.default_rng(start_ms)
    labels, countries = rng.integers(2, size=size), rng.integers(3, size=size)
    gaps = 2**0.5 * norm.ppf(np.where(countries == 0, in_br or auc, auc))
    scores = expit(rng.normal(size=size) + (labels - 0.5) * gaps).round(2)
    times_ms = np.linspace(start_ms, end_ms - 1, size).astype(int)
    return Batch(scores, labels, times_ms, segments={"country": Coded(countries, ["br", "de", "us"])})


def judged(judge, state, results, now_ms):
    views = state.panes.views(now_ms)
    judge.note(views, rows := Reporter(planning.gauge_plan(results)).rows(views))
    judge.recall(state)
    return judge.look(rows, now_ms)


class Young:
    """A state without history, as under --history 0 or --read-only."""

    def __init__(self, **options):
        self.results = Config.of(OPTIONS | options).results
        self.state = GroupState(LivePanes(planning.schedule(self.results), 100))

    def count(self, batch, now_ms):
        builder = DeltaBuilder(lambda times: self.state.panes.schedule.place(times, now_ms))
        builder.add(batch)
        self.state.panes.apply(builder.flush(), now_ms)

    def judge(self, history=lambda: None):
        return LiveJudge(self.results, planning.gauge_plan(self.results), self.state.findings, history)


@pytest.fixture
def fallen():
    monitor = Young()
    monitor.count(events(NOON - 30 * MINUTE, NOON, 18_000), NOON + 5 * MINUTE)
    monitor.count(events(NOON, NOON + 5 * MINUTE, 3000, in_br=0.65), NOON + 5 * MINUTE)
    return monitor


def test_without_history_the_panes_give_the_usual_level(fallen):
    (finding,) = judged(fallen.judge(), fallen.state, fallen.results, NOON + 5 * MINUTE).findings
    batch = events(NOON, NOON + 5 * MINUTE, 3000, in_br=0.65)
    br = batch.segments["country"].codes == 0
    assert (finding.lead.kind.name, finding.lead.series.value, finding.since_ms) == ("auc_dropped", "br", NOON)
    assert finding.lead.value == pytest.approx(roc_auc_score(batch.classes[br], batch.scores[br]))
    assert finding.lead.baseline == pytest.approx(0.9, abs=0.02)


def test_so_they_do_while_history_cannot_be_read(fallen):
    def unreadable():
        raise Failure("no answer")

    judge, views = fallen.judge(unreadable), fallen.state.panes.views(NOON + 5 * MINUTE)
    judge.note(views, rows := Reporter(planning.gauge_plan(fallen.results)).rows(views))
    with pytest.raises(Failure):
        judge.recall(fallen.state)
    assert len(judge.look(rows, NOON + 5 * MINUTE).findings) == 1


def test_a_sweep_does_not_wait_for_history(fallen):
    asked, stop, plan = threading.Event(), threading.Event(), planning.gauge_plan(fallen.results)

    def stalled():
        asked.set()
        stop.wait()

    judging, views = Judging(fallen.results, stalled, lambda _: True), fallen.state.panes.views(NOON + 5 * MINUTE)
    sweep = fallen.state, fallen.state.ledger, plan, views, Reporter(plan).rows(views), NOON + 5 * MINUTE
    (reading := threading.Thread(target=judging.run, args=(lambda: fallen.state, threading.Lock(), stop))).start()
    try:
        judging.after_sweep(*sweep)
        assert asked.wait(60)
        assert not judging.after_sweep(*sweep).findings
    finally:
        stop.set()
        reading.join()


def test_a_quiet_monitor_is_looked_at_less_but_its_silence_is_found_within_a_tenth_of_its_window():
    def first_finding(*, unchanged):
        """If `unchanged`, no sweep after the last event is said to change a number, which is the worst case."""
        monitor, last, rests = Young(window=["1m"], segment=[]), None, 0
        plan, judging = planning.gauge_plan(monitor.results), Judging(monitor.results, lambda: None, lambda _: True)
        for now_ms in (*range(NOON - 150_000, NOON + 1, 30_000), *range(NOON + 42_000, NOON + 3 * MINUTE, 4000)):
            if now_ms <= NOON:
                monitor.count(events(now_ms - 30_000, now_ms, 300), now_ms)
            rows = Reporter(plan).rows(views := monitor.state.panes.views(now_ms))
            sweep = monitor.state, monitor.state.ledger, plan, views, rows, now_ms
            judgement = judging.after_sweep(*sweep, unchanged=unchanged and now_ms > NOON)
            judging._recall(lambda: monitor.state, threading.Lock(), threading.Event())
            rests, last = rests + (now_ms > NOON and judgement is last), judgement
            if judgement.findings:
                assert len(monitor.state.findings.faults) == 1
                return judgement.findings[0].lead.kind.name, now_ms, rests
        raise AssertionError("the silence was not found")

    (kind, at_ms, rests), (_, soonest_ms, no_rests) = first_finding(unchanged=True), first_finding(unchanged=False)
    assert kind == "volume_fell" and NOON < soonest_ms <= at_ms <= soonest_ms + 6000
    assert rests > no_rests == 0


def test_short_periods_do_not_pile_up():
    monitor = Young(window=["5m"], segment=[])
    judge = monitor.judge()
    for now_ms in range(NOON, NOON + 4 * HOUR, 5 * MINUTE):
        monitor.count(events(now_ms - 5 * MINUTE, now_ms, 40), now_ms)
        judged(judge, monitor.state, monitor.results, now_ms + 30_000)
    assert 4 < len(judge._judge.past.spans) <= 4 + 13


def test_a_new_aggregator_reads_the_same_few_hours_however_long_history_is(brokers, monkeypatch):
    read, views = [], HistoryReader.views
    monkeypatch.setattr(HistoryReader, "views", lambda self, spans, *r: read.extend(spans) or views(self, spans, *r))
    monitor, now_ms = Simulated(brokers, NOON + 5 * MINUTE, **OPTIONS), NOON + 5 * MINUTE
    try:
        counts = []
        for days in ([0, 1, 2, 3, 7, 14, 21, 28, 30], [60, 200]):
            for start_ms in (NOON - day * DAY - HOUR for day in days):
                batch = events(
                    start_ms,
                    min(start_ms + 2 * HOUR, now_ms),
                    6000,
                    0.75 if 0 in days and start_ms > NOON - DAY else 0.9,
                )
                monitor.apply(monitor.counts(batch), stored=False)
            monitor.snapshot()
            monitor.take_over()
            results = monitor.settings.results
            judge = LiveJudge(results, planning.gauge_plan(results), monitor.state.findings, monitor.reader)
            (finding,) = judged(judge, monitor.state, results, now_ms).findings
            assert not finding.lead.series.segment and finding.lead.baseline == pytest.approx(0.9, abs=0.02)
            counts.append(len(read) - sum(counts))
        assert 0 < counts[0] == counts[1] <= 50
    finally:
        monitor.delete()
