"""streameval query"""

import logging

from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.report import Reporter
from streameval.events.reasons import REASONS
from streameval.kafka.cluster import Cluster
from streameval.kafka.store import Store
from streameval.outputs.destination import write_views

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    store = Store(Cluster(config), str(config.group))
    with store.cluster.explained(f"reading group {config.group}"):
        config = config.with_defaults(store.settings())
        plan = planning.plan(config, {"unresolved_events"})
        state = store.load(config, fenced=False).books.state
    at_ms = now_ms()
    views = list(state.views(at_ms))
    for name in sorted(state.schedule.windows(at_ms).keys() - {view.window for view in views}):
        log.warning("window %s is left out: the stored panes cannot resolve it; `streameval replay` can", name)
    rows = Reporter(plan).rows(views)
    if not rows:
        log.info("group %s has counted no events yet", config.group)
    for reason, count in state.rejected.most_common():
        log.info("the monitor has rejected %s as %s: %s", f"{count:,}", reason, REASONS.get(reason, "see its log"))
    for threshold in sorted({t["threshold"] or 0 for row in rows for t in row.thresholds if t["unresolved_events"]}):
        log.warning(
            "counts at %r are not exact: it is off the grid, and was not configured when some events were counted; "
            "unresolved_events bounds the error",
            threshold,
        )
    write_views(views, config, at_ms)
