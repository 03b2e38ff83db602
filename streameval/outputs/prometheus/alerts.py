"""The alerts. Each query returns a series only while something is wrong, labelled by monitor, never by replica."""

from typing import NamedTuple

from streameval.core.findings.kinds import CRITICAL, KINDS, WARNING, Kind
from streameval.outputs.prometheus.promql import of_findings

_RECENT = "5m"  # What rates are taken over.
_HOLD, _LONG_HOLD = "5m", "15m"
_EARLIER = "30m"  # What a total is compared with, and so about how long a rise alerts.


class Alert(NamedTuple):
    name: str
    severity: str
    hold: str  # How long a fault lasts before it fires.
    summary: str  # With a place for the query's {value}, and for a finding its {baseline}.
    query: str
    kind: Kind | None = None


def _of_kind(kind: Kind) -> Alert:
    """The monitor has already weighed the evidence and let the fault settle, so nothing is left to wait for."""
    name = kind.name.title().replace("_", "")
    return Alert(name, kind.severity, "0s", kind.title, of_findings("value", kind.name), kind)


def _added(name: str, span: str = _RECENT) -> str:
    return f"sum by (job, monitor) (increase(streameval_{name}_total[{span}]))"


def _highest(name: str, *labels: str) -> str:
    return f"max by ({', '.join(('job', 'monitor', *labels))}) (streameval_{name})"


def _share_over(part: str, whole: str, limit: float) -> str:
    return f"{part} / ({whole}) > {limit}\nand {part} >= 10"


def _earlier(query: str) -> str:
    """Its last value from a while ago, however long the monitor was away."""
    return f"last_over_time({query}[7d:15m] offset {_EARLIER})"


def _has_risen(total: str) -> str:
    """These mostly rise at a start, on a new instance, whose first sample `increase` would not count."""
    return f"{total} > 0\nunless {total} == {_earlier(total)}"


_JOIN_LOST = "streameval_join_lost_records_total"  # Each replica counts its own, from 0.
_LABELS_READ = f"{_added('join_matched')} + {_added('join_orphan_labels')}"
_HISTORY_START, _HISTORY_SIZE = _highest("history_start_timestamp_seconds"), _highest("history_bytes")
_HISTORY_LOST = _highest("history_lost_seconds")

# fmt: off
_PIPELINE = [
    Alert("NoAggregator", CRITICAL, _HOLD, "No replica is exporting results",
          # A monitor that is taken out of a fleet is not missed, but a whole job that has gone is.
          f"{_highest('aggregator')} == 0\n"
          "or (max by (job) (max_over_time(streameval_aggregator[1d]))\n"
          "  unless max by (job) (streameval_aggregator))\n"
          "or absent_over_time(streameval_aggregator[1d])"),
    Alert("MonitorFailing", WARNING, _LONG_HOLD, "The monitor has failed {value:.0f} times in 10 minutes",
          f"{_added('failures', '10m')} > 1\n"
          # One that runs nowhere raises the alert above instead.
          f"and max by (job, monitor) (max_over_time(streameval_aggregator[{_HOLD}])) == 1"),
    # By share of the time: a monitor that only now and then catches up is seldom judged.
    Alert("Lagging", CRITICAL, _LONG_HOLD, "Results are behind the input, so quality alerts are held back",
          f"max by (job, monitor) (avg_over_time(streameval_caught_up[{_RECENT}])) < 0.5"),
    Alert("RejectsHigh", WARNING, _HOLD, "A share of {value:.3f} of the events is rejected",
          "\nor ".join(_share_over(_added(rejected), _added(read), 0.01) for rejected, read
                       in [("rejected_records", "events_read"), ("join_rejected_records", "join_events")])),
    Alert("SeriesNearLimit", WARNING, _LONG_HOLD, "A share of {value:.2f} of the series limit is in use",
          "max by (job, monitor) (streameval_series / streameval_series_limit) > 0.8"),
    Alert("DeltasSkipped", WARNING, "0s", "Records on the delta topic were skipped: {value:.0f} so far",
          _has_risen(_highest("skipped_deltas_total", "reason"))),
    Alert("RecordsLost", WARNING, "0s", "Input was deleted before it was counted: {value:.0f} records so far",
          f"{_has_risen(_highest('lost_records_total'))}\n"
          f"or sum by (job, monitor) ({_JOIN_LOST} > 0 unless {_JOIN_LOST} == {_JOIN_LOST} offset {_EARLIER})"),
    Alert("SnapshotStale", WARNING, _HOLD, "The state was last stored {value:.0f} seconds ago",
          "min by (job, monitor) (streameval_snapshot_age_seconds) > 600"),
    Alert("HistoryUnreadable", CRITICAL, _LONG_HOLD,
          "The usual levels cannot be read from history, so quality alerts may be held back",
          f"{_highest('history_readable')} == 0"),
    Alert("HistoryLost", WARNING, "0s", "Some of the stored history is lost",
          f"{_HISTORY_LOST} > {_earlier(_HISTORY_LOST)}\n"
          # It has begun again. Old days that expire move the start too, but take little of the size with them.
          f"or {_HISTORY_START} - {_earlier(_HISTORY_START)} > 2 * 86400\n"
          f"and {_HISTORY_SIZE} < {_earlier(_HISTORY_SIZE)} / 2"),
    Alert("JoinLabelsLagging", WARNING, _LONG_HOLD, "The join is {value:.0f} records behind its labels",
          f'sum by (job, monitor) (streameval_join_lag_records{{input="labels"}}) > clamp_min({_LABELS_READ}, 100)'),
    Alert("JoinOrphansHigh", WARNING, _LONG_HOLD, "A share of {value:.3f} of the labels finds no prediction",
          _share_over(_added("join_orphan_labels"), _LABELS_READ, 0.1)),
]
# fmt: on

GROUPS = {"streameval-quality": list(map(_of_kind, KINDS.values())), "streameval-pipeline": _PIPELINE}
