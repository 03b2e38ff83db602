import pytest

from tests.schemas.standin import StandIn
from tests.schemas.writers import Writers


@pytest.fixture
def registry():
    with StandIn() as running:
        yield running


@pytest.fixture
def writers(registry):
    return Writers(registry.url)
