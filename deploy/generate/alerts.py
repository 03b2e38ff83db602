"""The alerts. Each query returns a series only while something is wrong, labelled by job and never by replica."""

from dataclasses import dataclass
from typing import NamedTuple

from deploy.generate.promql import gauge


@dataclass(frozen=True)
class Settings:
    windows: str = 'window!="all"'  # Short windows catch a fall soon; long ones have enough of a rare class.
    auc_floor: float = 0.6
    auc_drop: float = 0.03
    recall_drop: float = 0.05
    coverage_kept: float = 0.7  # Of the usual label coverage.
    psi: float = 0.25
    rejected_share: float = 0.01
    orphan_share: float = 0.1
    snapshot_age_s: int = 600

    sigmas: float = 3
    least_per_class: int = 30
    least_events: int = 1000  # For the alerts that use no labels.

    history: str = "7d"  # What is usual is the median over this long,
    step: str = "15m"  # sampled this often,
    offset: str = "30m"  # and ending this long ago.
    memory: str = "1d"  # How long something that has vanished is missed.
    recent: str = "5m"  # What rates are taken over.
    hold: str = "5m"  # How long a fault lasts before it fires. A firing alert outlasts a gap this long.
    long_hold: str = "15m"


class Alert(NamedTuple):
    name: str
    severity: str
    hold: str
    summary: str  # A %f format stands for the query's value. Labels are left to the receiver, which escapes them.
    query: str


def every(*conditions):
    return "\nand ".join(conditions)


def when_caught_up(*conditions):
    return every(*conditions, "on (job) min by (job) (streameval_caught_up) == 1")


def quality(s):
    def result(name, *matchers, forget=()):
        return gauge(name, s.windows, *matchers, forget=forget)

    def events(name):
        return result("events", f'class="{name}"', forget=["class"])

    def usual(value, enough, quantile=0.5):
        """A median skips the times when the value was undefined, and a fall takes half the history to move it."""
        known = f"({value} and ignoring (threshold) ({enough}))"
        return f"quantile_over_time({quantile}, {known}[{s.history}:{s.step}] offset {s.offset})"

    def fell(value, enough, least, variance, scale="{}"):
        """The drop, where it is over `least` and beyond the noise of both now and then. `variance` is on `scale`."""
        then = usual(value, enough)
        noise = f"{s.sigmas} * sqrt({variance} + {usual(variance, enough)})"
        return when_caught_up(
            f"{then} - {value} > {least}",
            f"{scale.format(then)} - {scale.format(value)}\n  > ignoring (threshold) group_left () {noise}",
            f"ignoring (threshold) ({enough})",
        )

    def share_fell(share, count, least_count, least):
        # On this scale a share of n has variance 1 / 4n, even at 0 and 1, where p (1 - p) / n would claim none.
        return fell(share, f"{count} >= {least_count}", least, f"0.25 / {count}", "asin(sqrt({}))")

    auc, stderr, estimate = result("roc_auc"), result("roc_auc_stderr"), result("estimated_roc_auc")
    positives, coverage = result("effective_positives"), result("label_coverage")
    both_classes = f"{positives} >= {s.least_per_class} and {events('negative')} >= {s.least_per_class}"
    all_events = f"sum without (class) ({result('events')})"
    many_scores = f"{result('drift_events')} >= {s.least_events}"
    usual_coverage = usual(coverage, f"{all_events} >= {s.least_per_class}")
    usual_estimate = usual(estimate, many_scores)
    # An estimate has no standard error, so take its past spread: above the median, where a fall does not widen it.
    estimate_noise = f"{s.sigmas} * ({usual(estimate, many_scores, 0.84)} - {usual_estimate})"
    had_positives = f"quantile_over_time(0.5, {events('positive')}[{s.memory}:{s.step}]) >= {s.least_per_class}"

    # fmt: off
    return [
        Alert("AucLow", "critical", s.hold, f"AUC is %.3f, under the floor of {s.auc_floor}",
              when_caught_up(auc, f"{auc} + {s.sigmas} * {stderr} < {s.auc_floor}", both_classes)),
        Alert("AucDropped", "critical", s.hold, "AUC is %.3f below its usual level",
              fell(auc, both_classes, s.auc_drop, f"{stderr} ^ 2")),
        Alert("AucMissing", "warning", s.long_hold, "A window that usually has an AUC has none",
              when_caught_up(f"({had_positives}\n  unless {auc})")),
        Alert("RecallDropped", "critical", s.hold, "Recall is %.3f below its usual level",
              share_fell(result("recall"), positives, s.least_per_class, s.recall_drop)),
        Alert("ScoreDrift", "warning", s.long_hold, "Scores have moved from the reference: PSI is %.3f",
              when_caught_up(f"{result('score_psi')} > {s.psi}", many_scores)),
        Alert("EstimatedAucDropped", "warning", s.long_hold, "Estimated AUC is %.3f below its usual level",
              when_caught_up(f"{usual_estimate} - {estimate} > clamp_min({estimate_noise}, {s.auc_drop})",
                             many_scores)),
        Alert("LabelCoverageFell", "warning", s.long_hold, "Label coverage is %.3f below its usual level",
              share_fell(coverage, all_events, s.least_per_class, f"{1 - s.coverage_kept:g} * {usual_coverage}")),
    ]
    # fmt: on


