"""Made-up traffic, and what the monitor must make of it, worked out one event at a time with none of its code."""

import collections
import json
import random

from tests.support.topics import wait_for

THRESHOLDS = (0.5, 0.43218765)  # The second is off the grid.
OPTIONS = ["--segment", "country", *(word for x in THRESHOLDS for word in ("--threshold", str(x)))]
BAD = {
    "malformed": b'{"score": 0.5, "lab',
    "empty": b"",
    "missing_score": b'{"label": 1}',
    "unknown_label": b'{"score": 0.5, "label": "perhaps"}',
}


class Tally:
    def __init__(self, seed=0, thresholds=THRESHOLDS):
        self.records = 0
        self.counts = collections.Counter()  # By (model, country, what is counted).
        self.random, self._thresholds = random.Random(seed), thresholds

    def draw(self, count):
        """So many more payloads, one in twenty of them bad."""
        return [self._bad() if self.random.random() < 0.05 else self._good() for _ in range(count)]

    def _bad(self):
        self.reject(reason := self.random.choice(list(BAD)))
        return BAD[reason]

    def reject(self, reason):
        self.records += 1
        self.counts[None, None, reason] += 1

    def _good(self):
        choice = self.random.choice
        score = choice([self.random.random(), self.random.random(), choice(self._thresholds)])
        event = {"model": choice("ab"), "country": choice(["de", "fr", "us"]), "label": choice([0, 0, 1, None])}
        return self.add(**event, score=score)

    def add(self, model, country, label, score):
        counted = [{0: "negative", 1: "positive", None: "unlabelled"}[label]]
        if label is not None:
            counted += [f"{[['tn', 'fp'], ['fn', 'tp']][label][score >= x]}@{x}" for x in self._thresholds]
        self.records += 1
        self.counts.update((model, part, what) for part in (None, country) for what in counted)
        return json.dumps({"model": model, "country": country, "label": label, "score": score}).encode()

    @property
    def events(self):
        """The counts without the rejects, as `in_rows` gives them."""
        return collections.Counter({key: count for key, count in self.counts.items() if key[0]})

    def await_in(self, replica, window="all"):
        """Wait until the replica has covered as many records, and assert that every count is right."""
        scrape = scrape_after(replica, self.records)
        assert in_scrape(scrape, window) == self.counts
        assert scrape.value("records_total") == self.records
        return scrape


def health(replica):
    return json.loads(replica.get("/healthz")[1])


def scrape_after(replica, records, timeout=60):
    """Like the replica's own, but it waits on the health, which is much cheaper to parse."""
    wait_for(lambda: health(replica).get("records_total", -1) >= records, timeout)
    return replica.scrape_after(records)


def in_scrape(scrape, window="all"):
    counts = collections.Counter()
    for name in ("events", "confusion", "segment_events", "segment_confusion"):
        for sample in scrape.select(name, window=window):
            labels = sample.labels
            what = labels.get("class") or f"{labels['cell']}@{labels['threshold']}"
            counts[labels["model"], labels.get("value"), what] += sample.value
    for sample in scrape.select("rejected_records_total"):
        counts[None, None, sample.labels["reason"]] += sample.value
    return +counts


def in_rows(rows, window="all"):
    counts = collections.Counter()
    for row in rows:
        if row["window"] == window:
            found = {"positive": row["positives"], "negative": row["negatives"], "unlabelled": row["unlabelled"]}
            found |= {f"{c}@{at['threshold']}": at[c] for at in row["thresholds"] for c in ("tp", "fp", "tn", "fn")}
            series = row["group"]["model"], next(iter((row["segment"] or {}).values()), None)
            counts.update({(*series, what): count for what, count in found.items()})
    return +counts
