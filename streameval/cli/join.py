"""streameval join"""

import logging
from contextlib import closing

from streameval.config import Config
from streameval.errors import UsageError
from streameval.events.fields import MappedFields
from streameval.join import output
from streameval.join.disk import open_disk
from streameval.join.inputs import LabelReader, PredictionReader
from streameval.join.replica import Replica
from streameval.join.site import Names, Site
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.service.http import Server
from streameval.service.processes import tune_garbage_collection
from streameval.service.threads import stop_event
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    stop = stop_event()
    _check(config)
    server, cluster = Server(config.listen), Cluster(config.connection)
    with closing(open_disk(config.state_dir, str(config.group))) as disk:
        with cluster.explained("starting"):
            replica = Replica(Site(config, cluster), disk, stop)
        topics.warn_of_compaction(cluster, [*config.topic, *config.label_topic])
        _announce(config, server.url)
        server.start(replica.routes())
        tune_garbage_collection()
        replica.run()
    log.info("stopped")


def _check(config: Config) -> None:
    """Find every mistake in the options before anything is created."""
    names = [*{*config.topic, *config.label_topic}, config.output_topic, config.dead_letter_topic]
    names += Names.of(config.group)
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"topic {clash} would have two uses; choose another --output-topic or --dead-letter-topic")
    if (shared := set(config.topic) & set(config.label_topic)) and not (config.where and config.label_where):
        raise UsageError(
            f"topic {min(shared)} holds both predictions and labels; "
            "select the predictions with --where and the labels with --label-where"
        )
    output.check_names(MappedFields.of(config.mapping))
    PredictionReader(config.input, str(config.id)), LabelReader(config.label_input, config.label_id or str(config.id))


def _announce(config: Config, url: str) -> None:
    log.info(
        "joining %s with the labels in %s by %s, as group %s; a prediction with no label within %s is %s",
        ", ".join(config.topic), ", ".join(config.label_topic), config.id, config.group,
        format_duration(config.label_horizon), config.no_label,
    )  # fmt: skip
    secured = "with the same --kafka settings, " if config.kafka or config.kafka_file else ""
    log.info("%sto monitor the output: %s", secured, output.run_command(config))
    log.info("metrics at %s/metrics", url)
