"""History as a user meets it: `query` and /api/results against `replay` and scikit-learn."""

import csv
import io
import json

import numpy as np
import pytest

from streameval.clock import now_ms
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.kafka import tally
from tests.kafka.sites import Site
from tests.replay.events import Events, bounds
from tests.support.replica import json_rows
from tests.support.topics import DIRECT, compact, produce, wait_for

TODAY = now_ms() // DAY * DAY
FROM, TO = format_instant(TODAY - 64 * DAY), format_instant(TODAY)
DAILY = ["--from", FROM, "--to", TO, "--step", "1d"]
FIELDS = ["--segment", "country"]


def records(events, **more):
    return [record | {"country": "de" if n % 3 else "fr"} | more for n, record in enumerate(events.records())]


def get(replica, query, status=200):
    found, body = replica.get(f"/api/results?{query}")
    assert found == status, body
    return body if status == 200 else json.loads(body)["error"]


def rows_in(body):
    return list(map(json.loads, body.splitlines()))


@pytest.fixture(scope="module")
def story(brokers):
    """Two months are counted. The aggregator is killed, the topic is compacted, and labels come up to 60 days late."""
    events = Events.at(TODAY - np.random.default_rng(0).integers(1, 64 * DAY, 4000))
    on_time, late = records(events)[::2], records(events)[1::2]
    with Site(brokers, partitions=1) as site:
        first = site.run("--snapshot-interval", "100ms", fields=FIELDS).wait_until_ready()
        for sent, part in ((1000, on_time[:1000]), (4000, on_time[1000:] + [r | {"label": None} for r in late])):
            produce(brokers, site.topic, part)
            size = tally.health(first).get("history_bytes") or 0
            tally.scrape_after(first, sent)
            wait_for(lambda size=size: tally.health(first)["history_bytes"] > size)
        first.kill()
        replica = site.run(fields=FIELDS)
        produce(brokers, site.topic, [r | {"streameval": {"replaces": "unlabelled"}} for r in late])
        tally.scrape_after(replica, 6000)
        assert compact(brokers, f"{site.group}-history") > 0
        yield site, replica, events


def test_the_api_gives_what_replay_and_scikit_learn_give(story):
    site, replica, events = story
    rows = rows_in(get(replica, f"from={FROM}&to={TO}&step=1d&threshold=0.3&threshold=0.7"))
    replayed = json_rows(
        "replay", *site.connection, "--group", site.group, *DAILY, "--threshold=0.3", "--threshold=0.7"
    )
    assert len(rows) == 64 * 6 and rows == [approximately(row) for row in replayed]
    for row in rows[::6]:
        events.check(row, *bounds(row))
        assert row["unlabelled"] == 0


def approximately(value):
    """Sums of doubles depend on how the events were batched."""
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


def test_spans_are_widened_to_whole_panes_and_say_so(story):
    _, replica, events = story
    day_ms = TODAY - 50 * DAY
    span = f"from={format_instant(day_ms + HOUR)}&to={format_instant(day_ms + 9 * HOUR)}&model=b&segment="
    for query in (span, f"{span}&step=1h"):
        (row,) = rows_in(get(replica, query))
        assert bounds(row) == (day_ms, day_ms + DAY) and row["group"] == {"model": "b"}
        events.check(row, *bounds(row))
    with DIRECT.open(f"http://{replica.address}/api/results?{span}") as answer:
        assert "spans are widened" in answer.headers["Streameval-Warning"]
    table = get(replica, f"{span.replace('&model=b&segment=', '')}&step=1h&value=de&format=table").splitlines()
    assert table[1].split()[:2] == [format_instant(ms)[:10] for ms in (day_ms, day_ms + DAY)]
    assert "no window can be exact" in get(replica, f"{span}&step=1h&window=1h&format=openmetrics", 404)


