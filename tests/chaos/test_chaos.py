"""A short fault run, and the proof that such a run can fail."""

from random import Random

import pytest

from tests.chaos.counting import Counting
from tests.chaos.faults import MIX, Fault
from tests.chaos.mutants import MUTANTS
from tests.chaos.pipeline import Pipeline
from tests.chaos.runner import Chaos
from tests.chaos.scenario import Miscounted

# The two commands' faults come side by side. Those to brokers are apart, since each waits for the one before to end.
SHORT_RUN = [
    Fault("kill_broker", "run", "leader in a restore"),
    Fault("burst", "run"),
    Fault("jump_clock", "run"),
    Fault("freeze_replica", "run", "transaction coordinator between records and offsets"),
    Fault("fail_requests", "run"),
    Fault("freeze_broker", "run", "transaction coordinator in a snapshot"),
    Fault("stop_replica", "run"),
    Fault("stop_broker", "run"),
    Fault("jump_clock", "join"),
    Fault("kill_replica", "join", "transaction coordinator"),
    Fault("add_replica", "join"),
    Fault("freeze_replica", "join"),
    Fault("compact", "join"),
    Fault("freeze_broker", "join", "group coordinator in a rebalance"),
    Fault("fail_requests", "join"),
]
EXPOSED_BY = {
    "transaction": Fault("freeze_replica", "run", "transaction coordinator between records and offsets"),
    "fencing": Fault("freeze_replica"),
    "offset-check": Fault("fail_requests"),
}


@pytest.mark.timeout(600)
def test_every_count_is_exact_after_every_kind_of_fault(cluster):
    with Chaos(Pipeline(cluster.bootstrap, Random(1)), Random(1), cluster) as chaos:
        chaos.run(SHORT_RUN, check_every=len(SHORT_RUN), say=print)
    assert set(chaos.inflicted) == MIX.keys()
    assert chaos.compacted_records > 0


@pytest.mark.timeout(600)
@pytest.mark.parametrize("without", MUTANTS)
def test_a_build_without_a_safeguard_is_caught(brokers, without):
    with Chaos(Counting(brokers, Random(1)), Random(1), without=without) as chaos, pytest.raises(Miscounted):
        chaos.run([EXPOSED_BY[without]] * 30, check_every=1)
