"""streameval query"""

import logging
import math
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache

from streameval import planning
from streameval.cli.stored import with_stored
from streameval.clock import now_ms
from streameval.config import Config, unused
from streameval.config.settings import Query
from streameval.core.findings import readings
from streameval.core.findings.finding import Finding
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.panes import View
from streameval.errors import Failure
from streameval.events.reasons import REASONS
from streameval.kafka.cluster import Cluster
from streameval.monitor.filters import SeriesFilter
from streameval.monitor.history.period import KeptPanes, counted_until_ms
from streameval.monitor.history.reading import HistoryReader
from streameval.monitor.judging import LiveJudge
from streameval.monitor.restore import restore, stored_options
from streameval.monitor.state import GroupState
from streameval.monitor.store import Store
from streameval.outputs import destination, doubts
from streameval.periods.steps import Steps
from streameval.units import format_duration

log = logging.getLogger(__name__)

_MOST_PAST_ROWS = 20_000  # That are read for findings which were not asked for: some seconds' work.


def main(config: Config) -> None:
    store = Store(Cluster(config.connection), str(config.group))
    with store.cluster.explained(f"reading group {config.group}"):
        config = with_stored(config, stored_options(store)).for_query()
        destination.check(config.outputs)
        unused.warn_for_query(config)
        chosen = SeriesFilter(config.match, config.results, only_totals=config.lists_mistakes)
        if config.asks_for_period:
            with closing(_kept_panes(store, config, chosen)) as kept:
                _write_period(kept, config, chosen)
        else:
            _write_windows(store, config, chosen)


def _with_history(store: Store, config: Config) -> GroupState:
    """Under the monitor's own settings, so that history is just as its aggregator has it."""
    monitor = Config().with_defaults(config.defaults)
    return restore(store, replace(monitor.results, reference=None), monitor.history).state


def _kept_panes(store: Store, config: Config, chosen: SeriesFilter) -> KeptPanes:
    period = config.period
    Steps(period)  # A mistake in the options shows before the state is read.
    state = _with_history(store, config)
    history = HistoryReader(store.history, state)
    chosen.require_match(history.catalogue.names.values())
    return KeptPanes(period, history, chosen.needs, counted_until_ms(store.cluster, history.catalogue))


def _write_period(kept: KeptPanes, config: Config, chosen: SeriesFilter) -> None:
    destination.write(kept.step_views()._replace(shown=chosen.shown), config.outputs)
    for remark in kept.remarks():
        log.warning("%s", remark)
    doubts.warn(kept.total().histograms, config.results.mapping)


def _write_windows(store: Store, config: Config, chosen: SeriesFilter) -> None:
    state = restore(store, config.query.results).state
    panes = state.panes
    at_ms, panes.lists_mistakes = now_ms(), config.lists_mistakes
    chosen.require_match(panes.index.names.values())
    views = list(map(chosen.narrowed, panes.views(at_ms)))
    _check_withheld(panes.schedule.windows(at_ms).keys() - {view.window for view in views}, config.query)
    if not any(view.histograms for view in views):
        log.info("group %s has counted no events yet", config.group)
    for reason, count in panes.rejected.most_common():
        log.info("the monitor has rejected %s as %s: %s", f"{count:,}", reason, REASONS.get(reason, "see its log"))
    steps = destination.at_one_moment(views, at_ms)._replace(shown=chosen.shown)
    if config.outputs.shows_findings:
        steps = steps._replace(findings=_findings(store, state, views, at_ms, config, chosen))
    destination.write(steps, config.outputs)
    doubts.warn(steps.total().histograms, config.results.mapping)


def _findings(
    store: Store, state: GroupState, views: list[View], at_ms: int, config: Config, chosen: SeriesFilter
) -> Sequence[Finding]:
    """What an aggregator would find on taking over."""
    plan, kept = planning.plan(config.results, readings.METRICS), cache(lambda: _with_history(store, config))
    judge = LiveJudge(config.results, plan, state.findings, lambda: HistoryReader(store.history, kept()), chosen.needs)
    judge.note(views, rows := Reporter(plan).rows(views))
    most_hours = math.inf if config.show == "findings" else _MOST_PAST_ROWS * len(views) / max(len(rows), 1)
    if left_out := judge.recall(state, most_hours=most_hours):
        log.info("judging window %s would take long; --show findings does it", " and ".join(left_out))
    return (judge.look(rows, at_ms) or judge.resumed).findings


def _check_withheld(withheld: Collection[str], query: Query) -> None:
    """Refuse a window that the user asked for. One of the monitor's own is only left out."""
    required = {format_duration(length) for length in query.required_windows if length}
    for name in sorted(withheld):
        cause = f"the live panes are too coarse for it; ask history instead, as with --from {name}"
        if name in required:
            raise Failure(f"cannot give window {name}: {cause}")
        log.warning("window %s is left out: %s", name, cause)