def pipeline(s):
    def added(name):
        return f"sum by (job) (increase(streameval_{name}_total[{s.recent}]))"

    def share_over(part, whole, limit):
        return every(f"{part} / ({whole}) > {limit}", f"{part} >= 10")

    lost = "max by (job) (streameval_lost_records_total)"
    join_lost = "streameval_join_lost_records_total"  # Each replica counts its own, from 0.
    labels_read = f"{added('join_matched')} + {added('join_orphan_labels')}"

    # fmt: off
    return [
        Alert("NoAggregator", "critical", s.hold, "No replica is exporting results",
              f"max by (job) (max_over_time(streameval_aggregator[{s.memory}]))\n"
              "unless max by (job) (streameval_aggregator) == 1\n"
              f"or absent_over_time(streameval_aggregator[{s.memory}])"),
        # By share of the time: a monitor that only now and then catches up also keeps quality alerts from firing.
        Alert("Lagging", "critical", s.long_hold, "Results are behind the input, so quality alerts are held back",
              f"max by (job) (avg_over_time(streameval_caught_up[{s.recent}])) < 0.5"),
        Alert("RejectsHigh", "warning", s.hold, "A share of %.3f of the records is rejected",
              "\nor ".join(share_over(added(f"{stage}rejected_records"), added(f"{stage}records"), s.rejected_share)
                           for stage in ("", "join_"))),
        # A loss is mostly found at a start, by a new instance, whose first sample `increase` would not count.
        Alert("RecordsLost", "warning", "0s", "Input was deleted before it was counted: %.0f records so far",
              f"{lost} > 0\nunless {lost} == last_over_time({lost}[{s.history}:{s.step}] offset {s.offset})\n"
              f"or sum by (job) ({join_lost} > 0 unless {join_lost} == {join_lost} offset {s.offset})"),
        Alert("SnapshotStale", "warning", s.hold, "The state was last stored %.0f seconds ago",
              f"min by (job) (streameval_snapshot_age_seconds) > {s.snapshot_age_s}"),
        Alert("JoinLabelsLagging", "warning", s.long_hold, "The join is %.0f records behind its labels",
              f'sum by (job) (streameval_join_lag_records{{input="labels"}}) > clamp_min({labels_read}, 100)'),
        Alert("JoinOrphansHigh", "warning", s.long_hold, "A share of %.3f of the labels finds no prediction",
              share_over(added("join_orphan_labels"), labels_read, s.orphan_share)),
    ]
    # fmt: on


def groups(settings):
    return {"streameval-quality": quality(settings), "streameval-pipeline": pipeline(settings)}
