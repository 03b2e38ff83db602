"""streameval replay"""

import logging
import signal

from streameval.cli.stored import with_stored
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.windows.corrections import Coverage, partition_key
from streameval.core.windows.schedule import EVER
from streameval.core.windows.series_index import Position
from streameval.errors import UsageError
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.monitor.restore import stored_options
from streameval.monitor.store import Store
from streameval.offline import extent, topic
from streameval.offline.panes import PastPanes
from streameval.offline.results import deliver
from streameval.outputs.terminal import progress
from streameval.units import format_instant

log = logging.getLogger(__name__)


def main(asked: Config) -> None:
    config = asked
    if not (config.topic or config.group):
        raise UsageError("replay needs --topic, or --group to take a monitor's topic and settings")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that an unfinished file is removed.
    cluster, began_ms = Cluster(config.connection), now_ms()
    if config.group:
        with cluster.explained(f"reading group {config.group}"):
            config = with_stored(asked, stored_options(Store(cluster, config.group)))
        if not config.topic:
            raise UsageError(f"group {config.group} has counted nothing yet, so its topic is unknown; give --topic")
    with PastPanes(config) as history:
        with cluster.explained("finding the range"):
            chunks, size, complete = extent.survey(cluster, config, history.steps.needed.start_ms, began_ms)
        topics.warn_of_compaction(cluster, config.topic)
        history.complete = complete
        if (whole_from_ms := complete.start_ms) > max(history.steps.needed.start_ms, EVER.start_ms):
            consequence = "windows that begin earlier are left out" if config.step else "the results lack the rest"
            log.warning("Kafka retains every event only from %s on, so %s", format_instant(whole_from_ms), consequence)
        position: Position = {}
        missing: dict[int, list[tuple[int, int]]] = {}
        with progress("Reading", sum(chunk.size for chunk in chunks)) as advance:
            for counted in topic.count(chunks, size, config):
                history.examples = counted.examples | history.examples
                chunk = counted.covered
                key = partition_key(sorted(config.topic), *chunk.where)
                missing.setdefault(key, [(0, chunk.first_offset)])
                for delta, next_offset in counted.deltas:
                    position = position | {key: next_offset}
                    history.apply(delta, Coverage(position, missing))
                advance(chunk.size)
        deliver(history, config, asked=asked)
