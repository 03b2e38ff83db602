"""Fixtures for real Kafka and Prometheus. A test whose server is missing skips and says what to install."""

import contextlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import broker, shared
from tests.support import prometheus as prometheus_server
from tests.support.proxy import Proxy
from tests.support.secured import SecuredBroker

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

SHARED_BROKER = pytest.StashKey[str]()


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[SHARED_BROKER] = config.workerinput["shared_broker"]
    else:
        owner = shared.SharedBroker()
        config.add_cleanup(owner.close)
        config.stash[SHARED_BROKER] = owner.address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["shared_broker"] = node.config.stash[SHARED_BROKER]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.getenv("STREAMEVAL_TEST_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"STREAMEVAL_TEST_NO_SKIPS=1 forbids this skip. {report.longrepr[2]}"
    return report


def _require(server):
    if reason := server.why_unavailable():
        pytest.skip(reason)


@pytest.fixture(scope="session")
def brokers(pytestconfig):
    """The bootstrap string of the broker that all tests share. Use unique names on it, and never stop it."""
    try:
        return shared.ask(pytestconfig.stash[SHARED_BROKER])
    except shared.NoBroker as reason:
        pytest.skip(str(reason))


@pytest.fixture
def proxy(brokers):
    """A running `Proxy` in front of the shared broker."""
    with Proxy(brokers) as running:
        yield running


@pytest.fixture
def start_broker():
    """`start_broker(properties)` gives a running `Broker` that this test may stop, kill and start again."""
    _require(broker)
    with contextlib.ExitStack() as started:
        yield lambda properties=None: started.enter_context(broker.Broker(broker.QUICK_FAILOVER | (properties or {})))


@pytest.fixture
def own_broker(start_broker):
    """`start_broker()` with no further properties."""
    return start_broker()


@pytest.fixture
def cluster():
    """A running `Cluster` of four brokers for this test alone."""
    _require(broker)
    with broker.Cluster() as running:
        yield running


@pytest.fixture(scope="module")
def secured_broker():
    """A running `SecuredBroker`, shared by the tests of one module."""
    _require(broker)
    with SecuredBroker() as running:
        yield running


@pytest.fixture
def prometheus():
    """`prometheus(targets, ...)` gives a running `Prometheus` until the test ends."""
    _require(prometheus_server)
    with contextlib.ExitStack() as started:
        yield lambda *args, **options: started.enter_context(prometheus_server.Prometheus(*args, **options))


@pytest.fixture(scope="session")
def promtool():
    """`promtool("check", "metrics", stdin=text)` asserts success and returns the output."""
    _require(prometheus_server)
    return prometheus_server.promtool


@pytest.fixture(scope="session")
def reference():
    """The directory of public data sets with known answers."""
    return _shared_directory("reference")


@pytest.fixture(scope="session")
def inputs():
    """The directory of small files in the shapes that people bring."""
    return _shared_directory("inputs")


def _shared_directory(name):
    directory = Path(__file__).resolve().parents[2] / "shared" / name
    if not directory.is_dir():
        pytest.skip(f"the data sets are not in ../shared/{name}")
    return directory
