"""What the settings for results ask of the core: which windows to keep, and what to report."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from streameval.config.settings import DEFAULT_THRESHOLD, Results
from streameval.core import references
from streameval.core.findings.judge import Judge
from streameval.core.metrics.classes import TARGET
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.rows import CURVES, Plan
from streameval.core.metrics.table import METRICS
from streameval.core.windows.live import LivePanes
from streameval.core.windows.panes import Histograms
from streameval.core.windows.schedule import ALL, Schedule
from streameval.core.windows.series import Series
from streameval.errors import Unreadable, UsageError, suggestion
from streameval.events.fields import MappedFields
from streameval.units import format_duration

_MOST_PANES = 200_000


def schedule(results: Results) -> Schedule:
    lengths = {*results.window, results.reference_window or 0} - {0}
    found = Schedule(tuple(sorted(lengths)), results.delay)
    if results.delay // found.head_ms > _MOST_PANES:
        raise UsageError(
            f"--delay {format_duration(results.delay)} would hold over {_MOST_PANES:,} panes of "
            f"{format_duration(found.head_ms)}; set --window so that the shortest window is longer"
        )
    return found


def live_panes(results: Results) -> LivePanes:
    panes = LivePanes(schedule(results), results.max_series, with_drift=results.reference is not None)
    panes.segments = MappedFields.of(results.mapping).segments.keys()
    return panes


def thresholds(results: Results) -> list[float]:
    """Those of all models: counting makes each of them exact."""
    return [_as_counted(threshold.value, results) for threshold in results.threshold]


def _as_counted(score: float, results: Results) -> float:
    return 0.0 - score if results.mapping.positive_when == "low" else score


def plan(results: Results, names: Collection[str] = frozenset(METRICS)) -> Plan:
    by = MappedFields.of(results.mapping).model_fields
    targets = results.mapping.targets
    own = [*(("--threshold", t.model) for t in results.threshold), *(("--limit", t.model) for t in results.limit)]
    for option, fields in (("--champion", results.champion), *own):
        for name, _ in fields:
            if name == TARGET and targets and option != "--champion":
                if (target := dict(fields)[name]) not in targets:
                    raise UsageError(f"{option}: {target!r} is not one of --classes{suggestion(target, targets)}")
            elif name not in by:
                raise UsageError(f"{option} names {name!r}, which is not a --by field{suggestion(name, by)}")
            if len({value for other, value in fields if other == name}) > 1:
                raise UsageError(f"{option} gives {name!r} several values, which no model can have; give one")
    general = sorted({t.value for t in results.threshold if not t.model}) or [DEFAULT_THRESHOLD]
    special = [(dict(t.model), t.value) for t in results.threshold if t.model]

    def thresholds_of(series: Series) -> list[float]:
        chosen = sorted({value for model, value in special if series.matches(model)}) or general
        return [_as_counted(value, results) for value in chosen]

    goals = Goals(results.fp_cost, results.fn_cost, results.max_fpr, results.min_precision, results.top_share)
    goals = replace(goals, positive_when_low=results.mapping.positive_when == "low")
    return Plan(thresholds_of, goals, dict(results.champion), load_reference(results), names, targets=targets)


def judge(results: Results, *, live: bool) -> Judge:
    return Judge(results.limit, len(results.threshold) or 1, live=live)


def gauge_plan(results: Results) -> Plan:
    return plan(results, gauge_names(results))


def gauge_names(results: Results) -> set[str]:
    """The lean set of metrics, and those that --metric adds."""
    for name in results.metric:
        if name != "all" and name not in METRICS:
            raise UsageError(f"--metric: there is no metric {name!r}{suggestion(name, METRICS)}")
    chosen = {name for name, m in METRICS.items() if m.lean or name in results.metric or "all" in results.metric}
    return chosen | {CURVES}


def load_reference(results: Results) -> Histograms | str | None:
    if results.reference is None:
        return None
    if (length_ms := results.reference_window) is not None:
        return format_duration(length_ms) if length_ms else ALL
    remedy = "give a window such as 7d, or a file made by `streameval evaluate --save-reference`"
    try:
        return references.load(Path(results.reference).read_bytes())
    except (OSError, Unreadable) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot use --reference {results.reference}: {cause}; {remedy}") from None
