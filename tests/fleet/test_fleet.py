"""A fleet on a real broker."""

import gzip
import json
import urllib.request

from tests.kafka import tally
from tests.kafka.sites import Site
from tests.support.replica import QUICK, QUICK_FAILOVER, Replica, Scrape, json_rows, streameval
from tests.support.topics import DIRECT, create_topic, produce, unique, wait_for


class InFleet:
    """One monitor of a fleet, asked as a replica of its own would be."""

    scrape, scrape_after, results = Replica.scrape, Replica.scrape_after, Replica.results

    def __init__(self, fleet, name):
        self._fleet, self._name, self.log = fleet, name, ""

    def get(self, path):
        return self._fleet.get(f"/monitors/{self._name}{path}")


def start(brokers, path, *tables):
    keys = ["".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()) for table in tables]
    path.write_text("[[monitor]]\n".join([f'brokers = "{brokers}"\n', *keys]))
    return Replica("run", "--config", path, *QUICK, *QUICK_FAILOVER, "--jobs", "1")


def table_of(site, **more):
    return {"group": site.group, "topic": site.topic, "segment": "country", "threshold": tally.THRESHOLDS, **more}


def test_a_monitor_moves_in_and_out_with_exact_counts_while_others_fail(brokers, promtool, tmp_path):
    with Site(brokers) as mover, Site(brokers) as late:
        mover.send(200)
        mover.count_and_stop()
        mover.send(100)
        late.topic = unique("late")
        trial = table_of(mover, group="trial", window="2h", **{"read-only": True})
        with start(brokers, tmp_path / "fleet.toml", table_of(mover), table_of(late), trial) as fleet:
            fleet.wait_until_ready()
            for name in (mover.group, "trial"):
                mover.tally.await_in(InFleet(fleet, name))
            assert {row["window"] for row in InFleet(fleet, "trial").results()} == {"2h", "all"}

            assert tally.health(fleet)["unready"] == [late.group]
            assert f"ERROR [{late.group}] topic {late.topic} does not exist" in fleet.log
            for path in ("/readyz", "/api/results"):
                status, body = InFleet(fleet, late.group).get(path)
                assert status == 503 and "does not exist" in body
            scrape = fleet.scrape()
            for name in ("running", "aggregator"):
                assert [scrape.value(name, monitor=site.group) for site in (mover, late)] == [1, 0]
            assert scrape.value("failures_total", monitor=late.group) >= 1

            create_topic(brokers, name=late.topic)
            late.send(50)
            mover.send(100)
            wait_for(lambda: InFleet(fleet, late.group).get("/readyz")[0] == 200)
            for site in (late, mover):
                site.tally.await_in(InFleet(fleet, site.group))

            request = urllib.request.Request(f"http://{fleet.address}/metrics", headers={"Accept-Encoding": "gzip"})
            with DIRECT.open(request) as answer:
                text = gzip.decompress(answer.read()).decode()
            promtool("check", "metrics", stdin=text)
            assert all("monitor" in s.labels for s in Scrape(text).samples if not s.name.startswith("process_"))
            listed = json.loads(fleet.get("/api/monitors")[1])
            assert [entry["name"] for entry in listed] == [mover.group, late.group, "trial"]
            assert "all monitors" in fleet.get("/")[1] and "plotly" in fleet.get("/monitors/trial")[1]
            assert fleet.get("/monitors/nobody/api/results")[0] == fleet.get("/api/results")[0] == 404
            fleet.stop()
        mover.send(100)
        scrape, _ = mover.count_and_stop()
        assert "monitor=" not in scrape.text


def test_a_monitor_with_its_own_join_leaves_a_fleet_and_is_reset(brokers, tmp_path):
    group, predictions, labels = unique("fraud"), create_topic(brokers), create_topic(brokers)
    create_topic(brokers, 1, {"retention.ms": -1}, name=f"{group}-join-routed")  # One shard starts sooner.
    options = {"group": group, "topic": predictions, "label-topic": labels, "id": "n", "score": "p"}
    produce(brokers, predictions, [{"n": n, "p": n / 10} for n in range(10)])
    produce(brokers, labels, [{"n": n, "label": n >= 3} for n in range(5)])
    picked = ["--config", tmp_path / "fleet.toml", "--group", group]

    def classes(replica):
        scrape = replica.scrape()
        return [scrape.value("events", window="all", class_=name) for name in ("positive", "negative", "unlabelled")]

    with start(brokers, tmp_path / "fleet.toml", options) as fleet:
        wait_for(lambda: classes(fleet) == [2, 3, 5])
        wait_for(lambda: fleet.scrape().value("join_matched_total", monitor=group) == 5)
        fleet.stop()
    produce(brokers, labels, [{"n": n, "label": 1} for n in range(5, 9)])
    flags = [f"--{key}={value}" for key, value in options.items()]
    with Replica("run", "--brokers", brokers, *flags, *QUICK, *QUICK_FAILOVER, "--jobs", "1") as alone:
        wait_for(lambda: classes(alone) == [6, 3, 1])
        alone.wait_until_ready().stop()
    assert {row["positives"] for row in json_rows("replay", *picked)} == {6}

    assert "-join" not in streameval("reset", *picked, "--keep-join", status=2).stderr
    assert f"join {group}" in streameval("reset", *picked, "--yes").stdout
    with Site(brokers) as site:
        wait_for(lambda: not any(name.startswith(group) for name in site.admin.list_topics(timeout=30).topics))
