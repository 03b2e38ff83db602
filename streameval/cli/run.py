"""streameval run"""

import gc
import logging
import resource
from functools import partial

from streameval import planning
from streameval.cli import joining
from streameval.config import Config
from streameval.config.settings import Monitor
from streameval.config.sources import about_monitor
from streameval.errors import UsageError
from streameval.events.reader import Reader
from streameval.fleet.hosted import HostedMonitor
from streameval.fleet.routes import FleetRoutes
from streameval.kafka import topics as own_topics
from streameval.kafka.cluster import Cluster, Topic
from streameval.kafka.shared import shared_cluster
from streameval.monitor.replica import Replica
from streameval.monitor.restore import stored_options
from streameval.monitor.store import Store
from streameval.outputs.prometheus.gauges import check_label_names
from streameval.service.http import Server
from streameval.service.threads import finished, spawn, stop_event
from streameval.service.workers import MakeWork, Workers
from streameval.units import format_duration

log = logging.getLogger(__name__)

_STOP_PATIENCE_S = 25  # Within Kubernetes' default grace period, even for a monitor that is stuck in its start.
_DESCRIPTORS = 10_240  # Every Kafka client takes some for each broker, and the usual soft limit is 1,024.
_OF_FILES = ("schema", "message", "label_schema", "label_message", "reference")


def main(config: Config) -> None:
    stop, workers, fleet = stop_event(), Workers(), bool(config.monitors)
    monitors = hosted_monitors(config, workers)
    server, routes = Server(config.listen), FleetRoutes(monitors, workers, fleet=fleet)

    def serve() -> None:
        own = f"{server.url}/monitors/NAME" if fleet else server.url
        log.info("page at %s/, gauges at %s/metrics, JSON at %s/api/results", server.url, server.url, own)
        server.start(routes)

    if fleet:
        _allow_more_descriptors()
        gc.freeze()  # Each failure is followed by a collection, which need not walk the modules.
        serve()
        threads = [spawn(partial(monitor.keep_running, stop)) for monitor in monitors]
        stop.wait()
        finished(threads, _STOP_PATIENCE_S)
    else:
        monitors[0].run(stop, serve)
    log.info("stopped")


def hosted_monitors(config: Config, workers: Workers) -> list[HostedMonitor]:
    """Finds every mistake in the options, and creates nothing."""
    if not config.monitors:
        return [_hosted(config, workers, fleet=False)]
    monitors = []
    for each in config.monitors:
        with about_monitor(str(each.group)):
            monitors.append(_hosted(each, workers, fleet=True))
    _check_apart(config.monitors)
    return monitors


def _hosted(config: Config, workers: Workers, *, fleet: bool) -> HostedMonitor:
    name = config.group or "read-only"
    if fleet and config.read_only:  # Its group is only its name.
        config = _without(config, "group")
    if config.read_only == bool(config.group):
        raise UsageError("run needs either --group NAME, to store its counts in Kafka, or --read-only")
    join = _join(config) if joining.has_join(config) else []
    # A file that cannot be read fails only its own monitor of a fleet, as that starts.
    _check(_without(config, *_OF_FILES) if fleet else config)
    settings = joining.for_monitor(config).monitor
    return HostedMonitor(name, settings, partial(_prepare, config, workers, fleet=fleet), join, workers)


def _without(config: Config, *options: str) -> Config:
    return Config.of({option: texts for option, texts in config.given.items() if option not in options})


def _join(config: Config) -> list[MakeWork]:
    from streameval.cli import join  # It needs an extra.

    if config.read_only:
        raise UsageError("--read-only writes nothing, and a join must write; use --group with --label-topic")
    if not config.id:
        raise UsageError("--label-topic needs --id, the field that ties a label to its predictions")
    return [*join.jobs_of(joining.for_join(config))]


def _prepare(given: Config, workers: Workers, *, fleet: bool) -> Replica:
    if fleet:
        _check(given)
    config, cluster = joining.for_monitor(given), shared_cluster(given.connection)
    topics = cluster.start_up(lambda: cluster.topics(config.topic))
    own_topics.warn_of_compaction(cluster, config.topic)
    new_replica = partial(Replica, cluster=cluster, workers=workers, thrifty=fleet, reads_join=bool(given.label_topic))
    replica = cluster.start_up(lambda: new_replica(_settings(config, cluster)))
    if joining.has_join(given):
        from streameval.cli import join

        join.announce(joining.for_join(given))
    _announce(config, topics)
    return replica


def _settings(config: Config, cluster: Cluster) -> Monitor:
    """With the topics that the monitor writes made."""
    if config.group:
        (store := Store(cluster, config.group)).create()
        if config.weight == "" and stored_options(store).get("weight") == [""]:
            # The group began under a release in which this meant the default, and must go on as it began.
            log.warning("group %s applies a join's weights despite --weight ''; use a new --group", config.group)
            config = config.as_if_not_given("weight")
    if config.dead_letter_topic:
        own_topics.ensure(cluster, config.dead_letter_topic, own_topics.DEAD_LETTERS)
    return config.monitor


def _check(given: Config) -> None:
    if joining.has_join(given):
        from streameval.cli import join

        join.check(joining.for_join(given))
    config = joining.for_monitor(given)
    if config.dead_letter_topic and config.read_only:
        raise UsageError("--read-only writes nothing; use --group with --dead-letter-topic")
    uses = ["deltas", "snapshots", *(["history"] if config.history else [])]
    names = [*config.topic, config.dead_letter_topic, *(f"{config.group}-{use}" for use in uses)]
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"topic {clash} would have two uses; choose another --dead-letter-topic or --group")
    check_label_names(Reader(config.input).fields.model_fields)
    planning.schedule(config.results)
    planning.gauge_plan(config.results)


def _check_apart(configs: tuple[Config, ...]) -> None:
    """What two monitors on one cluster must not share."""
    owners: dict[tuple[str | None, str], str | None] = {}
    for config in configs:
        names = [f"consumer group {config.group}", f"consumer group {config.group}-aggregator"]
        if joining.has_join(config):
            join = joining.for_join(config)
            names += [f"the join {join.group}", f"the output topic {join.output_topic}"]
        for name in names:
            if (owner := owners.setdefault((config.brokers, name), config.group)) != config.group:
                raise UsageError(f"monitors {owner} and {config.group} would share {name}; give each its own")


def _allow_more_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _DESCRIPTORS:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_DESCRIPTORS if hard < 0 else min(_DESCRIPTORS, hard), hard))


def _announce(config: Config, topics: list[Topic]) -> None:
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
    thresholds = ", ".join(str(threshold.value) for threshold in config.results.threshold)
    log.info("windows: %s%s; thresholds: %s", windows, delay, thresholds)
