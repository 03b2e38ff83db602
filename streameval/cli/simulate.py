"""streameval simulate"""

import logging

from streameval import simulation
from streameval.config import Config
from streameval.errors import UsageError
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.service.threads import stop_event

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    if len(config.topic) > 1 or len(config.label_topic) > 1:
        raise UsageError("simulate writes to one --topic, and to one --label-topic at most")
    cluster, topic = Cluster(config.connection), config.topic[0]
    with cluster.explained(f"producing to {topic}"):
        for name in (topic, *config.label_topic):
            if not cluster.find(name):
                topics.ensure(cluster, name, topics.Needs("delete", partitions=4))
        options = " ".join([*(f"--score {score}" for score in simulation.SCORES), "--segment country"])
        log.info("producing %g events a second to %s; read them with %s", config.rate, topic, options)
        sent = simulation.produce(cluster, topic, config.rate, stop_event(config.duration), *config.label_topic)
    log.info("produced %d events", sent)
