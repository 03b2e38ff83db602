"""What a configuration asks of the core: which windows to keep, and what to report."""

import logging
from collections.abc import Collection
from pathlib import Path

from streameval.config import Config, values
from streameval.config.model import Texts
from streameval.core import references
from streameval.core.metrics import METRICS
from streameval.core.report import CURVES, Histograms, Plan
from streameval.core.schedule import ALL, Schedule
from streameval.core.series import Series
from streameval.core.state import State
from streameval.core.sweep import Goals
from streameval.errors import Unreadable, UsageError, suggestion
from streameval.events.mapping import Mapping
from streameval.units import format_duration

log = logging.getLogger(__name__)

_MOST_PANES = 200_000


def schedule(config: Config) -> Schedule:
    lengths = {*config.window, reference_window(config) or 0} - {0}
    found = Schedule(tuple(sorted(lengths)), config.delay)
    if config.delay // found.head_ms > _MOST_PANES:
        raise UsageError(
            f"--delay {format_duration(config.delay)} would hold over {_MOST_PANES:,} panes of "
            f"{format_duration(found.head_ms)}; set --window so that the shortest window is longer"
        )
    return found


def new_state(config: Config) -> State:
    return State(schedule(config), config.max_series, with_drift=config.reference is not None)


def thresholds(config: Config) -> list[float]:
    """Those of all groups: counters make each of them exact."""
    return [threshold.value for threshold in config.threshold]


def plan(config: Config, names: Collection[str] = frozenset(METRICS)) -> Plan:
    by = Mapping.of(config).by
    for option, fields in (("--champion", config.champion), *(("--threshold", t.group) for t in config.threshold)):
        for name, _ in fields:
            if name not in by:
                raise UsageError(f"{option} names {name!r}, which is not a --by field{suggestion(name, by)}")
            if len({value for other, value in fields if other == name}) > 1:
                raise UsageError(f"{option} gives {name!r} several values, which no group can have; give one")
    general = sorted({t.value for t in config.threshold if not t.group}) or [Config.threshold[0].value]
    special = [(dict(t.group), t.value) for t in config.threshold if t.group]

    def thresholds_of(series: Series) -> list[float]:
        return sorted({value for group, value in special if series.matches(group)}) or general

    goals = Goals(config.fp_cost, config.fn_cost, config.max_fpr, config.min_precision, config.top_share)
    return Plan(thresholds_of, goals, dict(config.champion), _reference(config), names)


def gauge_plan(config: Config) -> Plan:
    """The lean set of metrics, and those that --metric adds."""
    for name in config.metric:
        if name != "all" and name not in METRICS:
            raise UsageError(f"--metric: there is no metric {name!r}{suggestion(name, METRICS)}")
    chosen = {name for name, m in METRICS.items() if m.lean or name in config.metric or "all" in config.metric}
    return plan(config, chosen | {CURVES})


def with_stored(asked: Config, stored: Texts) -> Config:
    """A monitor's stored settings as defaults. Its --reference may name a file that only its own host has."""
    config = asked.with_defaults(stored)
    if "reference" not in asked.given:
        try:
            _reference(config)
        except UsageError:
            log.warning(
                "there is no drift in these results: the monitor's --reference %s cannot be read here; "
                "give --reference with a copy of it",
                config.reference,
            )
            return asked.with_defaults({name: texts for name, texts in stored.items() if name != "reference"})
    return config


def reference_window(config: Config) -> int | None:
    try:
        return values.window(config.reference or "")
    except ValueError:
        return None


def _reference(config: Config) -> Histograms | str | None:
    if config.reference is None:
        return None
    if (length_ms := reference_window(config)) is not None:
        return format_duration(length_ms) if length_ms else ALL
    remedy = "give a window such as 7d, or a file made by `streameval evaluate --save-reference`"
    try:
        return references.load(Path(config.reference).read_bytes())
    except (OSError, Unreadable) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot use --reference {config.reference}: {cause}; {remedy}") from None
