import pytest

from tests.formats import fuzz


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_mutated_input_is_read_or_cleanly_rejected(target):
    outcomes = fuzz.run(target, range(400))
    assert outcomes["read"] and outcomes["rejected"]
