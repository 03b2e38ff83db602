"""streameval replay"""

from streameval.cli import joining
from streameval.cli.stored import with_stored
from streameval.config import Config, unused
from streameval.errors import UsageError
from streameval.kafka.cluster import Cluster
from streameval.monitor.restore import stored_options
from streameval.monitor.store import Store
from streameval.offline.topic import replay


def main(config: Config) -> None:
    config = joining.for_monitor(config) if config.group or config.output_topic else config
    if not (config.topic or config.group):
        raise UsageError("replay needs --topic, or --group to take a monitor's topic and settings")
    if config.group:
        store = Store(Cluster(config.connection), config.group)
        with store.cluster.explained(f"reading group {config.group}"):
            config = with_stored(config, stored_options(store))
        if not config.topic:
            raise UsageError(f"group {config.group} has counted nothing yet, so its topic is unknown; give --topic")
    unused.warn_for_period(config)
    replay(config.connection, config.input, config.period, config.outputs)
