"""A join's corrections to predictions that the monitor never counted leave every other count untouched."""

import json

import pytest

from tests.join.joins import Join
from tests.kafka import tally
from tests.support.replica import json_rows
from tests.support.topics import end_offsets, produce, read_all, wait_for


class Joined:
    """A join whose predictions all have one score, so that a stray correction would hit the others' counts."""

    def __init__(self, site):
        self.site, self.join, self.classes = site, Join(site.brokers, "--segment", "country"), {}
        site.enter_context(self.join.start()).wait_until_ready()
        site.topic = self.join.output

    def predict(self, ids):
        predictions = [{"id": id_, "score": 0.9, "model": "a", "country": "de"} for id_ in ids]
        produce(self.site.brokers, self.join.predictions, predictions)
        self.label(ids, 0)

    def label(self, ids, value):
        produce(self.site.brokers, self.join.labels, [{"id": id_, "label": value} for id_ in ids])
        self.classes |= dict.fromkeys(ids, value)

        def joined():
            last = {
                m.key().decode(): json.loads(m.value())["label"] for m in read_all(self.site.brokers, self.site.topic)
            }
            return all(last.get(id_) == value for id_ in ids)

        wait_for(joined)


@pytest.mark.parametrize("cause", ["latest", "retention", "drop"])
def test_a_correction_applies_only_to_an_event_that_was_counted(site, cause):
    joined, older, newer = Joined(site), [f"old-{n}" for n in range(40)], [f"new-{n}" for n in range(30)]
    joined.predict(older)
    before = len(read_all(site.brokers, site.topic))
    if cause == "retention":
        site.delete_records(site.topic, end_offsets(site.brokers, site.topic)[0])
    replica = site.run(*(["--start", "latest"] if cause == "latest" else [])).wait_until_ready()
    if cause == "drop":
        replica.scrape_after(before)
        site.command("drop", "--match", "model=a", "--yes")
    joined.predict(newer)
    joined.label(older + newer[:10], 1)
    joined.label(older[:5] + newer[:5], 0)

    for id_ in newer:
        site.tally.add("a", "de", joined.classes[id_], 0.9)
    records = len(read_all(site.brokers, site.topic)) - (before if cause == "latest" else 0)
    assert tally.in_scrape(replica.scrape_after(records)) == site.tally.counts
    assert replica.scrape().value("ignored_corrections_total") == 45
    replica.stop()
    wait_for(lambda: tally.in_rows(site.query()) == site.tally.counts)
    if cause == "retention":
        assert tally.in_rows(json_rows("replay", *site.connection, "--group", site.group)) == site.tally.counts


def test_a_correction_that_does_not_say_where_its_event_is_goes_by_the_time(site):
    event = {"score": 0.9, "model": "a", "country": "de", "label": 0}
    correction = event | {"label": 1, "streameval": {"replaces": "negative"}}
    produce(site.brokers, site.topic, [event | {"timestamp": 1_700_000_000}] * 40)
    replica = site.run("--start", "latest").wait_until_ready()
    produce(site.brokers, site.topic, [event | {"timestamp": 1_700_000_001}] * 30)
    replica.scrape_after(30)
    times = [1_700_000_000] * 40 + [1_700_000_001] * 10
    produce(site.brokers, site.topic, [correction | {"timestamp": time} for time in times])
    for label in [1] * 10 + [0] * 20:
        site.tally.add("a", "de", label, 0.9)
    assert tally.in_scrape(replica.scrape_after(80)) == site.tally.counts
