"""A monitor has not caught up while its own join is behind, however little of the join's output is uncounted."""

import threading
import time

from streameval.cli import joining
from streameval.config import Config
from streameval.join.formats import ShardProgress
from streameval.join.job import JoinJob
from tests.support.topics import create_topic, unique


def test_a_join_says_when_it_is_behind(brokers, monkeypatch):
    inputs = {"topic": [create_topic(brokers)], "label_topic": [create_topic(brokers)]}
    config = joining.for_join(Config.of({"brokers": [brokers], "group": [unique("join")], "id": ["n"], **inputs}))
    join = JoinJob.open(config.join, config.connection, None, 0, threading.Event())
    assert not join.report().caught_up

    def after(*ages_s):
        shards = [ShardProgress(complete_ms=int((time.time() - age_s) * 1000)) for age_s in ages_s]
        monkeypatch.setattr(join._matcher, "progress", lambda: dict(enumerate(shards)))
        return join.report().caught_up

    join._matcher.starts = {}
    assert not after(0, 600) and after(0, 1)
    join._matcher.starts = None  # As in a rebalance.
    assert join.report().caught_up
    join._store.close()
