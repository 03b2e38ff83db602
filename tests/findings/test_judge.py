"""What is a finding and what is not, in scripted weeks."""

import numpy as np
import pytest

from streameval.units import MINUTE
from tests.findings.scripted import DAY, HOUR, MODEL, NOON, Scripted, fault


def version(number):
    return (*MODEL, ("version", str(number)))


@pytest.mark.parametrize(
    ("change", "where", "kind", "baseline", "value"),
    [
        ({"auc": 0.84}, None, "auc_dropped", 0.9, 0.84),
        ({"auc": 0.51, "recall": 0.05, "ratio": 0.2}, "br", "auc_dropped", 0.9, 0.51),
        ({"auc": 0.6, "recall": 0.1}, "us", "auc_dropped", 0.9, 0.6),
        ({"recall": 0.4}, None, "recall_dropped", 0.6, 0.4),
        ({"ratio": 2}, "de", "miscalibrated", 1, 2),
        ({"ratio": 0.5}, None, "miscalibrated", 1, 0.5),
        ({"rate": 0}, None, "volume_fell", 200, 0),
        ({"rate": 0}, "br", "volume_fell", 10, 0),
        ({"coverage": 0.3}, None, "label_coverage_fell", 1, 0.3),
        ({"base_rate": 0}, None, "auc_missing", 20, 0),
        ({"psi": 0.6}, None, "score_drift", 0, 0.6),
        ({"difference": -0.05}, None, "behind_champion", 0.95, 0.9),
        ({"estimate": 0.8}, None, "estimated_auc_dropped", 0.9, 0.8),
    ],
)
def test_one_fault_is_one_finding_that_says_where_and_from_what_to_what(change, where, kind, baseline, value):
    monitor = Scripted(fault(0, estimate=0.9), fault(where=where, **change))
    monitor.run(5, every=1 if "rate" in change else 5).run(55)
    (finding,) = monitor.seen.values()
    assert monitor.found == [(kind, where or "")]
    assert (finding.lead.baseline, finding.lead.value) == pytest.approx((baseline, value))
    assert finding.since_ms == NOON * MINUTE


def test_a_finding_ends_with_its_fault_though_longer_windows_still_hold_it():
    monitor = Scripted(fault(until=NOON + 40, where="de", auc=0.5)).run(40)
    assert monitor.found == [("auc_dropped", "de")]
    assert not monitor.run(15).found
    assert len(monitor.run(60).seen) == 1


def test_two_faults_are_two_findings_and_the_wider_comes_first():
    monitor = Scripted(fault(where="br", auc=0.5), fault(NOON + 30, where="de", auc=0.7)).run(45)
    assert monitor.found == [("auc_dropped", "de"), ("auc_dropped", "br")]


def test_a_fault_that_has_ended_does_not_hide_one_that_only_a_long_window_shows():
    monitor = Scripted(
        fault(0, rate=20), fault(until=NOON + 10, where="us", rate=0), fault(NOON + 30, where="br", auc=0.5)
    )
    assert monitor.run(10, every=1).found == [("volume_fell", "us")] and not monitor.run(20).found
    assert monitor.run(35).found == [("auc_dropped", "br")]


def test_a_mild_finding_hides_no_worse_fault():
    monitor = Scripted(fault(recall=0.5), fault(NOON + 40, where="br", auc=0.5)).run(50)
    assert monitor.found == [("auc_dropped", "br"), ("recall_dropped", "")]


