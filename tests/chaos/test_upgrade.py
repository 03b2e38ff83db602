"""A rolling upgrade from the first release, under traffic."""

import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from tests.chaos.pipeline import Pipeline
from tests.chaos.runner import Chaos
from tests.support.cache import cached, run
from tests.support.replica import QUICK_FAILOVER, environment

RELEASE = "fc041b717d1c729d9552aed7735b51189f72677a"
GIT = ["git", "-C", Path(__file__).parents[2]]


@pytest.fixture
def old():
    """How to start a replica of the release."""

    def extract(directory):
        try:
            run(*GIT, "archive", "--output", directory / "source.tar", RELEASE, "streameval")
        except OSError, RuntimeError:
            pytest.skip(f"this checkout lacks commit {RELEASE[:7]}: clone it with its history")
        run("tar", "-xf", directory / "source.tar", "-C", directory)

    directory = cached("release", RELEASE, extract)
    python, env = [sys.executable, "-P"], {"PYTHONPATH": str(directory)}
    loaded = subprocess.check_output([*python, "-c", "import streameval; print(streameval)"], env=environment(env))
    assert str(directory) in loaded.decode()
    return {"command": [*python, "-m", "streameval"], "env": env}


def replace(replicas, leaving, **how):
    """Stop one, start its successor, and let both that are left do some of the work."""
    replicas.remove(leaving).stop()
    replicas.await_progress()
    successor = replicas.start(**how)
    replicas.working(2)
    replicas.await_progress()
    return successor


def test_old_and_new_replicas_work_side_by_side(brokers, old):
    # The release does not keep the times of late events, so history would rightly begin only after them.
    pipeline = Pipeline(brokers, Random(1), horizon_ms=4000, days_late=())
    with Chaos(pipeline, Random(1), options=QUICK_FAILOVER) as chaos:
        monitors, joins = chaos.replicas["run"], chaos.replicas["join"]
        for replicas in (monitors, joins, monitors, joins):
            replicas.start(**old)
        for replicas in (monitors, joins):
            replicas.working(2)
            replicas.await_progress()

        old_monitor = monitors.aggregator()
        new_monitor = replace(monitors, next(replica for replica in monitors.members if replica is not old_monitor))
        replace(joins, joins.members[0])
        chaos.check()

        # Each in turn restores what the other has stored, and then adds the other's deltas.
        old_monitor = replace(monitors, old_monitor, **old)
        assert monitors.aggregator() is new_monitor
        replace(monitors, new_monitor)
        assert monitors.aggregator() is old_monitor
        replace(joins, joins.members[1])  # The old one restores the new one's shard.

        replace(joins, joins.members[0])
        replace(monitors, old_monitor)
        assert "periods of history" in chaos.check()
