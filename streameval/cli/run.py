"""streameval run"""

import logging

from streameval import planning
from streameval.config import Config
from streameval.errors import UsageError
from streameval.events.reader import Reader
from streameval.kafka import topics as own_topics
from streameval.kafka.cluster import Cluster, Topic
from streameval.monitor.replica import Replica
from streameval.monitor.restore import stored_options
from streameval.monitor.routes import routes
from streameval.monitor.store import Store
from streameval.outputs.prometheus.gauges import check_label_names
from streameval.service.http import Server
from streameval.service.threads import stop_event
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    stop = stop_event()
    _check(config)
    server = Server(config.listen)
    cluster = Cluster(config.connection)
    topics = cluster.start_up(lambda: cluster.topics(config.topic))
    own_topics.warn_of_compaction(cluster, config.topic)
    replica = cluster.start_up(lambda: _replica(config, cluster))
    _announce(config, topics, server.url)
    server.start(routes(replica))
    replica.run(stop)
    log.info("stopped")


def _replica(config: Config, cluster: Cluster) -> Replica:
    """With the topics that it writes made."""
    if config.group:
        (store := Store(cluster, config.group)).create()
        if config.weight == "" and stored_options(store).get("weight") == [""]:
            # The group began under a release in which this meant the default, and must go on as it began.
            log.warning("group %s applies a join's weights despite --weight ''; use a new --group", config.group)
            config = config.without("weight")
    if config.dead_letter_topic:
        own_topics.ensure(cluster, config.dead_letter_topic, own_topics.DEAD_LETTERS)
    return Replica(config.monitor, cluster)


def _check(config: Config) -> None:
    """Find every mistake in the options before anything is created."""
    if config.read_only == bool(config.group):
        raise UsageError("run needs either --group NAME, to store its counts in Kafka, or --read-only")
    if config.dead_letter_topic and config.read_only:
        raise UsageError("--read-only writes nothing; use --group with --dead-letter-topic")
    names = [*config.topic, config.dead_letter_topic, f"{config.group}-deltas", f"{config.group}-snapshots"]
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"topic {clash} would have two uses; choose another --dead-letter-topic or --group")
    check_label_names(Reader(config.input).fields.model_fields)
    planning.schedule(config.results)
    planning.gauge_plan(config.results)


def _announce(config: Config, topics: list[Topic], url: str) -> None:
    inputs = ", ".join(f"{topic.name} ({topic.partition_count} partitions)" for topic in topics)
    mode = f"as group {config.group}" if config.group else "read-only: nothing is stored"
    log.info("reading %s on %s, %s", inputs, config.brokers, mode)
    fields = {
        "score": ", ".join(config.score),
        "label": config.label,
        "time": config.time or "timestamp, else Kafka's",
        "weight": config.weight,
        "by": ", ".join(config.by),
        "segments": ", ".join(config.segment),
        "only where": ", ".join(map("=".join, config.where)),
    }
    log.info("fields: %s", "; ".join(f"{part}: {field}" for part, field in fields.items() if field))
    windows = ", ".join([*map(format_duration, planning.schedule(config.results).lengths_ms), "all"])
    delay = f", delayed by {format_duration(config.delay)}" if config.delay else ""
    log.info("windows: %s%s; thresholds: %s", windows, delay, ", ".join(map(str, planning.thresholds(config.results))))
    log.info("page at %s/, gauges at %s/metrics, JSON at %s/api/results", url, url, url)
