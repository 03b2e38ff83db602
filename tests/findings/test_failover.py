"""A finding goes on through a failover, under its name and from its level."""

import pytest

from streameval import planning
from streameval.monitor.judging import LiveJudge
from streameval.units import MINUTE
from tests.findings.scripted import HOUR, NOON, Scripted, fault
from tests.findings.test_live import NOON as NOON_MS
from tests.findings.test_live import OPTIONS, events, judged
from tests.history.simulated import Simulated


def young(*scripts):
    """Its fault is most of its past."""
    return Scripted(*scripts, born=NOON - 20).run(5).run(2, every=2).run(3, every=3).run(35)


def names(monitor):
    return [(found.lead[:3], round(found.lead.baseline, 3), found.since_ms) for found in monitor.judge.findings]


@pytest.mark.parametrize(
    "script",
    [
        fault(auc=0.8, difference=-0.1),
        fault(where="de", auc=0.7),
        fault(recall=0.3),
        fault(where="br", rate=0),
        fault(where="de", auc=0.7, wait=3, early={"coverage": 0.5}),
    ],
)
def test_an_outage_that_is_most_of_the_past_does_not_become_usual(script):
    first = young(script)
    second = first.taken_over()
    assert names(second) == names(first) != []
    assert names(second.run(20)) == names(first) and len(second.seen) == 1


def test_it_ends_with_its_fault_and_does_not_come_back():
    second = young(fault(until=NOON + 50, auc=0.7)).taken_over().run(5)
    assert second.found and not second.run(15).found
    assert not second.taken_over().run(15).seen


def test_a_fault_that_was_mended_while_nobody_looked_ends_at_the_first_look():
    assert not young(fault(until=NOON + HOUR, auc=0.7)).taken_over(after=30).run(5).found


def test_an_outage_that_has_ended_is_still_left_out():
    first = young(fault(until=NOON + 35, auc=0.7), fault(NOON + 50, auc=0.7))
    assert not first.found
    assert first.taken_over().run(15).found == [("auc_dropped", "")]


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ({"limits": ["auc_dropped=off"]}, []),
        ({"limits": ["auc_dropped=0.2"]}, []),
        ({"limits": ["auc_dropped=0.05"]}, [("auc_dropped", "5m")]),
        ({"windows": (10, HOUR)}, [("auc_dropped", "10m")]),
    ],
)
def test_under_other_options_it_is_judged_afresh(options, found):
    second = young(fault(auc=0.8)).taken_over(**options)
    assert not second.found
    assert [(each.lead.kind.name, each.lead.window) for each in second.run(5).judge.findings] == found


def test_another_models_limit_leaves_it_alone():
    assert young(fault(auc=0.8)).taken_over(limits=["model=other:auc_dropped=off"]).found


def test_the_snapshot_carries_it(brokers):
    monitor = Simulated(brokers, NOON_MS + 5 * MINUTE, **OPTIONS)

    def findings():
        results, state = monitor.settings.results, monitor.state
        judge = LiveJudge(results, planning.gauge_plan(results), state.findings, monitor.reader)
        found, state.findings = judged(judge, state, results, monitor.now_ms).findings, judge.stored()
        return [(each.lead[:3], each.since_ms) for each in found]

    try:
        monitor.apply(monitor.counts(events(NOON_MS - 15 * MINUTE, NOON_MS, 9000)), stored=False)
        monitor.apply(monitor.counts(events(NOON_MS, monitor.now_ms, 3000, in_br=0.7)), stored=False)
        (before,) = findings()
        start_ms, monitor.now_ms = monitor.now_ms, NOON_MS + 80 * MINUTE
        monitor.apply(monitor.counts(events(start_ms, monitor.now_ms, 45_000, in_br=0.7)), stored=False)
        monitor.snapshot()
        monitor.take_over()
        assert findings() == [before]
    finally:
        monitor.delete()
