"""The series limit is for live series: retired versions and junk give way, and stay stored."""

from tests.kafka import tally
from tests.kafka.sites import ms_ago
from tests.support.replica import json_rows
from tests.support.topics import Record, produce

COUNTRIES = [f"c{number}" for number in range(5)]


def test_a_new_version_each_day_is_always_whole(site):
    records = [
        Record(site.tally.add(f"v{day}", country, 1, 0.7), timestamp_ms=ms_ago(86_400 * (29 - day) + 1))
        for day in range(30)
        for country in COUNTRIES
    ]
    replica = site.run("--max-series", "40")
    for first in range(0, 150, 50):
        produce(site.brokers, site.topic, records[first : first + 50])
        scrape = replica.scrape_after(first + 50)
    today = {key: count for key, count in site.tally.counts.items() if key[0] == "v29"}
    assert tally.in_scrape(scrape, "1h") == today and scrape.value("series") <= 12
    assert tally.in_rows(site.query()) == site.tally.events

    options = ["--brokers", site.brokers, "--topic", site.topic, *tally.OPTIONS, "--max-series", "40"]
    rows = json_rows("replay", *options, "--step", "1s", "--window", "1s")
    assert tally.in_rows(rows, "1s") == site.tally.events


def test_a_real_model_gets_in_after_a_flood_of_junk(site):
    produce(site.brokers, site.topic, [{"model": f"req-{n}", "country": "de", "score": 0.5} for n in range(5000)])
    replica = site.run()
    before = replica.scrape_after(5000).total("rejected_records_total")
    stored = {row["group"]["model"] for row in site.query("--window", "all")}
    produce(site.brokers, site.topic, [site.tally.add("real", c, 1, 0.7) for c in COUNTRIES * 20], partition=0)
    scrape = tally.scrape_after(replica, 5100)
    assert {key: count for key, count in tally.in_scrape(scrape).items() if key[0] == "real"} == site.tally.counts
    assert scrape.total("rejected_records_total") == before and scrape.value("series") <= 2000
    assert {row["group"]["model"] for row in site.query("--window", "all")} == stored | {"real"}


def test_a_flood_in_one_segment_field_starves_no_other(site):
    event = {"model": "m", "score": 0.5, "label": 1}
    produce(site.brokers, site.topic, [event | {"user": n, "country": "de"} for n in range(1000)])
    replica = site.run("--segment", "user", "--max-series", "100")
    replica.scrape_after(1000)
    produce(site.brokers, site.topic, [event | {"user": 0, "country": country} for country in COUNTRIES])
    samples = replica.scrape_after(1005).select("segment_events", window="all", segment="country", class_="positive")
    assert {s.labels["value"]: s.value for s in samples} == {"de": 1000} | dict.fromkeys(COUNTRIES, 1)
    replica.stop()
    assert site.run("--segment", "user", "--max-series", "20").scrape_after(1005).value("series") <= 20
