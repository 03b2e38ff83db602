"""TLS, SASL, secrets, and the ACLs of docs/security.md, which are read from that page."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.kafka import tally
from tests.support.replica import streameval
from tests.support.topics import create_topic, produce, read_all, wait_for

pytestmark = pytest.mark.xdist_group("secured")

PAGE = Path(__file__).parents[2] / "docs" / "security.md"


def documented_acls(command):
    """(resource, name, prefixed, operations) from the rows of the page's table that name this command."""
    rows = re.findall(r"^\| (.+) \| (topic|group|transactional ID) `(.+?)(\*?)` \| (.+) \|$", PAGE.read_text(), re.M)
    found = [(kind, name, bool(star), ops.split(", ")) for who, kind, name, star, ops in rows if f"`{command}`" in who]
    assert found
    return found


def grant(broker, site, user, acls):
    for resource, name, prefixed, operations in acls:
        name = name.replace("LABELS", f"{site.topic}-labels")
        name = name.replace("TOPIC", site.topic).replace("GROUP", site.group).replace("REJECTS", f"{site.topic}-bad")
        operations = [re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operation) for operation in operations]
        broker.allow(user, resource.replace(" ", "_"), name, *operations, prefixed=prefixed)


def sign_in(broker, site, mechanism, user):
    """All but the password."""
    settings = broker.client_config(mechanism, user)
    settings.pop("sasl.password", None)
    site.connection = ["--brokers", settings.pop("bootstrap.servers")]
    site.connection += [word for pair in settings.items() for word in ("--kafka", "=".join(pair))]


@pytest.fixture
def site(new_site, secured_broker):
    site = new_site(secured_broker.bootstrap)
    site.send(100)
    return site


def test_the_documented_acls_suffice_for_each_command(secured_broker, site, tmp_path):
    broker, passwords = secured_broker, secured_broker.passwords
    (tmp_path / "password").write_text(passwords["alice"] + "\n")
    sign_in(broker, site, "SCRAM-SHA-512", "alice")
    site.connection += ["--kafka-file", f"sasl.password={tmp_path / 'password'}"]
    grant(broker, site, "alice", documented_acls("run --group") + documented_acls("--dead-letter-topic"))
    printed = site.count_and_stop("--dead-letter-topic", f"{site.topic}-bad")
    assert read_all(site.brokers, f"{site.topic}-bad")
    assert passwords["alice"] not in printed[0].text + printed[1]

    sign_in(broker, site, "PLAIN", "bob")
    env = {"STREAMEVAL_KAFKA_SASL_PASSWORD": passwords["bob"]}
    grant(broker, site, "bob", documented_acls("query"))
    assert tally.in_rows(site.query(env=env)) == site.tally.events
    grant(broker, site, "bob", documented_acls("drop"))
    site.command("drop", "--match", "model=a", "--yes", env=env)
    grant(broker, site, "bob", documented_acls("reset"))
    site.command("reset", "--yes", env=env)


def test_they_suffice_for_sending_labels_to_a_join_and_for_its_history(secured_broker, new_site, tmp_path):
    broker, site = secured_broker, new_site(secured_broker.bootstrap)
    produce(site.brokers, site.topic, [{"n": 1, "score": 0.5}])
    create_topic(site.brokers, 1, {"retention.ms": -1}, name=f"{site.group}-join-routed")  # One shard starts sooner.
    (file := tmp_path / "labels.csv").write_text("n,label\n1,1\n")
    labels = f"{site.topic}-labels"

    sign_in(broker, site, "SSL", "bob")
    grant(broker, SimpleNamespace(topic=labels, group=site.group), "bob", documented_acls("send"))
    streameval("send", file, *site.connection, "--topic", labels)

    sign_in(broker, site, "SSL", "alice")
    grant(broker, site, "alice", documented_acls("run --group") + documented_acls("run --label-topic"))
    replica = site.run("--label-topic", labels, "--id", "n")
    wait_for(lambda: '"positives":1' in replica.get("/api/results?from=1h")[1])
    wait_for(lambda: tally.health(replica)["caught_up"])
    replica.stop()

    sign_in(broker, site, "SSL", "bob")
    grant(broker, site, "bob", documented_acls("query") + documented_acls("reset"))
    assert site.query("--from", "1h")[0]["positives"] == 1
    assert "join" in site.command("reset", "--yes").stdout


@pytest.mark.parametrize("mechanism", ["SSL", "SCRAM-SHA-256"])
def test_read_only_needs_only_to_read_the_topic(secured_broker, site, mechanism):
    password = secured_broker.passwords["bob"]
    sign_in(secured_broker, site, mechanism, "bob")
    grant(secured_broker, site, "bob", documented_acls("run --read-only"))
    replica = site.run("--kafka", "debug=conf", read_only=True, env={"STREAMEVAL_KAFKA_SASL_PASSWORD": password})
    scrape = site.tally.await_in(replica)
    assert password not in replica.log + scrape.text + replica.get("/healthz")[1] + replica.get("/")[1]


@pytest.mark.parametrize(
    ("withheld", "expected"),
    [
        (("topic", "TOPIC", "Read"), "a topic"),
        (("topic", "GROUP-", "Create"), "a topic while creating"),
        (("topic", "GROUP-", "Write"), "a topic"),
        (("group", "GROUP", "Read"), "the consumer group"),
        (("transactional ID", "GROUP-", "Write"), "the transactional ID"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
def test_a_missing_permission_is_named(secured_broker, site, withheld, expected):
    sign_in(secured_broker, site, "SSL", "alice")
    acls = [
        (kind, name, prefixed, ["Describe" if (kind, name, o) == withheld else o for o in operations])
        for kind, name, prefixed, operations in documented_acls("run --group")
    ]
    grant(secured_broker, site, "alice", acls)
    error = site.refusal(status=1)
    assert f"denied access to {expected}" in error and "docs/security.md" in error


@pytest.mark.parametrize("mistake", ["password", "certificate"])
def test_a_failed_login_is_one_line_without_the_secret(secured_broker, site, mistake):
    sign_in(secured_broker, site, "PLAIN", "alice")
    wrong = ["--kafka", f"ssl.ca.location={secured_broker.directory / 'bob.crt'}"] if mistake == "certificate" else []
    done = streameval(*site.arguments(*wrong, "--listen", "127.0.0.1:0", "--kafka", "sasl.password=hunter2"), status=1)
    (line,) = done.stderr.splitlines()
    assert {"password": "refused the login", "certificate": "TLS failed"}[mistake] in line and "hunter2" not in line
