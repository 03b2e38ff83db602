"""Commands that take a monitor's stored settings, run where and when the monitor is not."""

import json

import pytest

from tests.kafka import tally
from tests.kafka.sites import Site, ms_ago
from tests.support.replica import streameval

LENIENT = {"STREAMEVAL_MAX_REJECTED": "50%"}  # The events sent include bad ones.


@pytest.fixture(scope="module")
def stopped(brokers, tmp_path_factory):
    """A monitor whose reference file is gone, whose champion never came, and most of whose events are days old."""
    reference = tmp_path_factory.mktemp("monitor") / "holdout.ref"
    streameval("evaluate", "-", "--save-reference", reference, stdin=b"score,label\n0.2,0\n0.8,1\n")
    with Site(brokers, partitions=1) as site:
        site.send(90, timestamp_ms=ms_ago(3 * 86_400))
        site.send(10)  # Panes are rolled up only as far as the input confirms that time has passed.
        site.count_and_stop("--reference", reference, "--champion", "model=later")
        reference.unlink()
        yield site


def test_a_stored_reference_that_is_absent_costs_only_the_drift(stopped):
    for command in ("query", "replay"):
        done = stopped.command(command, "--format", "json", env=LENIENT)
        assert tally.in_rows(list(map(json.loads, done.stdout.splitlines()))) == stopped.tally.events
        assert "no drift" in done.stderr and "holdout.ref" in done.stderr and "no effect" not in done.stderr
    assert "add --yes" in stopped.command("drop", "--match", "model=a", status=2).stderr
    assert "cannot use --reference" in stopped.command("query", "--reference", "absent.ref", status=2).stderr


@pytest.mark.parametrize("command", ["query", "replay"])
def test_a_misspelt_champion_fails(stopped, command):
    assert "matches no model" in stopped.command(command, "--champion", "model=A", status=2, env=LENIENT).stderr


@pytest.mark.parametrize("options", ["--window 7d", "--reference 7d", "--delay 4d --window 1h"])
def test_a_window_that_cannot_be_given_is_refused(stopped, options):
    done = stopped.command("query", *options.split(), status=1)
    assert "cannot give window" in done.stderr and not done.stdout


def test_all_is_named_where_it_stands_alone(stopped):
    for options in ([], ["--show", "gains"]):
        assert "window all" in stopped.command("query", "--window", "all", *options).stdout
