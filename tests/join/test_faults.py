"""A short fault run. The long one is `python -m tests.chaos --scenario join`."""

from random import Random

from tests.chaos.runner import Chaos
from tests.join.joining import Joining


def test_the_join_is_exact_after_faults(brokers):
    with Chaos(Joining(brokers, Random(1)), Random(1)) as chaos:
        assert "exactly" in chaos.run(["kill", "pause", "leave", "kill"], check_every=4)