def test_only_the_first_weekend_is_taken_for_a_fault():
    monitor = Scripted(lambda minute, _: {"auc": 0.8} if minute // DAY % 7 >= 5 else {}, born=28 * DAY)
    assert len(monitor.run(13 * DAY, every=12 * HOUR).seen) == 1


@pytest.mark.parametrize("weeks", [1, 2])
def test_a_monday_is_not_judged_by_a_week_of_which_history_has_only_the_monday(weeks):
    def weekends(minute, _):
        return {"recall": 0.53} if minute // DAY % 7 >= 5 else {}

    assert not Scripted(weekends, now=weeks * 7 * DAY + 3 * HOUR, windows=(5, DAY), warm=0).run(5).seen


def test_a_segment_is_not_blamed_for_what_may_be_chance():
    scripts = fault(0, rate=25), fault(auc=0.87), fault(where="us", auc=0.83)
    assert Scripted(*scripts).run(10).found == [("auc_dropped", "")]


def test_a_warning_turns_critical_and_stays_one_finding():
    monitor = Scripted(fault(psi=0.6), fault(NOON + 20, auc=0.7)).run(15)
    assert monitor.found == [("score_drift", "")]
    assert monitor.run(15).found == [("auc_dropped", "")]


def test_a_fall_that_does_not_matter_or_may_be_chance_is_none():
    assert not Scripted(fault(0, rate=50_000), fault(auc=0.875)).run(70).seen
    assert not Scripted(fault(0, rate=1), fault(auc=0.8)).run(10).seen


def test_a_floor_needs_no_past():
    assert Scripted(fault(0, auc=0.5), born=NOON - 5, warm=0).run(5).found == [("auc_low", "")]


def test_limits_are_for_all_models_or_for_one():
    def found(*limits):
        return Scripted(fault(auc=0.84), limits=limits).run(15).found

    assert not found("auc_dropped=0.1") and not found("model=fraud:auc_dropped=off")
    assert found("model=other:auc_dropped=0.1") == found("model=fraud:auc_dropped=0.02", "auc_dropped=0.1") != []
    assert found("auc_dropped=off", "model=fraud:auc_low=0.88") == [("auc_low", "")]


def test_nights_and_weekends_are_usual_but_their_level_at_noon_is_not():
    def rhythm(minute, _):
        return {"auc": 0.8, "rate": 30} if minute % DAY >= 22 * HOUR or minute // DAY % 7 >= 5 else {}

    assert not Scripted(rhythm, now=29 * DAY + 22 * HOUR).run(70).seen
    assert not Scripted(rhythm, now=33 * DAY + 12 * HOUR).run(20).seen
    assert Scripted(rhythm, fault(auc=0.8)).run(15).found == [("auc_dropped", "")]


def test_labels_still_to_come_are_no_fault_and_hide_none():
    late = fault(0, wait=3, early={"coverage": 0.2, "auc": 0.5, "base_rate": 0.3})
    monitor = Scripted(late, fault(NOON + 20, where="de", auc=0.5)).run(20)
    assert not monitor.seen
    assert monitor.run(10).found == [("auc_dropped", "de")]


@pytest.mark.parametrize(
    ("name", "start", "end", "kind"), [("auc", 0.9, 0.8, "auc_dropped"), ("rate", 200, 20, "volume_fell")]
)
def test_a_slow_decline_is_found_though_the_short_window_follows_it(name, start, end, kind):
    def decline(minute, _):
        return {name: np.interp(minute, [NOON, NOON + HOUR], [start, end]), "wait": 3, "early": {"coverage": 0.7}}

    assert Scripted(decline).run(100).found == [(kind, "")]


def test_a_partial_breakdown_is_not_judged():
    assert not Scripted(fault(partial="country"), fault(where="br", rate=0)).run(20).seen


@pytest.mark.parametrize(("auc", "found"), [(0.9, []), (0.8, [("auc_dropped", "")])])
def test_a_new_version_starts_from_its_predecessors_level(auc, found):
    monitor = Scripted(fault(0, model=version(1)), fault(model=version(2), auc=auc)).run(20)
    assert monitor.found == found
    assert all(each.lead.series.model == version(2) for each in monitor.seen.values())


def test_a_rollback_ends_the_finding():
    monitor = Scripted(fault(0, model=version(1)), fault(until=NOON + 20, model=version(2), auc=0.6)).run(20)
    assert monitor.found and not monitor.run(20).found and len(monitor.seen) == 1


@pytest.mark.parametrize("born", [0, NOON - 2 * HOUR])
def test_an_outage_does_not_become_usual(born):
    monitor = Scripted(fault(auc=0.8), born=born).run(10).run(9 * DAY, every=DAY)
    (finding,) = monitor.seen.values()
    assert monitor.found and (finding.lead.baseline, finding.since_ms) == pytest.approx((0.9, NOON * MINUTE))


def test_a_new_aggregator_finds_an_outage_of_days_at_its_first_look():
    assert Scripted(fault(NOON - 9 * DAY, auc=0.8), warm=0).run(5).found == [("auc_dropped", "")]


@pytest.mark.parametrize("undefined", [{"coverage": 0}, {"rate": 0}, {"partial": "country"}])
def test_an_undefined_value_does_not_clear_a_finding(undefined):
    scripts = fault(until=NOON + 40, where="de", auc=0.8), fault(NOON + 10, NOON + 40, **undefined)
    monitor = Scripted(*scripts).run(10)
    for _ in range(6):
        assert ("auc_dropped", "de") in monitor.run(5).found
    assert ("auc_dropped", "de") not in monitor.run(15).found


def test_a_fall_after_an_undefined_value_is_found():
    monitor = Scripted(fault(until=NOON + 10, base_rate=0), fault(NOON + 20, auc=0.7)).run(30)
    assert ("auc_dropped", "") in monitor.found


def test_a_day_long_window_finds_what_is_too_thin_for_the_others():
    monitor = Scripted(fault(0, rate=0.5), fault(NOON - DAY, where="br", auc=0.65), windows=(5, DAY), warm=0).run(5)
    assert monitor.found == [("auc_dropped", "br")]
