"""streameval query"""

import logging
from collections.abc import Collection
from dataclasses import replace

from streameval import planning
from streameval.cli.stored import with_stored
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.metrics.rows import Reporter
from streameval.errors import Failure
from streameval.events.reasons import REASONS
from streameval.kafka.cluster import Cluster
from streameval.monitor.restore import restore, stored_options
from streameval.monitor.store import Store
from streameval.outputs import hints, unused
from streameval.outputs.destination import write_views
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(asked: Config) -> None:
    store = Store(Cluster(asked.connection), str(asked.group))
    with store.cluster.explained(f"reading group {asked.group}"):
        stored = stored_options(store)
        config = with_stored(asked, stored)
        plan = planning.plan(config.results, {"unresolved_events"})
        if "max_series" in asked.given:
            # Under another limit, the counts since the snapshot would go to other series than those before it.
            limit = Config.of({}).with_defaults(stored).max_series
            if limit != config.max_series:
                log.warning("--max-series has no effect: the monitor's limit of %s decided what was kept", limit)
            config = replace(config, max_series=limit)
        panes = restore(store, config.results).state.panes
    at_ms = now_ms()
    views = list(panes.views(at_ms))
    _check_withheld(panes.schedule.windows(at_ms).keys() - {view.window for view in views}, asked)
    rows = Reporter(plan).rows(views)
    hints.require_champion(asked, {row.series for row in rows})
    for message in unused.of_query(config, asked.given):
        log.warning("%s", message)
    if not rows:
        log.info("group %s has counted no events yet", config.group)
    for reason, count in panes.rejected.most_common():
        log.info("the monitor has rejected %s as %s: %s", f"{count:,}", reason, REASONS.get(reason, "see its log"))
    for threshold in sorted({t["threshold"] or 0 for row in rows for t in row.thresholds if t["unresolved_events"]}):
        log.warning(
            "counts at %r are not exact: it is off the grid, and was not configured when some events were counted; "
            "unresolved_events bounds the error",
            threshold,
        )
    write_views(views, config, at_ms)


def _check_withheld(withheld: Collection[str], asked: Config) -> None:
    """Refuse a window that the user asked for. One of the monitor's own is only left out."""
    lengths = [planning.reference_window(asked.results), *(asked.window if "window" in asked.given else ())]
    wanted = {format_duration(length) for length in lengths if length}
    for name in sorted(withheld):
        cause = "the monitor has not kept times finely enough for it; `streameval replay --group` counts any period"
        if name in wanted or "delay" in asked.given:
            raise Failure(f"cannot give window {name}: {cause}")
        log.warning("window %s is left out: %s", name, cause)
