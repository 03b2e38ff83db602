"""An input topic, a group that counts it, and the tally of what was sent."""

import contextlib
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from tests.kafka import tally
from tests.support.replica import QUICK, QUICK_FAILOVER, Replica, json_rows, streameval
from tests.support.topics import client_config, create_topic, produce, unique, wait_for


class Site(contextlib.ExitStack):
    def __init__(self, brokers, partitions=3, topic_config=None):
        super().__init__()
        self.brokers, self.group, self.tally = brokers, unique("group"), tally.Tally()
        self.topic = create_topic(brokers, partitions, topic_config)
        self.deltas, self.snapshots = f"{self.group}-deltas", f"{self.group}-snapshots"
        self.admin = AdminClient(client_config(brokers) | {"log_level": 0})
        self.connection = ["--brokers", brokers]  # As streameval is told; a test may change it.

    def send(self, count, **options):
        produce(self.brokers, options.pop("topic", self.topic), self.tally.draw(count), **options)

    def arguments(self, *more, read_only=False, fields=tally.OPTIONS, quick=True):
        mode = ["--read-only"] if read_only else ["--group", self.group]
        timing = QUICK + QUICK_FAILOVER if quick else []
        return ["run", *self.connection, "--topic", self.topic, *mode, *fields, *timing, *more]

    def run(self, *more, env=None, **options):
        """With one counting process unless told otherwise, so that a test decides when there is a rebalance."""
        return self.enter_context(
            Replica(*self.arguments(*more, **options), env={"STREAMEVAL_JOBS": "1", **(env or {})})
        )

    def count_and_stop(self, *more):
        """One whole run of a replica, which must get every count right. Returns its last scrape and its log."""
        replica = self.run(*more)
        scrape = self.tally.await_in(replica)
        replica.stop()
        return scrape, replica.log

    def refusal(self, *more, status=2, **options):
        """The error that a replica ends with."""
        return error_of(self.run(*more, **options), status)

    def command(self, name, *more, **options):
        return streameval(name, *self.connection, "--group", self.group, *more, **options)

    def query(self, *more, **options):
        return json_rows("query", *self.connection, "--group", self.group, *more, **options)

    def exporters(self, *replicas):
        return [replica for replica in replicas if replica.scrape().select("events")]

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_for(lambda: name not in self.admin.list_topics(timeout=30).topics)

    def delete_records(self, topic, before=-1):
        """What retention does to partition 0; by default to all of it."""
        (deleted,) = self.admin.delete_records([TopicPartition(topic, 0, before)]).values()
        deleted.result()


def ms_ago(seconds):
    return int((time.time() - seconds) * 1000)


def error_of(replica, status):
    assert replica.process.wait(60) == status and "Traceback" not in replica.log, replica.log
    last = replica.log.splitlines()[-1]
    assert last.startswith("streameval: error: ") and replica.log.count("error: ") == 1, replica.log
    return last
