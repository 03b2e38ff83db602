"""A short fault run, and the proof that such a run can fail."""

from random import Random

import pytest

from tests.chaos import mutants
from tests.chaos.counting import Counting
from tests.chaos.runner import MIX, Chaos, plan
from tests.chaos.scenario import Miscounted


def test_every_count_is_exact_after_every_kind_of_fault(own_broker):
    random = Random(1)
    with Chaos(Counting(own_broker.bootstrap, Random(1)), random, own_broker) as chaos:
        chaos.run(plan(random, 10), check_every=10)
    assert chaos.inflicted.keys() == MIX.keys()
    assert chaos.compacted_records > 0


@pytest.mark.parametrize("without", mutants.MUTANTS)
def test_a_build_without_a_safeguard_is_caught(brokers, tmp_path, without):
    random, command = Random(1), mutants.build(without, tmp_path)
    with Chaos(Counting(brokers, Random(1)), random, command=command) as chaos, pytest.raises(Miscounted, match="high"):
        chaos.run(plan(random, 50, {"pause": 5, "kill": 1}), check_every=1)
