"""streameval query"""

import logging
from collections.abc import Collection

from streameval.cli.stored import with_stored
from streameval.clock import now_ms
from streameval.config import Config, unused
from streameval.config.settings import Query
from streameval.errors import Failure
from streameval.events.reasons import REASONS
from streameval.kafka.cluster import Cluster
from streameval.monitor.restore import restore, stored_options
from streameval.monitor.store import Store
from streameval.outputs import destination
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    store = Store(Cluster(config.connection), str(config.group))
    with store.cluster.explained(f"reading group {config.group}"):
        config = with_stored(config, stored_options(store))
        destination.check(config.outputs)
        unused.warn_for_query(config)
        panes = restore(store, config.query.results).state.panes
    at_ms = now_ms()
    views = list(panes.views(at_ms))
    _check_withheld(panes.schedule.windows(at_ms).keys() - {view.window for view in views}, config.query)
    if not any(view.histograms for view in views):
        log.info("group %s has counted no events yet", config.group)
    for reason, count in panes.rejected.most_common():
        log.info("the monitor has rejected %s as %s: %s", f"{count:,}", reason, REASONS.get(reason, "see its log"))
    destination.write_views(views, config.outputs, at_ms)


def _check_withheld(withheld: Collection[str], query: Query) -> None:
    """Refuse a window that the user asked for. One of the monitor's own is only left out."""
    required = {format_duration(length) for length in query.required_windows if length}
    for name in sorted(withheld):
        cause = "the monitor has not kept times finely enough for it; `streameval replay --group` counts any period"
        if name in required:
            raise Failure(f"cannot give window {name}: {cause}")
        log.warning("window %s is left out: %s", name, cause)
