"""The alerts. Each query returns a series only while something is wrong, labelled by monitor, never by replica."""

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
    series_share: float = 0.8  # Of --max-series.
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
    return every(*conditions, "on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1")


def quality(s):
    def result(name, *matchers, forget=()):
        return gauge(name, s.windows, *matchers, forget=forget)

    def events(name):
        return result("events", f'class="{name}"', forget=["class"])

    def usual(value, enough, quantile=0.5):
        """A median skips the times when the value was undefined, and a fall takes half the history to move it."""
        known = f"({value} and ignoring (threshold) ({enough}))"
        return f"quantile_over_time({quantile}, {known}[{s.history}:{s.step}] offset {s.offset})"

    def fell(value, enough, least, variance, scale="{}", error_bound=None):
        """The drop, where it is over `least` and beyond the noise of both now and then. `variance` is on `scale`."""
        then = usual(value, enough)
        noise = f"{s.sigmas} * sqrt({variance} + {usual(variance, enough)})"
        if error_bound:
            noise = f"({noise} + {error_bound} + {usual(error_bound, enough)})"
        return when_caught_up(
            f"{then} - {value} > {least}",
            f"{scale.format(then)} - {scale.format(value)}\n  > {noise}",
            f"ignoring (threshold) ({enough})",
        )

    def share_fell(share, enough, least, variance):
        # On this scale a share of n has variance 1 / 4n, even at 0 and 1, where p (1 - p) / n would claim none.
        return fell(share, enough, least, variance, "asin(sqrt({}))")

    auc, stderr, estimate = result("roc_auc"), result("roc_auc_stderr"), result("estimated_roc_auc")
    error_bound, highest_auc = result("roc_auc_error_bound"), f"{auc} + {s.sigmas} * {stderr}"
    positives, coverage = result("effective_positives"), result("label_coverage")
    many_positives = f"{positives} >= {s.least_per_class}"
    # Here and for recall, a past that lacks the finer gauge, such as an older backfill, still counts.
    both_classes = (
        f"{many_positives} and {events('negative')} >= {s.least_per_class}"
        f" unless {result('effective_negatives')} < {s.least_per_class}"
    )
    recall = result("recall")
    exact_recall = f"({recall} unless {result('unresolved_events')} > 0)"
    # A recall of 0 or 1 has no spread to measure, so there the effective number of positives stands in.
    recall_variance = (
        f"({result('recall_stderr')} ^ 2 / (4 * {recall} * (1 - {recall}) > 0)"
        f" or 0 * {recall} + ignoring (threshold) group_left () 0.25 / {positives})"
    )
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
              when_caught_up(auc, f"{highest_auc} + {error_bound} < {s.auc_floor}", both_classes)),
        Alert("AucDropped", "critical", s.hold, "AUC is %.3f below its usual level",
              fell(auc, both_classes, s.auc_drop, f"{stderr} ^ 2", error_bound=error_bound)),
        # A constant score widens the error bound so far that the two above cannot fire. These two then do.
        Alert("ScoresTied", "critical", s.hold, "Many more scores than usual are tied, and AUC reads %.3f lower",
              every(fell(auc, both_classes, s.auc_drop, f"{stderr} ^ 2"),
                    f"{error_bound} - {usual(error_bound, both_classes)} > {s.auc_drop}")),
        Alert("AucUnresolved", "warning", s.long_hold, "AUC reads %.3f, but too many scores are tied to be sure",
              when_caught_up(auc, f"{highest_auc} < {s.auc_floor}", f"{highest_auc} + {error_bound} >= {s.auc_floor}",
                             both_classes)),
        Alert("AucMissing", "warning", s.long_hold, "A window that usually has an AUC has none",
              when_caught_up(f"({had_positives}\n  unless {auc})")),
        Alert("RecallDropped", "critical", s.hold, "Recall is %.3f below its usual level",
              share_fell(exact_recall, many_positives, s.recall_drop, recall_variance)),
        Alert("ScoreDrift", "warning", s.long_hold, "Scores have moved from the reference: PSI is %.3f",
              when_caught_up(f"{result('score_psi')} > {s.psi}", many_scores)),
        Alert("EstimatedAucDropped", "warning", s.long_hold, "Estimated AUC is %.3f below its usual level",
              when_caught_up(f"{usual_estimate} - {estimate} > clamp_min({estimate_noise}, {s.auc_drop})",
                             many_scores)),
        Alert("LabelCoverageFell", "warning", s.long_hold, "Label coverage is %.3f below its usual level",
              share_fell(coverage, f"{all_events} >= {s.least_per_class}",
                         f"{1 - s.coverage_kept:g} * {usual_coverage}", f"0.25 / {all_events}")),
    ]
    # fmt: on


