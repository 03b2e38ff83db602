"""What managed services forbid or lack, emulated by a proxy in front of a real broker."""

import re

import pytest

from streameval.config import Config
from streameval.errors import UsageError
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from tests.join.joins import Join, monitor_of
from tests.support.proxy import Api, Rewrite
from tests.support.topics import create_topic, produce, unique, wait_for

TUNING = r"segment\.bytes|segment\.ms|delete\.retention\.ms"  # MSK Serverless forbids all, Confluent Cloud the first.
ABSENT = -1  # As the highest version of a request.


def forbidding(settings):
    """The broker refuses a setting once its name is spoilt."""

    def rule(request):
        if request.matches(Api.CREATE_TOPICS, settings):
            return Rewrite(re.sub(settings.encode(), lambda found: found[0].upper(), request.body))
        return None

    return rule


def test_a_topic_is_made_with_the_settings_that_are_allowed(proxy):
    cluster, name = Cluster(Config(brokers=proxy.bootstrap).connection), unique()
    needs = topics.Needs("compact", 1, made_with=(("segment.bytes", 1 << 20), ("retention.ms", 77_000)))
    with proxy.applying(forbidding(TUNING)):
        topics.ensure(cluster, name, needs)
    found = topics.settings_of(cluster, name)
    assert (found["cleanup.policy"], found["retention.ms"]) == ("compact", "77000")
    assert found["segment.bytes"] == str(1 << 30)


def test_a_topic_that_would_lose_data_is_still_refused(brokers):
    cluster, name = Cluster(Config(brokers=brokers).connection), create_topic(brokers, 1, {"retention.ms": 77_000})
    with pytest.raises(UsageError, match=r"would lose data; set retention\.ms=-1"):
        topics.ensure(cluster, name, topics.Needs("delete", least=(("retention.ms", topics.UNLIMITED),)))


def test_a_join_and_its_monitor_need_no_tuning_and_no_optional_request(proxy):
    join = Join(proxy.bootstrap, "--label-horizon", "2s")
    proxy.cap_versions({Api.DESCRIBE_CONFIGS: ABSENT, Api.DELETE_RECORDS: ABSENT})
    produce(join.brokers, join.predictions, [{"id": n, "score": n / 10} for n in range(4)])
    produce(join.brokers, join.labels, [{"id": n, "label": n % 2} for n in range(4)])
    with proxy.applying(forbidding(TUNING)), join.start() as joiner, monitor_of(joiner) as monitor:
        wait_for(lambda: monitor.scrape().value("roc_auc", window="all") == 0.75)
        wait_for(lambda: "cannot trim" in joiner.log)
        monitor.stop()
        joiner.stop()
        for log in (joiner.log, monitor.log):
            assert "which this cluster does not allow" in log and "does not give the settings" in log


def test_a_service_without_transactions_is_named_and_can_be_read(site, proxy):
    site.send(50)
    site.connection = ["--brokers", proxy.bootstrap]
    proxy.cap_versions({Api.INIT_PRODUCER_ID: ABSENT})
    assert "--read-only" in site.refusal(status=1)
    site.tally.await_in(site.run(read_only=True))
