import contextlib

import pytest

from tests.kafka.sites import Site


@pytest.fixture
def new_site():
    """`new_site(brokers, ...)` gives a `Site`. If the test fails, the logs of its replicas are shown."""
    with contextlib.ExitStack() as sites:
        yield lambda *arguments, **options: sites.enter_context(Site(*arguments, **options))


@pytest.fixture
def site(new_site, brokers):
    return new_site(brokers)