def pipeline(s):
    def added(name):
        return f"sum by (job, monitor) (increase(streameval_{name}_total[{s.recent}]))"

    def share_over(part, whole, limit):
        return every(f"{part} / ({whole}) > {limit}", f"{part} >= 10")

    def has_risen(total):
        """These mostly rise at a start, on a new instance, whose first sample `increase` would not count."""
        return f"{total} > 0\nunless {total} == last_over_time({total}[{s.history}:{s.step}] offset {s.offset})"

    lost = "max by (job, monitor) (streameval_lost_records_total)"
    join_lost = "streameval_join_lost_records_total"  # Each replica counts its own, from 0.
    labels_read = f"{added('join_matched')} + {added('join_orphan_labels')}"

    # fmt: off
    return [
        Alert("NoAggregator", "critical", s.hold, "No replica is exporting results",
              # A monitor that is taken out of a fleet is not missed, but a whole job that has gone is.
              "max by (job, monitor) (streameval_aggregator) == 0\n"
              f"or (max by (job) (max_over_time(streameval_aggregator[{s.memory}]))\n"
              "  unless max by (job) (streameval_aggregator))\n"
              f"or absent_over_time(streameval_aggregator[{s.memory}])"),
        # By share of the time: a monitor that only now and then catches up also keeps quality alerts from firing.
        Alert("Lagging", "critical", s.long_hold, "Results are behind the input, so quality alerts are held back",
              f"max by (job, monitor) (avg_over_time(streameval_caught_up[{s.recent}])) < 0.5"),
        Alert("RejectsHigh", "warning", s.hold, "A share of %.3f of the events is rejected",
              "\nor ".join(share_over(added(rejected), added(read), s.rejected_share) for rejected, read
                           in [("rejected_records", "events_read"), ("join_rejected_records", "join_events")])),
        Alert("SeriesNearLimit", "warning", s.long_hold, "A share of %.2f of the series limit is in use",
              f"max by (job, monitor) (streameval_series / streameval_series_limit) > {s.series_share}"),
        Alert("DeltasSkipped", "warning", "0s", "Records on the delta topic were skipped: %.0f so far",
              has_risen("max by (job, monitor, reason) (streameval_skipped_deltas_total)")),
        Alert("RecordsLost", "warning", "0s", "Input was deleted before it was counted: %.0f records so far",
              f"{has_risen(lost)}\n"
              f"or sum by (job, monitor) ({join_lost} > 0 unless {join_lost} == {join_lost} offset {s.offset})"),
        Alert("SnapshotStale", "warning", s.hold, "The state was last stored %.0f seconds ago",
              f"min by (job, monitor) (streameval_snapshot_age_seconds) > {s.snapshot_age_s}"),
        Alert("JoinLabelsLagging", "warning", s.long_hold, "The join is %.0f records behind its labels",
              'sum by (job, monitor) (streameval_join_lag_records{input="labels"})'
              f" > clamp_min({labels_read}, 100)"),
        Alert("JoinOrphansHigh", "warning", s.long_hold, "A share of %.3f of the labels finds no prediction",
              share_over(added("join_orphan_labels"), labels_read, s.orphan_share)),
    ]
    # fmt: on


def groups(settings):
    return {"streameval-quality": quality(settings), "streameval-pipeline": pipeline(settings)}
