"""streameval join"""

import logging
import shlex
from contextlib import closing

from streameval.config import Config
from streameval.errors import UsageError
from streameval.events.fields import MappedFields
from streameval.join import output
from streameval.join.local_store import open_local_store
from streameval.join.replica import JoinReplica
from streameval.join.router import InputReader
from streameval.join.topics import JoinTopics, TopicNames
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.service.http import Server
from streameval.service.processes import tune_garbage_collection
from streameval.service.threads import stop_event
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    stop, settings = stop_event(), config.join
    _check(config)
    server, cluster = Server(config.listen), Cluster(config.connection)
    with closing(open_local_store(config.state_dir, settings.group)) as store:
        replica = cluster.start_up(lambda: JoinReplica(JoinTopics(settings, cluster), store, stop))
        topics.warn_of_compaction(cluster, [*config.topic, *config.label_topic])
        _announce(config, server.url)
        server.start(replica.routes())
        tune_garbage_collection()
        replica.run()
    log.info("stopped")


def _check(config: Config) -> None:
    """Find every mistake in the options before anything is created."""
    names = [*{*config.topic, *config.label_topic}, config.output_topic, config.dead_letter_topic]
    names += TopicNames.of(str(config.group))
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"topic {clash} would have two uses; choose another --output-topic or --dead-letter-topic")
    if (shared := set(config.topic) & set(config.label_topic)) and not (config.where and config.label_where):
        raise UsageError(
            f"topic {min(shared)} holds both predictions and labels; "
            "select the predictions with --where and the labels with --label-where"
        )
    output.check_names(MappedFields.of(config.mapping))
    InputReader(config.join)


def _announce(config: Config, url: str) -> None:
    log.info(
        "joining %s with the labels in %s by %s, as group %s; a prediction with no label within %s is %s",
        ", ".join(config.topic), ", ".join(config.label_topic), config.id, config.group,
        format_duration(config.label_horizon), config.no_label,
    )  # fmt: skip
    secured = "with the same --kafka settings, " if config.kafka or config.kafka_file else ""
    log.info("%sto monitor the output: %s", secured, run_command(config))
    log.info("metrics at %s/metrics", url)


def run_command(config: Config) -> str:
    mapping = MappedFields.of(config.mapping)
    words = ["streameval", "run", "--brokers", str(config.brokers), "--topic", str(config.output_topic)]
    words += ["--group", f"{config.group}-monitor"]
    for name in () if list(mapping.by) == ["model"] else mapping.by or [""]:
        words += ["--by", _field(name)]
    for name in mapping.segments:
        words += ["--segment", _field(name)]
    if config.listen == Config.listen:  # It is taken, by this join.
        words += ["--listen", f"{config.listen[0]}:{config.listen[1] + 1}"]
    return shlex.join(words)


def _field(name: str) -> str:
    if not set(name) & set(".[]:"):
        return name
    return f"{name}=['{name}']" if '"' in name else f'{name}=["{name}"]'