def test_filters_and_formats(story):
    _, replica, events = story
    lines = list(csv.DictReader(io.StringIO(get(replica, f"from={FROM}&segment=country&value=f*&format=csv"))))
    assert [(line["model"], line["value"]) for line in lines] == [("a", "fr"), ("b", "fr")]
    assert sum(int(line["positives"]) for line in lines) == events.labels[::3].sum()
    (row,) = [row for row in rows_in(get(replica, "model=a&segment=&threshold=0.25")) if row["window"] == "all"]
    assert row["thresholds"][0]["tp"] == events.labels[(events.models == 0) & (events.scores >= 0.25)].sum()


@pytest.mark.parametrize(
    ("query", "status", "error"),
    [
        ("from=500d", 404, "history is kept from"),
        ("from=2100-01-01", 404, "has counted only up to"),
        ("from=60d&step=1m", 422, "over the limit of 20,000"),
        ("from=yesterday", 400, "is not a time"),
        ("from=1d&to=2d", 400, "must be earlier"),
        ("from=1d&from=2d", 400, "at most 1"),
        ("from=1d&window=1h", 400, "window needs a step"),
        ("from=1d&modle=a", 400, "did you mean model"),
        ("from=1d&country=de", 400, "segment=country and value=de"),
        ("from=1d&model=c", 400, "no series matches model=c"),
        ("from=1d&output=results.json", 400, "nothing is named 'output'"),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(story, query, status, error):
    assert error in get(story[1], query, status)


def test_query_needs_neither_the_monitor_nor_its_input(story):
    site, replica, events = story
    served = rows_in(get(replica, f"from={FROM}&to={TO}&step=1d"))
    replica.stop()
    site.delete_topic(site.topic)
    assert site.query(*DAILY) == [approximately(row) for row in served]

    recent = ["--from", format_instant(TODAY - 4 * DAY), "--to", TO, "--step", "5m", "--match", "segment="]
    done = site.command("query", *recent, "--window", "5m", "--window", "1h", "--format", "openmetrics")
    assert "some windows are left out" in done.stderr
    samples = [line.split() for line in done.stdout.splitlines() if line.startswith("streameval_events{")]
    for name, value, time_s in (sample for sample in samples if 'class="positive"' in sample[0]):
        end_ms, length_ms = round(float(time_s) * 1000), HOUR if '"1h"' in name else 5 * MINUTE
        assert float(value) == events.labels[events.rows("ab"['"b"' in name], end_ms - length_ms, end_ms)].sum()
    assert len(samples) > 1000

    assert f"{site.group}-history" in site.command("reset", "--yes").stdout
    assert f"{site.group}-history" not in site.admin.list_topics(timeout=30).topics


def test_a_group_that_begins_late_says_from_when_it_has_history(brokers):
    with Site(brokers, partitions=1) as site:
        produce(site.brokers, site.topic, records(Events.at(np.full(9, TODAY - HOUR))))
        replica = site.run("--start", "latest", fields=FIELDS)
        assert wait_for(lambda: tally.health(replica).get("history_start_timestamp_seconds", 0) >= TODAY / 1000)
        assert "history is kept from" in get(replica, "from=2d", 404)


def test_history_outlives_the_other_topics_and_takes_nothing_twice(brokers):
    """The group counts its input again from the start, in a delta that history has only half of."""
    events = Events.at(TODAY - np.random.default_rng(0).integers(1, 9 * DAY, 400))
    with Site(brokers, partitions=1) as site:
        produce(brokers, site.topic, records(events)[:300])
        tally.scrape_after(replica := site.run(fields=FIELDS), 300)
        replica.stop()
        produce(brokers, site.topic, records(events)[300:])
        site.delete_topic(site.deltas)
        site.delete_topic(site.snapshots)
        site.admin.delete_consumer_groups([site.group])[site.group].result()
        tally.scrape_after(replica := site.run("--snapshot-interval", "200ms", fields=FIELDS), 400)
        wait_for(lambda: "lack 100 input offsets" in replica.log)
        for row in rows_in(wait_for(lambda: get(replica, "from=20d&segment="))):
            events.check(row, *bounds(row))
        assert tally.health(replica)["records_total"] == 400
