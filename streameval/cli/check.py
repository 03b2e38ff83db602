"""streameval check"""

import sys

from streameval import planning
from streameval.check import config_file, report
from streameval.check.inspection import Inspection
from streameval.check.sample import take_sample
from streameval.clock import now_ms
from streameval.config import Config
from streameval.events.reader import Reader
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster


def main(config: Config) -> None:
    Reader(config.input)  # Wrong options are named before Kafka is waited for.
    planning.schedule(config.results)
    found = Inspection.of(config, take_sample(config.connection, config.topic, config.sample), now_ms())
    risks = topics.compaction_risks(Cluster(config.connection), config.topic)
    # Sent to a file, the report becomes comments, so that the whole of it can be given to --config.
    margin = "" if sys.stdout.isatty() else "# "
    told = [f"{margin}{line}".rstrip() for line in report.lines(found, risks)]
    heading = "# Save this as streameval.toml, then: streameval run --config streameval.toml"
    sys.stdout.buffer.write("\n".join([*told, "", heading, *config_file.lines(found), ""]).encode())
