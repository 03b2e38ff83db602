"""Mistakes from a running monitor, its stored state and its history, against a sort of the records in its topics."""

import json
import random

from streameval.clock import now_ms
from streameval.units import DAY, HOUR, format_instant
from tests.kafka import tally
from tests.support.replica import json_rows
from tests.support.topics import create_topic, produce, read_all

COLUMNS = ("label", "score", "topic", "partition", "offset", "id")


def test_every_route_leads_to_the_same_records(site, brokers):
    rng, today_ms, other = random.Random(0), now_ms() // DAY * DAY, create_topic(brokers, 1)
    events = [
        {"id": n, "score": rng.random(), "label": n % 2, "timestamp": today_ms - rng.randint(3 * DAY, 40 * DAY)}
        for n in range(600)
    ]
    events[0] |= {"score": 1.5, "timestamp": now_ms() - HOUR}
    events[1] |= {"score": -1.0, "id": {"not": "an id"}}
    events[2] |= {"score": 2.0}
    produce(brokers, other, events[:100])
    produce(brokers, site.topic, events[100:])
    first = site.run("--topic", other, "--id", "id", fields=[])
    tally.scrape_after(first, 600)
    first.stop()
    replica = site.run("--topic", other, "--id", "id", fields=[])
    produce(brokers, other, [events[2] | {"label": 1, "streameval": {"replaces": "negative", "first_offset": 2}}])
    tally.scrape_after(replica, 601)

    records = [(json.loads(m.value()), m) for topic in (site.topic, other) for m in read_all(brokers, topic)]

    def expected(from_ms, to_ms):
        lines = [
            (("negative", "positive")[e["label"]], e["score"], m.topic(), m.partition(), m.offset(), e["id"])
            for e, m in records
            if from_ms <= e["timestamp"] < to_ms and e["id"] != 2
        ]
        lines = sorted((*line[:-1], str(line[-1]) if isinstance(line[-1], int) else None) for line in lines)
        return [line for line in lines[::-1] if line[0] == "negative"][:10] + [x for x in lines if x[0] == "positive"][
            :10
        ]

    def shown(rows, window="all"):
        return [tuple(map(row.get, COLUMNS)) for row in rows if row["window"] == window]

    def api(query):
        return [json.loads(line) for line in replica.get(f"/api/results?show=mistakes{query}")[1].splitlines()]

    for rows in (api(""), site.query("--show", "mistakes")):
        assert shown(rows) == expected(0, now_ms())
        assert shown(rows, "24h") == [("negative", 1.5, other, 0, 0, "0")]
    span = today_ms - 38 * DAY, today_ms - 10 * DAY
    start, end = map(format_instant, span)
    options = ["--group", site.group, "--from", start, "--to", end, "--show", "mistakes"]
    for rows in (
        api(f"&from={start}&to={end}"),
        *(json_rows(c, *site.connection, *options) for c in ("query", "replay")),
    ):
        assert shown(rows) == expected(*span)
    assert "not for segments" in api("&segment=country")[0]["error"]
